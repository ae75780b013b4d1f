"""What a chart shows, apart from how it is drawn. Every array has a value, or NaN, for each x."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from imfcast.arrays import Floats
from imfcast.reports.terms import Text

# Classes of chart.css. None is red or green, which mean a rise or a fall.
PALETTE = ("blue", "orange", "purple", "pink", "cyan", "brown", "olive", "navy")


@dataclass(frozen=True)
class Line:
    name: Text
    values: Floats
    style: str = "blue"  # a colour, and any of dashed, thin and bold


@dataclass(frozen=True)
class Dots:
    name: Text
    values: Floats
    style: str = "ink"


@dataclass(frozen=True)
class Bars:
    name: Text
    values: Floats
    style: str = "blue"


@dataclass(frozen=True)
class Band:
    name: Text
    low: Floats
    high: Floats
    style: str = "blue"


@dataclass(frozen=True)
class Candles:
    prices: Floats  # (x, 4): open, high, low, close


@dataclass(frozen=True)
class Level:
    """A horizontal line to compare with."""

    value: float


Mark = Line | Dots | Bars | Band | Candles | Level


@dataclass(frozen=True)
class Panel:
    marks: Sequence[Mark]
    form: str = ".2f"  # the format of a value
    label: Text = ""
    note: Text = ""
    height: int = 260  # pixels
    reach: Sequence[float] = ()  # more values that the axis must hold, to match a chart beside it


@dataclass(frozen=True)
class Chart:
    """Panels above each other on one x axis. The x are evenly spaced, so holidays leave no gaps."""

    title: Text
    x: pd.Index  # trading days, or labels
    panels: Sequence[Panel]
    caption: Text = ""
    divide: int | None = None  # the last x that is known; what follows is shaded


def colour_of(position: int) -> str:
    return PALETTE[position % len(PALETTE)]


def placed(values: Floats, first: int, count: int) -> Floats:
    """`count` rows that are blank but for `values`, from row `first` on."""
    rows = np.full((count, *np.shape(values)[1:]), np.nan)
    rows[first : first + len(values)] = values
    return rows
