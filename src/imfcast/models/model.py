"""What the graph asks of a model. A baseline is a model without jobs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from imfcast.arrays import Ints
from imfcast.decomposition.windows import Decomposer
from imfcast.models.projection import Projection
from imfcast.panel.panel import Panel


@dataclass(frozen=True)
class Fold:
    """Fit on what is known on `cutoff`, then forecast from each day from `cutoff` to `last`."""

    cutoff: date
    last: date


@dataclass(frozen=True)
class TrainingSet:
    """The origins of one fit, in a panel that ends on `cutoff`.

    Networks train up to `train_end` and stop early on the validation rows up to `stop_end`. The rest is held out.
    """

    panel: Panel
    rows: Ints
    train_end: date
    stop_end: date
    cutoff: date
    # Earlier rows, from which only the regression and the intervals learn.
    older: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def until(self, day: date) -> "TrainingSet":
        """The targets that arrive later go with the bars, which embargoes them."""
        rows = self.rows[self.rows < self.panel.position(day)]
        older = self.older[self.older < self.panel.position(day)]
        return replace(self, panel=self.panel.known_on(day), rows=rows, cutoff=day, older=older)

    def after(self, day: date) -> "TrainingSet":
        return replace(self, rows=self.rows[self.rows >= self.panel.position(day)])

    @property
    def training(self) -> "TrainingSet":
        return self.until(self.train_end)

    @property
    def validation(self) -> "TrainingSet":
        return self.until(self.stop_end).after(self.train_end)


class Model(ABC):
    """Each method is a stage of the graph. What they return is stored, so it is made of dataclasses and arrays."""

    decomposer: Decomposer | None = None
    jobs: tuple[str, ...] = ()  # what is trained side by side

    @abstractmethod
    def identity(self, stage: str) -> object:
        """The settings that decide this stage's output. Models that agree on them share it."""

    @abstractmethod
    def features(self, panel: Panel) -> Panel:
        """The panel with the inputs that the model reads, all but `components`."""

    def origins(self, panel: Panel) -> Ints:
        """The rows that can be forecast from, and so are decomposed."""
        return np.arange(len(panel))

    def tested(self, panel: Panel, fold: Fold) -> Ints:
        return np.intersect1d(self.origins(panel), panel.between(fold.cutoff, fold.last), assume_unique=True)

    @abstractmethod
    def split(self, panel: Panel, cutoff: date) -> TrainingSet:
        """`panel` holds nothing after the cut-off."""

    def project(self, data: TrainingSet) -> Projection:
        raise NotImplementedError

    def train(self, job: str, data: TrainingSet, projection: Projection) -> Any:
        raise NotImplementedError

    @abstractmethod
    def combine(self, data: TrainingSet, projection: Projection | None, results: Mapping[str, Any]) -> Any:
        """The fitted model, from the result of each job."""

    @abstractmethod
    def forecast(self, fitted: Any, panel: Panel, rows: Ints, label: str) -> pd.DataFrame:
        """The table of these origins, under the model name `label`."""
