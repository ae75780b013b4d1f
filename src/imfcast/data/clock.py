"""The moment at which a day's bar is final, on each exchange and where the exchange is not known."""

from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from imfcast.arrays import Days, Mask
from imfcast.data.calendar import TradingCalendar, closing_time, likely_exchange
from imfcast.data.instrument import Instrument
from imfcast.data.symbols import exchange_of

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
