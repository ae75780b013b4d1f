"""Whether a difference in accuracy, or a band that is missed too often, is more than luck."""

from functools import lru_cache

import numpy as np
from scipy.special import chdtrc, ndtr, stdtr, xlogy

from imfcast.arrays import Floats, Mask

LEVEL = 0.05
MIN_DAYS = 10
_RESAMPLES = 1000
_SAME = 1e-9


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


def pesaran_timmermann(said: Mask, rose: Mask) -> tuple[float, float]:
    """Whether calls of a rise are right more often than independent ones (Pesaran and Timmermann, 1992).

    The statistic and its one-sided p-value. Calls that all go one way show nothing, and give NaN.
    """
    count = len(said)
    if count < MIN_DAYS:
        return np.nan, np.nan
    x, y = said.mean(), rose.mean()
    # The paper's difference of two variances, multiplied out.
    variance = 4 * x * (1 - x) * y * (1 - y) / count
    if not variance:
        return np.nan, np.nan
    statistic = float((np.mean(said == rose) - x * y - (1 - x) * (1 - y)) / np.sqrt(variance))
    return statistic, float(ndtr(-statistic))


def confidence_set(losses: Floats, step: int = 1) -> Floats:
    """Each model's p-value in the model confidence set (Hansen, Lunde and Nason, 2011), from (day, model).

    The set at 95% holds the models whose p-value is 0.05 or more. A model with a missing loss gets NaN.
    The values are those of `arch`, whose import would add a quarter to a short backtest.
    """
    p_values, whole = np.full(losses.shape[1], np.nan), np.isfinite(losses).all(axis=0)
    if len(losses) < max(MIN_DAYS, 2 * step) or not whole.any():
        return p_values
    relative = losses[:, whole] / (np.abs(losses[:, whole]).mean() or 1)
    means = relative.mean(axis=0)
    # As in the Diebold-Mariano test, only forecasts that overlap are dependent.
    errors = _stationary_bootstrap(len(losses), 2 * step - 1) @ relative - means
    resampled = errors[:, :, None] - errors[:, None]
    # A model whose weight is 0 is the naive one, and rounding alone must not tell them apart.
    twins = np.abs(relative[:, :, None] - relative[:, None]).max(axis=0) <= _SAME
    scale = np.where(twins, np.inf, np.sqrt((resampled**2).mean(axis=0)).clip(_SAME))
    statistics, resampled = (means[:, None] - means) / scale, resampled / scale
    left, found, p_value = np.arange(len(means)), np.ones(len(means)), 0.0
    while len(left) > 1:  # by the range statistic, the worst model goes first
        worse = statistics[left][:, left].max(axis=1)
        p_value = max(p_value, np.mean(resampled[:, left][:, :, left].max(axis=(1, 2)) >= worse.max()))
        found[left[worse.argmax()]], left = p_value, np.delete(left, worse.argmax())
    p_values[whole] = found
    return p_values


@lru_cache(1)
def _stationary_bootstrap(count: int, block: int) -> Floats:
    """Each day's weight in each resample (Politis and Romano, 1994), as (resample, day)."""
    generator, days, weights = np.random.default_rng(0), np.arange(count), np.empty((_RESAMPLES, count))
    for resample in weights:
        drawn = generator.integers(count, size=count)
        began = np.maximum.accumulate(np.where(generator.random(count) > 1 / block, 0, days))
        resample[:] = np.bincount((drawn[began] + days - began) % count, minlength=count) / count
    return weights


def holm(p_values: Floats) -> Floats:
    """P-values adjusted for the number of comparisons (Holm, 1979). NaN is no comparison."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def _likelihood(misses: Mask, chance: float | None = None) -> float:
    """The log likelihood of independent days, by default at their own rate."""
    if chance is None:
        chance = float(misses.mean()) if len(misses) else 0.0
    return float(xlogy(misses.sum(), chance) + xlogy((~misses).sum(), 1 - chance))


def kupiec(misses: Mask, chance: float) -> float:
    """The p-value of Kupiec's (1995) test that days miss with this chance. They must not overlap."""
    return float(chdtrc(1, max(2 * (_likelihood(misses) - _likelihood(misses, chance)), 0)))


def christoffersen(misses: Mask) -> float:
    """The p-value of Christoffersen's (1998) test that a miss is no likelier on the day after one."""
    before, after = misses[:-1], misses[1:]
    ratio = 2 * (_likelihood(after[before]) + _likelihood(after[~before]) - _likelihood(after))
    return float(chdtrc(1, np.maximum(ratio, 0)))
