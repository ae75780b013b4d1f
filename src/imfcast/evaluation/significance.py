"""Whether a difference in accuracy is more than luck."""

import numpy as np
from scipy.special import stdtr

from imfcast.arrays import Floats

LEVEL = 0.05
MIN_DAYS = 10


def mean_and_error(values: Floats, step: int = 1) -> tuple[float, float]:
    """The mean of daily values that each span `step` days, and its standard error.

    The variance sums the autocovariances up to lag step - 1, with Harvey, Leybourne and Newbold's (1997)
    correction for small samples. Where that sum is not positive, Bartlett's weights make it so.
    """
    count = len(values)
    if count < max(MIN_DAYS, 2 * step):
        return (float(values.mean()) if count else np.nan), np.nan
    centred = values - values.mean()
    covariances = np.array([centred[lag:] @ centred[: count - lag] for lag in range(step)]) / count
    variance = covariances[0] + 2 * covariances[1:].sum()
    if variance <= 0:
        variance = covariances[0] + 2 * covariances[1:] @ (1 - np.arange(1, step) / step)
    correction = (count + 1 - 2 * step + step * (step - 1) / count) / count
    return float(values.mean()), float(np.sqrt(variance / count / correction))


def diebold_mariano(loss: Floats, rival: Floats, step: int = 1) -> tuple[float, float]:
    """The statistic, negative where `loss` is the smaller, and its two-sided p-value. Losses are in date order."""
    mean, error = mean_and_error(loss - rival, step)
    if not error > 0:
        return (0.0, 1.0) if mean == error == 0 else (np.nan, np.nan)
    return mean / error, float(2 * stdtr(len(loss) - 1, -abs(mean / error)))


def holm(p_values: Floats) -> Floats:
    """P-values adjusted for the number of comparisons (Holm, 1979). NaN is no comparison."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
