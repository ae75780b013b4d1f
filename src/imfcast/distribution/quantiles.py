"""The distribution of the coming prices, held as a centre and seven quantiles."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from imfcast.arrays import Floats, Ints
from imfcast.panel.panel import Panel

LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
MEDIAN = 3
PROBITS = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
# After a day locked at the limit, the days for which each bound allows it to happen again, outermost first.
_LOCKED_DAYS = np.array([np.inf, np.inf, 2.0])
_LOCK_MARGIN = 1.03  # rounding to the tick makes one limit day's move differ from the next


@dataclass(frozen=True)
class Distribution:
    """From some rows of a panel. All values are log returns from the origin's close."""

    panel: Panel
    rows: Ints
    centres: dict[str, Floats]  # by target, (row, step)
    quantiles: dict[str, Floats]  # by target, (row, step, level), sorted
    raw: dict[str, Floats]  # by target, (row, step): the centre before shrinking; empty without networks
    weights: dict[str, Floats]  # by target, (step,): the shrinkage weight
    parts: dict[str, Floats]  # by component, (row, step): its share of the close's `raw`

    @property
    def score(self) -> Floats:
        """(row,): what to rank by. Shrinking would keep the order or erase it, so this is taken before."""
        return (self.raw or self.centres)["close"][:, 0]


def sample_quantiles(values: Floats) -> Floats:
    """The quantiles over the first axis, as a new last axis.

    Weibull's positions give a new value the stated chance of lying within them, however few there are.
    """
    return np.asarray(np.moveaxis(np.nanquantile(values, LEVELS, axis=0, method="weibull"), 0, -1))


def allowing_for_locks(quantiles: Floats, locked: Floats) -> Floats:
    """A locked day has no range, yet is mostly followed by another: the bands reach out to where that ends."""
    steps = np.arange(1, quantiles.shape[1] + 1)[:, None]
    again = locked[:, None, None] * _LOCK_MARGIN * np.minimum(steps, _LOCKED_DAYS)
    lower, upper = quantiles[..., :MEDIAN], quantiles[..., :MEDIAN:-1]
    lower = np.where(again < 0, np.minimum(lower, again), lower)
    upper = np.where(again > 0, np.maximum(upper, again), upper)
    return np.concatenate([lower, quantiles[..., MEDIAN, None], upper[..., ::-1]], axis=-1)


def consistent(values: dict[str, Floats]) -> dict[str, Floats]:
    """Keep low <= open, close <= high. The close never gives way, so it is the same whatever else is asked."""
    values = dict(values)
    for target, bound in (("high", np.maximum), ("low", np.minimum)):
        if target in values:
            values[target] = bound(values[target], values["close"])
    if "open" in values:
        values["open"] = np.clip(values["open"], values.get("low", -np.inf), values.get("high", np.inf))
    return values


def chance_above_zero(quantiles: Floats) -> Floats:
    """From sorted quantiles, by interpolating between them as if each stretch were normal."""
    upper = np.clip((quantiles <= 0).sum(axis=-1), 1, len(LEVELS) - 1)
    low, high = (np.take_along_axis(quantiles, at[..., None], -1)[..., 0] for at in (upper - 1, upper))
    probit = PROBITS[upper - 1] - low / np.maximum(high - low, 1e-12) * np.diff(PROBITS)[upper - 1]
    return np.asarray(np.vectorize(NormalDist().cdf, otypes=[float])(-probit.clip(-3, 3)))
