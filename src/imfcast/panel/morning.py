"""Extras as they are known on the morning after an origin, before its market's call auction opens."""

from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd

from imfcast.arrays import Days
from imfcast.data.calendar import TradingCalendar
from imfcast.data.clock import Moments, known_at
from imfcast.data.instrument import Instrument, adjusted
from imfcast.errors import DataError, Notice
from imfcast.panel.exogenous import column_of
from imfcast.settings.features import Extra

_AUCTION = timedelta(minutes=15)  # before the open: 09:15 on the mainland
UNTRADABLE = Notice(
    "A morning forecast's skill is in the opening gap, which cannot be traded: it is over by the first price.",
    "早间预测的能力在于开盘跳空，而跳空本身无法交易：第一笔成交时它已经发生。",
)


def deadline(calendar: TradingCalendar, day: date) -> datetime:
    """A morning forecast of this session is made before this moment, and knows nothing later."""
    return calendar.opens_at(day) - _AUCTION


def _deadlines(calendar: TradingCalendar, days: Days) -> Moments:
    opens = pd.DatetimeIndex(days) + pd.Timedelta(calendar.opens.isoformat()) - _AUCTION
    moments: Moments = opens.tz_localize(calendar.timezone).tz_convert(None).to_numpy("datetime64[s]")
    return moments


def _known_by(other: Instrument, moments: Moments, lag: int) -> pd.DataFrame:
    """For each moment, the date and adjusted close of the last bar known, and the `missing` one due after it."""
    days, delay = other.bars.index.to_numpy("datetime64[D]"), np.timedelta64(lag, "D")
    last = np.searchsorted(known_at(other.symbol, days + delay), moments, side="right") - 1
    following = other.calendar.next_sessions(days[last], 1)[0][:, 0]
    overdue = known_at(other.symbol, following + delay) <= moments
    columns = {
        "day": days[last],
        "close": adjusted(other.bars)["close"].to_numpy()[last],
        "missing": np.where(overdue, following, np.datetime64("NaT")),
    }
    return pd.DataFrame(columns).where(pd.Series(last >= 0))


def _breaks(series: Instrument, other: Instrument, extra: Extra) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What was known of the other series on each bar's own morning, and on the morning of the next session."""
    days = series.bars.index.to_numpy("datetime64[D]")
    mornings = (days, series.calendar.next_sessions(days, 1)[0][:, 0])
    before, after = (_known_by(other, _deadlines(series.calendar, on), extra.lag or 0) for on in mornings)
    return before, after


def awaited(series: Instrument, other: Instrument, extra: Extra) -> date | None:
    """The date of a bar that the morning after the series' last should have of the other series, and lacks."""
    missing = _breaks(replace(series, bars=series.bars.iloc[-1:]), other, extra)[1]["missing"].iloc[0]
    return None if pd.isna(missing) else missing.date()


def with_morning_extra(series: Instrument, extra: Extra, other: Instrument) -> Instrument:
    """The series with a column of the other's move over the break after each bar, holidays included.

    A holiday of the other market is no move. Where a bar is missing, the move that it would have started is
    unknown: taken from an earlier close, it would repeat what this market has already traded on.
    """
    before, after = _breaks(series, other, extra)
    moves = {
        "return": np.log(after["close"] / before["close"]),
        "change": after["close"] - before["close"],
        "level": after["close"],
    }
    unknown = before["missing"].notna() | (after["missing"].notna() & (after["day"] == before["day"]))
    values = moves[extra.transform or "return"].mask(unknown).to_numpy()
    if np.isnan(values).all():
        raise DataError(
            f"The extra {extra.name} has no value for any bar of {series.symbol}. Check its dates."
        )
    notices = series.notices
    if (gaps := pd.concat([before["missing"].tail(1), after["missing"].tail(1)]).dropna()).size:
        day = f"{gaps.iloc[0]:%Y-%m-%d}"
        lacking = Notice(
            f"The extra {extra.name} has no bar for {day}, so the morning forecast lacks that move.",
            f"附加输入 {extra.name} 缺少 {day} 的K线，早间预测未计入该日涨跌。",
        )
        notices = (*notices, lacking)
    return replace(series, bars=series.bars.assign(**{column_of(extra): values}), notices=notices)
