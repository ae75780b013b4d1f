"""The one way from quotes, wherever they came from, to a series."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from imfcast.data import cleaning
from imfcast.data.adjustment import HeldBackError, adjust
from imfcast.data.calendar import Schedule, TradingCalendar, calendar_for
from imfcast.data.clock import finished_at
from imfcast.data.instrument import PRICES, Instrument
from imfcast.data.quotes import EVIDENCE, Columns, Quotes
from imfcast.data.settings import DataSettings
from imfcast.errors import DataError, Notice


class NoBarsError(DataError):
    """Nothing was traded, or nothing by the date asked for."""


def _until(quotes: Quotes, as_of: date) -> Quotes:
    end = pd.Timestamp(as_of).normalize() + pd.Timedelta(days=1)
    rows = quotes.rows[quotes.rows.index < end]
    if rows.empty:
        raise NoBarsError(
            f"{quotes.label} has no bars by {as_of:%Y-%m-%d}: it starts on "
            f"{quotes.rows.index.min():%Y-%m-%d}. Choose a later date."
        )
    factors = None if quotes.factors is None else quotes.factors[quotes.factors.index < end]
    return replace(quotes, rows=rows, factors=factors)


def _finished(
    bars: Columns, quotes: Quotes, calendar: TradingCalendar, now: datetime
) -> tuple[Columns, list[Notice]]:
    """Without a last bar whose session was still open when it was read, or when its file was saved."""
    label, day, zone = quotes.label, bars.days[-1].item(), ZoneInfo(calendar.timezone)
    today = now.astimezone(zone).date()
    if day > today:
        first = bars.days[bars.days > np.datetime64(today)][0].item()
        notice = Notice(
            f"{label} has a bar dated {first}, and today is {today}. Correct the date, or data.date_order.",
            f"{label} 含有日期为 {first} 的K线，而今天是 {today}。请更正该日期或 data.date_order。",
        )
        raise HeldBackError(quotes.symbol, first, notice)
    # A file that seems older than its last bar's day has lost its date in a copy.
    saved = quotes.saved if quotes.saved and quotes.saved.astimezone(zone).date() >= day else now
    if min(now, saved).date() > day + timedelta(days=1):
        return bars, []
    finished = finished_at(quotes.symbol, calendar, day)
    if now < finished:
        notice = Notice(
            f"{label}: the bar of {day} is left out, as the market has not closed yet.",
            f"{label}：{day} 尚未收盘，当日K线未使用。",
        )
    elif saved < finished:
        at = f"{saved.astimezone(zone):%H:%M} ({zone})"
        notice = Notice(
            f"{label}: the bar of {day} is left out, as the file was saved at {at}, before the market closed. "
            "Export it again.",
            f"{label}：文件保存于 {at}，当时尚未收盘，{day} 的K线未使用。请重新导出。",
        )
    else:
        return bars, []
    if len(bars) == 1:
        raise NoBarsError(notice.en)
    return bars[:-1], [notice]


def assemble(
    quotes: Quotes,
    settings: DataSettings,
    now: datetime,
    as_of: date | None = None,
    published: Schedule | None = None,
) -> Instrument:
    """Cut at `as_of` first, so that nothing later bears on the cleaning, the factors or the calendar."""
    rows, converted = cleaning.in_local_time(quotes.rows, quotes.symbol, quotes.label)
    quotes = replace(quotes, rows=rows, notices=(*quotes.notices, *converted))
    if as_of is not None:
        quotes = _until(quotes, as_of)
    label = quotes.label
    rows, unclosed = cleaning.with_a_close(quotes.rows, label)
    rows, repeated = cleaning.with_one_last_row(rows, label)
    rows = cleaning.one_row_a_day(rows, label)
    bars = Columns(
        rows.index.to_numpy("datetime64[D]"), dict(zip(rows.columns, rows.to_numpy(float).T, strict=True))
    )
    cleaning.require_daily(bars.days, label)
    bars = cleaning.traded(bars)
    if not len(bars):
        raise NoBarsError(f"{label} has no day with a closing price. Export it again.")
    bars, subtracted = cleaning.after_negative_prices(bars, label)
    calendar = calendar_for(quotes.symbol, bars.days, settings.holidays, published)
    bars, unfinished = _finished(bars, quotes, calendar, now)
    quotes = replace(quotes, adjusted=quotes.adjusted or bool(subtracted))
    adjusted = adjust(bars, quotes, settings.trusted_dates)
    bars, repaired = cleaning.whole_bars(adjusted.bars, label)
    bars, no_volume = cleaning.with_usable_volume(bars, label)

    values = bars.values
    core = [name for name in (*PRICES, "volume", "factor") if name in values]
    others = [name for name in values if name not in (*core, *EVIDENCE) and not np.isnan(values[name]).all()]
    numbers = np.array([values[name] for name in (*core, *others)])
    frame = pd.DataFrame(numbers.T, bars.index, [*core, *others], copy=False)
    frame.insert(len(core), "bridged", values["bridged"] > 0)
    # Plain values only: pandas writes these into Parquet files as JSON.
    frame.attrs = {"symbol": quotes.symbol, "name": quotes.name, "unchecked": adjusted.unchecked}
    frame.attrs |= {"adjusted": True} if quotes.adjusted else {}
    cleaned = (*unclosed, *repeated, *subtracted, *unfinished, *repaired, *no_volume)
    notices = (*quotes.notices, *cleaned, *adjusted.notices)
    return Instrument(quotes.symbol, frame, calendar, quotes.name, quotes.source, notices, adjusted.unchecked)
