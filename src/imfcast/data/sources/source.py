"""What a market-data service must offer, and the ways in which it can say no."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Protocol

import pandas as pd

from imfcast.errors import DataError, ServiceError

# Volume is in shares and amount in yuan, whatever the service's own units.
COLUMNS = ["open", "high", "low", "close", "pre_close", "volume", "amount"]
FIRST_DAY = date(1990, 12, 1)


class NotOfferedError(DataError):
    """This source does not serve the series, or not to this user. Another may."""


class UnknownCodeError(NotOfferedError):
    """This source lacks the one series, and serves others like it."""


class QuotaError(NotOfferedError):
    """This source will not be asked again for hours: its quota is spent, or it has banned the user."""


class TransientError(ServiceError):
    """A failure that is worth another try, after `patience` times the usual wait."""

    def __init__(self, message: str, patience: float = 1) -> None:
        super().__init__(message)
        self.patience = patience


class Source(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def members_every(self) -> timedelta:
        """How often an index's list may change."""

    def is_throttled(self, symbol: str) -> bool:
        """Whether this user was ever found to be allowed only a few calls for such a series."""

    def bars(self, symbol: str, first: date, last: date) -> pd.DataFrame:
        """Every unadjusted bar in the span, ascending by date, with `COLUMNS`."""

    def factors(self, symbol: str, last: date) -> pd.Series | None:
        """Every adjustment factor by date. None where they are to be derived from pre_close."""

    def market(self, day: date) -> pd.DataFrame:
        """Every stock's unadjusted bar of one day, by date, with `symbol` and `COLUMNS`."""

    def members(self, index: str, day: date) -> pd.DataFrame:
        """The list of csi300, csi500 or sse50 that was in force on a day, by its date: `symbol` and `name`."""

    def name(self, symbol: str) -> str | None: ...

    def sessions(self, first: date, last: date) -> pd.Series:
        """By date, whether the exchange opens, as far as that is published."""


def dated(
    reply: pd.DataFrame, column: str, layout: str, title: str, texts: Sequence[str] = ()
) -> pd.DataFrame:
    """A reply's other columns as numbers, but for `texts`, indexed by the dates in `column`."""
    try:
        days = pd.to_datetime(reply[column].astype(str), format=layout).to_numpy("datetime64[us]")
        values = reply.drop(columns=[column, *texts]).replace("", None).astype("float64")
    except (ValueError, TypeError):
        raise ServiceError(f"{title} sent values that are not dates and numbers. Try again later.") from None
    return values.assign(**reply[list(texts)]).set_axis(pd.DatetimeIndex(days, name="date"))


def by_date(reply: pd.DataFrame, column: str, layout: str, title: str) -> pd.DataFrame:
    """One symbol's reply as numbers, with a row for each date, ascending."""
    values = dated(reply, column, layout, title)
    return values[~values.index.duplicated()].sort_index()
