"""A fitted ranking model, as arrays and text."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd

from imfcast.arrays import Days, Floats, Floats32
from imfcast.ranking.examples import RobustProjection
from imfcast.settings.market import RankingRecipe

EXPECTED_DAYS = 5


@dataclass(frozen=True)
class Trained:
    """A network, or the trees."""

    held_out: Floats  # its score of each held-out row, from before it learnt their days
    losses: Floats  # a network's, by pass: minus the mean correlation
    weights: dict[str, Floats32] = field(default_factory=dict)
    trees: str = ""


@dataclass(frozen=True)
class HeldOut:
    """The scores of the last days before the cut-off, from before the model learnt them."""

    dates: Days
    symbols: tuple[str, ...]
    scores: Floats32  # (date, symbol)

    def table(self, label: str) -> pd.DataFrame:
        day, column = np.nonzero(np.isfinite(self.scores))
        keys = {"symbol": np.array(self.symbols)[column], "model": label, "origin": self.dates[day]}
        return pd.DataFrame({**keys, "score": self.scores[day, column]})


@dataclass(frozen=True)
class Ranker:
    """`earned` is the excess return, from the next open over EXPECTED_DAYS, of held-out scores near `levels`."""

    recipe: RankingRecipe
    cutoff: date
    projection: RobustProjection | None
    trained: dict[str, Trained]  # by job
    held_out: HeldOut
    levels: Floats
    earned: Floats
    digest: str = ""  # of its plug-ins' source

    def expected(self, scores: Floats) -> Floats:
        if not len(self.levels):
            return np.full(len(scores), np.nan)
        return np.asarray(np.interp(scores, self.levels, self.earned))
