"""Made-up bars, and the market that the stand-in servers serve. A test may change it at any time."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd

PRICES = ["open", "high", "low", "close"]


def walk(days, seed=0, price=50.0):
    """A random walk in cents on these days, or on that many weekdays from 2021-01-04. Volume is in shares."""
    days = pd.bdate_range("2021-01-04", periods=days) if isinstance(days, int) else pd.DatetimeIndex(days)
    # A row of draws for each day, so that a longer walk begins as a shorter one does.
    move, gap, up, down, size = np.random.default_rng(seed).standard_normal((len(days), 5)).T
    close = price * np.exp(np.cumsum(0.01 * move))
    open_ = close * np.exp(-0.01 * move + 0.003 * gap)
    bars = {
        "open": open_,
        "high": np.maximum(open_, close) * (1.001 + 0.004 * abs(up)),
        "low": np.minimum(open_, close) * (0.999 - 0.004 * abs(down)),
        "close": close,
        "volume": 100 * np.round(20_000 * np.exp(0.3 * size)),
    }
    return pd.DataFrame(bars, index=pd.DatetimeIndex(days.to_numpy("datetime64[us]"), name="date")).round(2)


def split(bars, day, ratio):
    """The bars as quoted if each share became `ratio` shares on `day`, with the `factor` that undoes it."""
    step = np.where(bars.index >= pd.Timestamp(day), float(ratio), 1.0)
    quoted = bars[PRICES].div(step, axis=0).round(2)
    return bars.assign(**quoted, factor=bars.get("factor", 1.0) * step)


def kind_of(code):
    is_index = code.startswith("399") or (code.startswith("000") and code.endswith("SH"))
    return (
        "global" if code.endswith("GI") else "index" if is_index else "fund" if code[0] in "15" else "stock"
    )


@dataclass
class Market:
    """`bars` maps a code such as 600519.SH to its quoted bars, with a `factor` column if it has split.

    A suspension is a missing row. Nothing after `published` is served, nor anything after `late[code]`.
    The calendar is weekdays less `holidays`, up to `calendar_end`. `members` has, for csi300, csi500 or sse50,
    the codes from each date on.
    """

    bars: dict[str, pd.DataFrame] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    holidays: set[date] = field(default_factory=set)
    calendar_end: date = date(2027, 12, 31)
    published: date = date(2099, 12, 31)
    late: dict[str, date] = field(default_factory=dict)
    members: dict[str, dict[date, list[str]]] = field(default_factory=dict)

    def rows(self, code, first, last):
        """The published bars in the span, with pre_close, amount and factor."""
        bars = self.bars.get(code, walk(0))
        bars = bars.assign(factor=bars.get("factor", 1.0), amount=(bars["volume"] * bars["close"]).round())
        ex_rights = (bars["close"] * bars["factor"]).shift() / bars["factor"]
        bars = bars.assign(pre_close=ex_rights.round(6).fillna(bars["open"]))
        end = min(pd.Timestamp(day) for day in (last, self.late.get(code, self.published)))
        return bars.loc[pd.Timestamp(first) : end]

    def day(self, day):
        """Every stock's bar of a day, with its code."""
        stocks = [code for code in self.bars if kind_of(code) == "stock"]
        return pd.concat([self.rows(code, day, day).assign(code=code) for code in [None, *stocks]])

    def members_on(self, index, day):
        lists = self.members.get(index, {})
        return lists.get(max((since for since in lists if since <= day), default=None), [])

    def sessions(self, first, last):
        """For each day of the span that the calendar covers, whether the exchange opens."""
        days = pd.date_range(first, min(pd.Timestamp(last), pd.Timestamp(self.calendar_end)))
        return {day: day.day_of_week < 5 and day.date() not in self.holidays for day in days}
