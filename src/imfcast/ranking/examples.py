"""What the rankers learn from: robustly scaled principal components, sequences of days, and each day's targets."""

from dataclasses import dataclass, fields

import numpy as np

from imfcast.arrays import Floats, Floats32, Ints
from imfcast.models.model import TrainingSet
from imfcast.models.projection import CLIP, Projection, fit_projection
from imfcast.panel.market import excerpt
from imfcast.panel.panel import Panel
from imfcast.panel.returns import QLIB, Returns, ranks, standardised
from imfcast.settings.market import BARS, RankingRecipe

HOLDINGS = (1, 5)  # the days of each target. The score is for the first; the second steadies the learning.
_MOST_PROJECTED = 200_000  # rows; more would not change the scaler or the PCA
_TYPICAL_RETURN = 0.02
_RANK_WEIGHT = 0.75


@dataclass(frozen=True)
class RobustProjection(Projection):
    """Of the inputs less their medians, in robust standard deviations, with their tails drawn in."""

    median: Floats
    spread: Floats

    def scaled(self, features: Floats32) -> Floats32:
        median, spread, mean, scale = np.array([self.median, self.spread, self.mean, self.scale], np.float32)
        return np.asarray(np.clip((_arcsinh((features - median) / spread) - mean) / scale, -CLIP, CLIP))


def _arcsinh(values: Floats32) -> Floats32:
    """numpy's own is not vectorised on most processors, and takes five times as long."""
    size = np.abs(values)
    return np.asarray(np.copysign(np.log(size + np.sqrt(size * size + 1)), values))


def fit_robust_projection(data: TrainingSet, variance: float | None) -> RobustProjection:
    sample = data.panel.inputs["features"][data.rows[:: len(data.rows) // _MOST_PROJECTED + 1]]
    median = np.median(sample, axis=0)
    spread = 1.4826 * np.median(np.abs(sample - median), axis=0)
    # A flag, such as a close at the limit, is mostly 0.
    spread = np.where(spread > 1e-9, spread, 3 * sample.std(axis=0) + 1e-9)
    found = fit_projection(_arcsinh((sample - median) / spread), data.panel.columns["features"], variance)
    parts = {field.name: getattr(found, field.name) for field in fields(found)}
    if found.kept:
        # Not whitened: the last components are mostly noise, and whitening them cost 0.006 of validation IC.
        shares = found.explained[: found.kept]
        parts["loadings"] = found.loadings * np.sqrt(shares / shares.mean())
    return RobustProjection(**parts, median=median.astype(float), spread=spread.astype(float))


def sequences(panel: Panel, rows: Ints, job: str, recipe: RankingRecipe) -> Floats32:
    """(row, day, input): the raw bars, or the level and the change of a part as it was decomposed that evening."""
    lookback = recipe.network.lookback
    if job != BARS and recipe.parts[job]:
        levels = panel.inputs["components"][rows[:, None], list(recipe.parts[job])].sum(axis=1)
        values = np.stack([levels[:, 1:], np.diff(levels)], axis=2)
    else:
        days = panel.day[rows, None] + np.arange(1 - lookback, 1)
        values = panel.bars["raw"][np.maximum(days, 0), panel.column[rows, None]]
        if job != BARS:
            changes = values[:, :, 0]
            values = np.stack([changes.cumsum(axis=1) - changes.sum(axis=1, keepdims=True), changes], axis=2)
    return _arcsinh(values / np.float32(_TYPICAL_RETURN))


def targets(data: TrainingSet) -> Floats32:
    """(row, holding): the return against the day's others, mostly by its rank and in part by its size.

    The panel ends at the cut-off, so a return that crosses it is NaN.
    """
    panel = data.panel
    first = panel.day[data.rows[0]]
    columns = np.bincount(panel.column[data.rows], minlength=len(panel.symbols)) > 0
    returns = Returns(excerpt(panel, first, len(panel.dates), columns), QLIB)
    cells = panel.day[data.rows] - first, columns.cumsum()[panel.column[data.rows]] - 1
    found = []
    for holding in HOLDINGS:
        later = returns.over(holding)
        gains = np.full(later.shape, np.nan)
        gains[cells] = later[cells]
        size, rank = standardised(gains).clip(-3, 3), standardised(ranks(gains))
        found.append((size + _RANK_WEIGHT * (rank - size))[cells])
    return np.column_stack(found).astype(np.float32)


def by_day(panel: Panel, rows: Ints) -> list[Ints]:
    """The positions in `rows` of each day's stocks."""
    return np.split(np.arange(len(rows)), np.flatnonzero(np.diff(panel.day[rows])) + 1)
