"""What a market-data service must offer, and the two ways in which it can say no."""

from datetime import date
from typing import Protocol

import pandas as pd

from imfcast.errors import DataError, ServiceError

# Volume is in shares and amount in yuan, whatever the service's own units.
COLUMNS = ["open", "high", "low", "close", "pre_close", "volume", "amount"]
FIRST_DAY = date(1990, 12, 1)


class NotOfferedError(DataError):
    """This source does not serve the series, or not to this user. Another may."""


class TransientError(ServiceError):
    """A failure that is worth another try, after `patience` times the usual wait."""

    def __init__(self, message: str, patience: float = 1) -> None:
        super().__init__(message)
        self.patience = patience


class Source(Protocol):
    @property
    def title(self) -> str: ...

    def bars(self, symbol: str, first: date, last: date) -> pd.DataFrame:
        """Every unadjusted bar in the span, ascending by date, with `COLUMNS`."""

    def factors(self, symbol: str, last: date) -> pd.Series | None:
        """Every adjustment factor by date. None where they are to be derived from pre_close."""

    def name(self, symbol: str) -> str | None: ...

    def sessions(self, first: date, last: date) -> pd.Series:
        """By date, whether the exchange opens, as far as that is published."""


def by_date(reply: pd.DataFrame, column: str, layout: str, title: str) -> pd.DataFrame:
    """A reply's other columns as numbers, ascending by the dates in `column`."""
    try:
        days = pd.to_datetime(reply[column].astype(str), format=layout).to_numpy("datetime64[us]")
        values = reply.drop(columns=column).replace("", None).astype("float64")
    except (ValueError, TypeError):
        raise ServiceError(f"{title} sent values that are not dates and numbers. Try again later.") from None
    values = values.set_axis(pd.DatetimeIndex(days, name="date"))
    return values[~values.index.duplicated()].sort_index()
