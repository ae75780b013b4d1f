"""The moment at which a day's bar is final, on each exchange and where the exchange is not known."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from imfcast.arrays import Days, Mask
from imfcast.data.calendar import TradingCalendar, closing_time, likely_exchange
from imfcast.data.instrument import Instrument
from imfcast.data.symbols import exchange_of
from imfcast.errors import Notice

Moments = NDArray[np.datetime64]  # seconds, in UTC
_DAY = np.timedelta64(1, "D")


def _closes(exchange: str | None, days: Days) -> Moments:
    """Without an exchange, midnight UTC: when coins end their day, and the Americas have long closed."""
    days = np.asarray(days, "datetime64[D]")
    if exchange is None:
        return (days + _DAY).astype("datetime64[s]")
    zone, closes = closing_time(exchange)
    local = pd.DatetimeIndex(days.ravel() + np.timedelta64(closes.hour * 3600 + closes.minute * 60, "s"))
    moments: Moments = local.tz_localize(zone).tz_convert(None).to_numpy("datetime64[s]")
    return moments.reshape(days.shape)


def known_at(symbol: str, days: Days) -> Moments:
    """When the symbol's bar of each date is sure to be final, in UTC. Only the symbol tells its market."""
    return _closes(exchange_of(symbol), days)


def closes_at(series: Instrument, days: Days) -> Moments:
    """When an evening forecast from each date is made, in UTC: the earliest that the series may close."""
    exchange = likely_exchange(series.symbol, series.calendar)
    return _closes(exchange, days) if exchange else np.asarray(days, "datetime64[s]")


def final_by_close(other: Instrument, series: Instrument, days: Days) -> Mask:
    """For each date, whether `other`'s bar is known to be final by the time that `series` closes."""
    if other.symbol == series.symbol:
        return np.ones(np.shape(days), bool)
    return known_at(other.symbol, days) <= closes_at(series, days)


def finished_at(symbol: str, calendar: TradingCalendar, day: date) -> datetime:
    """When that day's session is over. An unknown symbol's market is told from its holidays."""
    (moment,) = _closes(likely_exchange(symbol, calendar), np.array([day], "datetime64[D]"))
    finished: datetime = moment.item().replace(tzinfo=UTC)
    return finished


def sessions_behind(series: Instrument, now: datetime) -> int:
    """How many of the exchange's finished sessions follow the last bar."""
    day = now.astimezone(ZoneInfo(series.calendar.timezone)).date()
    while finished_at(series.symbol, series.calendar, day) > now:
        day -= timedelta(1)
    return series.calendar.sessions_between(series.bars.index[-1].date(), day)


def with_its_age(series: Instrument, now: datetime) -> Instrument:
    """Led by a notice if a forecast from its last bar would be for a day that is over."""
    if not (behind := sessions_behind(series, now)):
        return series
    last = series.bars.index[-1].date()
    days = (now.astimezone(ZoneInfo(series.calendar.timezone)).date() - last).days
    notice = Notice(
        f"{series.symbol} is {days:,} day(s) old: its bars end on {last}, and {behind:,} session(s) have closed "
        "since. The forecast starts from that date, not from today.",
        f"{series.symbol} 的数据已过时 {days:,} 天：K线止于 {last}，此后已有 {behind:,} 个交易日收盘。"
        "预测从该日起算，而非从今天起算。",
    )
    return replace(series, notices=(notice, *series.notices))
