"""One symbol's daily bars, with all that a forecast must know about them."""

from dataclasses import dataclass, replace
from datetime import date

import pandas as pd

from imfcast.arrays import Days
from imfcast.data.calendar import TradingCalendar
from imfcast.errors import Notice

PRICES = ["open", "high", "low", "close"]


@dataclass(frozen=True)
class Instrument:
    """`bars` has a naive ascending index named "date", and these columns:

    open, high, low, close  as quoted: finite, positive, and with high and low enclosing the others
    volume                  only where the data has it; 0 on a day for which it is missing
    factor                  adjusted = quoted * factor; 1 on the first bar, so the past never changes
    bridged                 the day's move was a presumed corporate action, not to be learnt or scored
    the data's other numeric columns, under their own names

    `unchecked` says that neither factors nor a known symbol could rule out a split among the bars.
    """

    symbol: str
    bars: pd.DataFrame
    calendar: TradingCalendar
    name: str | None
    source: str
    notices: tuple[Notice, ...]
    unchecked: bool = False

    @property
    def has_range(self) -> bool:
        """Whether the highs and lows were quoted, as opposed to filled in from the other prices."""
        body = self.bars[["open", "close"]].to_numpy()
        return bool(((self.bars["high"] > body.max(axis=1)) | (self.bars["low"] < body.min(axis=1))).any())

    def sessions_after(self, origins: Days, horizon: int) -> Days:
        """The `horizon` real sessions after each origin, as (origin, step): the bars overrule an estimate."""
        calendar = self.calendar.corrected_by(self.bars.index.to_numpy("datetime64[D]"))
        return calendar.next_sessions(origins, horizon)[0]

    def until(self, day: date) -> "Instrument":
        """The bars up to and including `day`."""
        return replace(self, bars=self.bars.loc[: pd.Timestamp(day)])


def adjusted(bars: pd.DataFrame) -> pd.DataFrame:
    """Open, high, low, close and any volume, in terms of the first bar's shares."""
    prices = bars[PRICES].mul(bars["factor"], axis=0)
    if "volume" in bars:
        prices["volume"] = bars["volume"] / bars["factor"]
    prices.attrs = {}  # pandas deep-copies these in every operation
    return prices
