"""The quantiles that every model forecasts."""

import numpy as np

from imfcast.arrays import Floats

LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
MEDIAN = 3


def sample_quantiles(values: Floats) -> Floats:
    """The quantiles over the first axis, as a new last axis.

    Weibull's positions give a new value the stated chance of lying within them, however few there are.
    """
    return np.asarray(np.moveaxis(np.nanquantile(values, LEVELS, axis=0, method="weibull"), 0, -1))


def root_steps(horizon: int) -> Floats:
    return np.sqrt(np.arange(1, horizon + 1))
