"""Where an axis starts and ends, and what is written along it."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from imfcast.arrays import Floats, Ints

UNITS = 1000  # the height of every panel in its own coordinates, which are whole numbers to keep files small
_MOST_LABELS = 8


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    def __call__(self, values: Floats) -> Ints:
        """Units down from the top. The values must be finite."""
        return np.rint((self.high - values) / (self.high - self.low) * UNITS).astype(np.int64)

    def ticks(self, most: int, percent: bool) -> list[tuple[float, str]]:
        """Round values, as a share of the height from the top and a label."""
        rough = (self.high - self.low) / most
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * multiple for multiple in (1, 2, 5, 10) if power * multiple >= rough)
        digits = max(0, -math.floor(math.log10(step) + 1e-9) - 2 * percent)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        form = f",.{digits}{'%' if percent else 'f'}"
        return [((self.high - k * step) / (self.high - self.low), format(k * step, form)) for k in counts]


def scale_of(values: Floats) -> Scale:
    """A scale that holds the finite values with a margin, also if they are all the same or there are none."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    size = max(abs(low), abs(high))
    margin = 0.05 * (high - low) if high - low > 1e-9 * max(size, 1e-3) else 0.01 * max(size, 1.0)
    return Scale(low - margin, high + margin)


def labels_of(x: pd.Index) -> list[str]:
    if isinstance(x, pd.DatetimeIndex):
        return list(np.datetime_as_string(x.to_numpy(), "D").tolist())
    return [str(label) for label in x]


def x_ticks(x: pd.Index) -> list[tuple[int, str]]:
    """Positions and labels: the starts of years or of months where there are enough, else evenly spaced."""
    labels = labels_of(x)
    ticks = list(enumerate(labels))
    if isinstance(x, pd.DatetimeIndex):
        years, months = (
            [(at, day[:length]) for at, day in ticks[1:] if day[:length] != labels[at - 1][:length]]
            for length in (4, 7)
        )
        ticks = next(
            (found for found in (years, months) if len(found) >= 4), [(at, d[5:]) for at, d in ticks]
        )
    return ticks[:: max(1, math.ceil(len(ticks) / _MOST_LABELS))]
