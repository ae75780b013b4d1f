"""Learned intervals: the distribution of the coming move, given the evening's risk inputs x.

    quantile = volatility * sqrt(step) * exp(x . scale) * (x . shape[level])

The scale is a gamma regression, and each level's shape a quantile regression that lets the bands lean and
their tails thicken. Both are ridge regressions, so with little data they fall back on the plain volatility.
"""

from dataclasses import dataclass

import numpy as np

from imfcast.arrays import Floats, Ints, times
from imfcast.distribution.quantiles import LEVELS, sample_quantiles
from imfcast.panel.panel import Panel

_SCALE_RIDGE = 100.0
_SHAPE_RIDGE = 300.0
_RANGE_SHARE = 0.4  # the day's range measures its volatility with less noise than the move itself
_SMOOTHING = 0.08  # of the pinball loss's corner, in units of the scale
_MAX_LOG_SCALE = 2.0


@dataclass(frozen=True)
class Spread:
    mean: Floats  # (step, input)
    scale: Floats  # (step, 1 + input)
    shape: Floats  # (step, 1 + input, level)

    def quantiles(self, panel: Panel, rows: Ints) -> Floats:
        """Log returns, (row, step, level)."""
        steps = []
        for step, (mean, scale, shape) in enumerate(zip(self.mean, self.scale, self.shape, strict=True)):
            x = _design(_inputs(panel, rows, step), mean)
            size = panel.inputs["volatility"][rows] * np.sqrt(step + 1) * _exp(times(x, scale))
            steps.append(size[:, None] * np.sort(times(x, shape), axis=1))
        return np.stack(steps, axis=1)


def _exp(log_scale: Floats) -> Floats:
    return np.asarray(np.exp(log_scale.clip(-_MAX_LOG_SCALE, _MAX_LOG_SCALE)))


def _inputs(panel: Panel, rows: Ints, step: int) -> Floats:
    return np.column_stack([panel.inputs["risk"][rows], panel.inputs["breaks"][rows, step]]).astype(float)


def _design(inputs: Floats, mean: Floats) -> Floats:
    return np.column_stack([np.ones(len(inputs)), inputs - mean])


def _fit_scale(x: Floats, size: Floats, ridge: float) -> Floats:
    """Fisher scoring. A wild day counts for at most eight times what was expected of it."""
    penalty = np.diag([0.0] + [ridge] * (x.shape[1] - 1))
    inverse = np.linalg.inv(x.T @ x + penalty)
    weights = np.zeros(x.shape[1])
    weights[0] = np.log(size.mean())
    for _ in range(10):
        weights += inverse @ (x.T @ (np.minimum(size / _exp(x @ weights), 8) - 1) - penalty @ weights)
    return weights


def _fit_shape(x: Floats, z: Floats, ridge: float) -> Floats:
    """Newton steps on the smoothed pinball loss for the slopes; the intercepts then restore the coverage."""
    inputs, base = x[:, 1:], sample_quantiles(z)
    penalty = ridge * np.eye(inputs.shape[1])
    density = np.mean(np.abs(z[:, None] - base) < 0.3, axis=0) / 0.6 + 0.01
    inverses = np.linalg.inv(inputs.T @ inputs * density[:, None, None] + penalty)
    slopes = np.zeros((inputs.shape[1], len(LEVELS)))
    for _ in range(6):
        below = 0.5 - 0.5 * np.tanh((z[:, None] - base - inputs @ slopes) / (2 * _SMOOTHING))
        slopes += np.einsum("lij,jl->il", inverses, inputs.T @ (LEVELS - below) - ridge * slopes)
    return np.vstack([np.diagonal(sample_quantiles(z[:, None] - inputs @ slopes)), slopes])


def fit_spread(panel: Panel, rows: Ints, errors: Floats, ranges: Floats) -> Spread:
    """From the centre's errors and the days' mean ranges, both (row, step)."""
    volatility, symbols = panel.inputs["volatility"][rows, None], len(np.unique(panel.column[rows]))
    moves, ranges = errors / volatility, ranges / volatility
    means, scales, shapes = [], [], []
    for step in range(errors.shape[1]):
        known = np.isfinite(moves[:, step])
        inputs = _inputs(panel, rows[known], step)
        move = moves[known, step] / np.sqrt(step + 1)
        size = (1 - _RANGE_SHARE) * np.sqrt(np.pi / 2) * np.abs(move) + _RANGE_SHARE * ranges[known, step]
        # Overlapping steps, and symbols that move together, hold less than a row's worth of evidence each.
        crowding = (step + 1) * np.sqrt(symbols)
        means.append(inputs.mean(axis=0))
        x = _design(inputs, means[-1])
        scales.append(_fit_scale(x, size, _SCALE_RIDGE * crowding))
        shapes.append(_fit_shape(x, move / _exp(x @ scales[-1]), _SHAPE_RIDGE * crowding))
    return Spread(np.array(means), np.array(scales), np.array(shapes))
