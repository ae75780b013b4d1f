"""One symbol's rows as a file or a source gave them, before any cleaning."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from imfcast.arrays import Days, Floats, Mask
from imfcast.data.instrument import PRICES
from imfcast.errors import Notice

# Columns that say how to clean and adjust the bars, and are used up by that.
EVIDENCE = ("pre_close", "adj_close", "factor", "bridged", "status")


@dataclass(frozen=True)
class Quotes:
    """`rows` is indexed by timestamp, in any order, and has float columns: close, and any others.

    `label` names the data in messages. `identified` says that `symbol` names a security, and is no
    mere file name. `adjusted` says that the data declares its prices to be adjusted already, `quoted`
    that they are known not to be, and `checked` that imfcast has ruled out a split among them before.
    `factors` are adjustment factors by date that came apart from the rows. `saved` is when a file was.
    """

    symbol: str
    rows: pd.DataFrame
    label: str
    source: str
    name: str | None = None
    identified: bool = True
    adjusted: bool = False
    factors: pd.Series | None = None
    notices: tuple[Notice, ...] = ()
    quoted: bool = False
    checked: bool = False
    saved: datetime | None = None

    def factors_on(self, days: pd.DatetimeIndex) -> Floats:
        """Each of `factors` holds until the next. Before the first and after the last, nothing is known."""
        assert self.factors is not None
        days = days.normalize()
        known = self.factors.reindex(self.factors.index.union(days.unique())).ffill(limit_area="inside")
        factors: Floats = known[days].to_numpy()
        return factors


@dataclass(frozen=True)
class Columns:
    """Ascending bars as arrays by name, on which cleaning takes a tenth of the time that a DataFrame takes."""

    days: Days
    values: dict[str, Floats]

    def __len__(self) -> int:
        return len(self.days)

    def __getitem__(self, rows: Mask | slice) -> "Columns":
        if isinstance(rows, np.ndarray) and rows.all():
            return self
        return Columns(self.days[rows], {name: column[rows] for name, column in self.values.items()})

    @property
    def index(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.days.astype("datetime64[us]"), name="date", copy=False)

    @property
    def prices(self) -> Floats:
        """Open, high, low and close as (bar, 4), NaN where one is missing or 0."""
        absent = np.full(len(self), np.nan)
        prices = np.array([self.values.get(name, absent) for name in PRICES])
        return np.where(prices == 0, np.nan, prices).T
