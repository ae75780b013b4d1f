"""Whether a band or a value at risk is passed as often as it says, and at random."""

import numpy as np
from scipy.special import chdtrc, xlogy

from imfcast.arrays import Mask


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
