"""The models that forecast prices: a baseline, and the papers' networks on top of one."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from imfcast.arrays import Ints
from imfcast.decomposition.windows import Decomposer
from imfcast.distribution.table import forecast_table
from imfcast.models import components
from imfcast.models.baselines import fit_baseline
from imfcast.models.combine import with_networks
from imfcast.models.fitted import Fitted, Learned
from imfcast.models.model import Fold, Model, TrainingSet
from imfcast.models.network import Network
from imfcast.models.projection import Projection, fit_projection
from imfcast.panel.inputs import with_network_inputs
from imfcast.panel.outcomes import Outcomes
from imfcast.panel.panel import Panel
from imfcast.panel.risk import Risk
from imfcast.registry import BASELINES
from imfcast.settings.recipe import Recipe

MIN_BARS = 120
_MIN_ORIGINS = 244
_BLOCK_ENDS = (0.6, 0.8)


class BaselineModel(Model):
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.baseline = recipe, recipe.model
        self.bars_to_fit = self.bars_to_predict = MIN_BARS
        # The rows before an origin that predicting from it reads. GARCH and ARIMA replay all since their fit.
        self.lead = recipe.training.origins
        # Bars before a fit's origins, from which the regression and the learned intervals learn too.
        self.older = recipe.training.origins if recipe.model == "regression" else 0

    def identity(self, stage: str) -> object:
        return None if stage == "features" else self.recipe

    def features(self, panel: Panel) -> Panel:
        return panel.with_inputs(Risk(panel).baseline_inputs())

    def tested(self, panel: Panel, fold: Fold) -> Ints:
        """A symbol joins at the first refit for which it has enough bars."""
        rows = panel.between(fold.cutoff, fold.last)
        bars = panel.known_on(fold.cutoff).traded.sum(axis=0)
        return np.asarray(rows[bars[panel.column[rows]] >= MIN_BARS])

    def split(self, panel: Panel, cutoff: date) -> TrainingSet:
        """Each symbol's latest origins, whatever more the panel holds."""
        bars = panel.traded.sum(axis=0)[panel.column]
        first = np.maximum(bars - self.recipe.training.origins, self.recipe.lead)
        rows = np.flatnonzero((bars >= MIN_BARS) & (panel.bar_number >= first))
        days = panel.origins[np.intersect1d(rows, self.origins(panel))]
        train_end, stop_end = (days[int(share * len(days))].item() for share in _BLOCK_ENDS)
        oldest = np.maximum(first - self.older, self.recipe.lead)
        older = np.flatnonzero((panel.bar_number >= oldest) & (panel.bar_number < first))
        return TrainingSet(panel, rows, train_end, stop_end, cutoff, older)

    def combine(
        self, data: TrainingSet, projection: Projection | None, results: Mapping[str, Network]
    ) -> Fitted:
        baseline = fit_baseline(self.baseline, data, self.recipe)
        unchanged = dict.fromkeys(baseline.offsets, np.ones(self.recipe.horizon))
        return Fitted(self.recipe, data.cutoff, baseline, None, {}, unchanged)

    def forecast(self, fitted: Fitted, panel: Panel, rows: Ints, label: str) -> pd.DataFrame:
        """On the close's rows, each part's `forecast.PART` and `actual.PART` follow, as log returns."""
        found, outcomes = fitted.predict(panel, rows), Outcomes(panel, rows)
        tables = {target: forecast_table(found, outcomes, target, label) for target in self.recipe.target}
        for part, moves in found.parts.items():
            actual = components.actual_moves(outcomes, part, self.recipe)
            for table in tables.values():
                table[f"forecast.{part}"], table[f"actual.{part}"] = moves.ravel(), actual.ravel()
        return pd.concat(tables.values(), ignore_index=True)


class ComponentModel(BaselineModel):
    """PCA, a decomposition, and a network for each component, whose sum is shrunk toward a baseline."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        method, window = recipe.architecture.method, recipe.decomposition.window
        self.lead, self.jobs = recipe.lead, recipe.networks
        self.baseline = "regression" if recipe.extras else "range"
        self.decomposer = Decomposer.of(method, recipe.decomposition, recipe.lead + 1) if method else None
        self.older = recipe.training.origins if recipe.extras or recipe.training.intervals == "learned" else 0
        self.bars_to_fit = window + _MIN_ORIGINS
        # Only a pool takes windows that are not full.
        self._first_origin = MIN_BARS if recipe.pooled else window
        self.bars_to_predict = max(MIN_BARS, self._first_origin, recipe.lead + 1)

    def identity(self, stage: str) -> object:
        recipe, architecture = self.recipe, self.recipe.architecture
        if stage == "features":
            is_whole = architecture.method is None
            return recipe.features.indicators, recipe.extras, recipe.pooled, is_whole, self.lead
        if stage == "pca":
            return architecture.pca, recipe.features.variance, recipe.training.origins, self._first_origin
        return recipe, architecture.digest

    def features(self, panel: Panel) -> Panel:
        return with_network_inputs(panel, self.recipe)

    def origins(self, panel: Panel) -> Ints:
        return np.flatnonzero(panel.inputs["is_origin"] & (panel.bar_number >= self._first_origin - 1))

    def tested(self, panel: Panel, fold: Fold) -> Ints:
        return np.intersect1d(super().tested(panel, fold), self.origins(panel))

    def decomposed(self, data: TrainingSet) -> TrainingSet:
        return replace(data, rows=np.intersect1d(data.rows, self.origins(data.panel)))

    def project(self, data: TrainingSet) -> Projection:
        features = data.panel.inputs["features"][self.decomposed(data).training.rows]
        variance = self.recipe.features.variance if self.recipe.architecture.pca else None
        return fit_projection(features, data.panel.columns["features"], variance, len(self.recipe.extras))

    def train(self, job: str, data: TrainingSet, projection: Projection) -> Network:
        # torch takes seconds to import, and a repeat run needs none.
        from imfcast.models.training import train

        return train(components.training_job(self.decomposed(data), job, self.recipe, projection))

    def combine(
        self, data: TrainingSet, projection: Projection | None, results: Mapping[str, Network]
    ) -> Fitted:
        assert projection is not None
        baseline = replace(super().combine(data, None, {}), plugins=self.recipe.architecture.digest)
        return with_networks(baseline, Learned(projection, dict(results), {}), data, self.decomposed(data))


def model_of(recipe: Recipe) -> BaselineModel:
    return BaselineModel(recipe) if recipe.model in BASELINES else ComponentModel(recipe)
