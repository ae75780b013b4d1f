"""The direct path from the extra inputs to the forecast: a ridge regression of each target's move on them.

It reads each extra today and the day before, and the symbol's own return: part of New York's move only repeats
what Shanghai did that day. It also reads where the close lay in the day's range, which the next open partly undoes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imfcast.arrays import Floats, Ints, Mask, times
from imfcast.models.model import TrainingSet
from imfcast.panel.outcomes import Outcomes
from imfcast.panel.panel import Panel

_RIDGE = 10.0
_CLIP = 10.0  # standard deviations


@dataclass(frozen=True)
class Regression:
    columns: tuple[str, ...]
    mean: Floats
    scale: Floats
    slopes: dict[str, Floats]  # by target, (input, step)

    def moves(self, panel: Panel, rows: Ints, target: str) -> Floats:
        """(row, step), as log returns from the origin's close."""
        return times(self._standardised(_inputs(panel, rows, self.columns)), self.slopes[target])

    def observed(self, panel: Panel, rows: Ints) -> Mask:
        return _observed(panel, rows, self.columns)

    def _standardised(self, inputs: Floats) -> Floats:
        """A missing value counts as the mean."""
        return np.asarray(np.nan_to_num((inputs - self.mean) / self.scale).clip(-_CLIP, _CLIP))


def _observed(panel: Panel, rows: Ints, columns: tuple[str, ...]) -> Mask:
    return np.asarray(np.all([np.isfinite(panel.quoted(name, rows)) for name in columns], axis=0))


def _inputs(panel: Panel, rows: Ints, columns: tuple[str, ...]) -> Floats:
    extras = [panel.quoted(name, days) for days in (rows, panel.previous[rows]) for name in columns]
    close, high, low = (np.log(panel.quoted(name, rows)) for name in ("close", "high", "low"))
    return np.column_stack([*extras, panel.inputs["return"][rows], close - (high + low) / 2])


def fit_regression(data: TrainingSet, columns: tuple[str, ...], targets: Sequence[str]) -> Regression:
    """Days count by the inverse of their volatility: its square would leave too little of the days that matter."""
    panel = data.panel
    rows = np.union1d(data.older[_observed(panel, data.older, columns)], data.rows)
    inputs = np.ma.masked_invalid(_inputs(panel, rows, columns))
    deviation = inputs.std(axis=0).filled(0)
    model = Regression(columns, inputs.mean(axis=0).filled(0), np.where(deviation > 0, deviation, np.inf), {})
    volatility = panel.inputs["volatility"][rows, None].astype(float)
    weights, symbols = np.sqrt(volatility.mean() / volatility), len(np.unique(panel.column[rows]))
    x, outcomes = model._standardised(inputs.data) * weights, Outcomes(panel, rows)
    for target in targets:
        steps = enumerate((outcomes.moves(target) * weights).T, 1)
        model.slopes[target] = np.column_stack([_slopes(x, y, step * np.sqrt(symbols)) for step, y in steps])
    return model


def _slopes(x: Floats, y: Floats, crowding: float) -> Floats:
    """Shrunk by 1 - 1/F, after James and Stein, so that extras with nothing to say cost almost nothing.

    Overlapping steps, and symbols that move together, make `crowding` rows worth one.
    """
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    slopes = np.linalg.solve(x.T @ x + _RIDGE * crowding * np.eye(x.shape[1]), x.T @ y)
    explained = np.sum((x @ slopes) ** 2) / x.shape[1]
    unexplained = np.var(y - x @ slopes) * crowding
    return np.asarray(slopes * (1 - unexplained / explained) if explained > unexplained else 0 * slopes)
