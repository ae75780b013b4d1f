"""From rows as given to one sound bar for each day on which there was trading."""

import numpy as np
import pandas as pd

from imfcast.arrays import Days
from imfcast.data.calendar import closing_time
from imfcast.data.instrument import PRICES
from imfcast.data.quotes import Columns
from imfcast.data.symbols import exchange_of
from imfcast.errors import DataError, Notice

# Just over the 20% limit of ChiNext and STAR: a larger move is an artefact of the subtraction.
_LARGEST_TRUE_MOVE = 0.21
_PERIODS = ((300, "yearly"), (80, "quarterly"), (25, "monthly"), (5, "weekly"))


def with_a_close(rows: pd.DataFrame, label: str) -> tuple[pd.DataFrame, list[Notice]]:
    """An empty row is a day without trading. One that has an open but no close is a loss worth a word."""
    closed = np.abs(rows["close"].to_numpy()) > 0
    if closed.all():
        return rows, []
    lost = rows.index[~closed & (rows["open"] > 0)].difference(rows.index[closed]) if "open" in rows else []
    if not len(lost):
        return rows[closed], []
    first = f"{lost[0]:%Y-%m-%d}"
    return rows[closed], [
        Notice(
            f"{label} has no close on {len(lost)} day(s) from {first}, which are left out.",
            f"{label}：自 {first} 起有 {len(lost)} 天缺少收盘价，已略过。",
        )
    ]


def in_local_time(rows: pd.DataFrame, symbol: str, label: str) -> tuple[pd.DataFrame, list[Notice]]:
    """Times that were written in UTC, as bars on weekends show, in the time zone of the symbol's market."""
    exchange, stamps = exchange_of(symbol), rows.index.to_numpy()
    days = stamps.astype("datetime64[D]")
    if exchange is None or (stamps == days).all():
        return rows, []
    local = rows.index.tz_localize("UTC").tz_convert(closing_time(exchange)[0]).tz_localize(None)
    converted, written = (np.sum(~np.is_busday(dates)) for dates in (local.to_numpy("datetime64[D]"), days))
    if 4 * converted >= written:
        return rows, []
    notice = Notice(
        f"{label}: its times are in UTC, and were converted to the exchange's own dates.",
        f"{label}：时间为 UTC，已换算为交易所当地日期。",
    )
    return rows.set_axis(local), [notice]


def one_row_a_day(rows: pd.DataFrame, label: str) -> pd.DataFrame:
    """Ascending rows indexed by day. Repeats are dropped; rows of one day that disagree are refused."""
    rows = rows if rows.index.is_monotonic_increasing else rows.sort_index(kind="stable")
    days = rows.index.to_numpy("datetime64[D]")
    distinct = np.count_nonzero(np.diff(days)) + 1
    if distinct < len(rows) and rows.index.nunique() > 1.5 * distinct:
        raise DataError(f"{label} holds intraday data, several times a day. Export daily bars (日线).")
    rows = rows.set_axis(pd.DatetimeIndex(days.astype("datetime64[us]"), name="date"))
    if distinct >= len(rows):
        return rows
    compared = [column for column in (*PRICES, "volume") if column in rows] or list(rows)
    rows = rows[~rows[compared].reset_index().duplicated().to_numpy()]
    if rows.index.is_unique:
        return rows
    day = rows.index[rows.index.duplicated()][0]
    if len(rows) > 1.5 * rows.index.nunique():
        raise DataError(
            f"{label} has conflicting rows for most dates, such as {day:%Y-%m-%d}: intraday bars, or several "
            "symbols. Export daily bars, or name the symbols' column with data.columns.symbol."
        )
    raise DataError(f"{label} has conflicting rows for {day:%Y-%m-%d}. Keep the right one only.")


def with_one_last_row(rows: pd.DataFrame, label: str) -> tuple[pd.DataFrame, list[Notice]]:
    """Some feeds repeat the last day as it stood a little later: with the same open, and more volume."""
    days = rows.index.to_numpy("datetime64[D]")
    last = np.flatnonzero(days == days.max()) if len(days) else np.empty(0, int)
    if len(last) != 2 or not {"open", "volume"} <= {*rows}:
        return rows, []
    twice = rows.iloc[last]
    if twice["open"].nunique() > 1 or twice["volume"].nunique() < 2:
        return rows, []
    notice = Notice(
        f"{label} has two rows for {days.max()}, and the one with more volume is used.",
        f"{label}：{days.max()} 有两行数据，已采用成交量较大的一行。",
    )
    return rows[np.arange(len(rows)) != last[twice["volume"].argmin()]], [notice]


def require_daily(days: Days, label: str) -> None:
    if len(days) < 4:
        return
    usual_gap = np.median(np.diff(days).astype(int))
    for gap, period in _PERIODS:
        if usual_gap >= gap:
            raise DataError(
                f"{label} holds {period} bars, and forecasts need daily ones. Export daily bars (日线)."
            )
    weekdays = np.bincount((days.astype(int) + 3) % 7, minlength=7)  # from Monday
    if weekdays[6] > max(3, 4 * weekdays[4]):
        raise DataError(
            f"{label} has bars on Sundays and none on Fridays, so its times are in another time zone. "
            "Give its symbol (--symbol), or convert them to the exchange's own dates."
        )


def traded(bars: Columns) -> Columns:
    """Without the rows by which vendors mark a suspension or fill a holiday."""
    if "status" in bars.values:
        bars = bars[bars.values["status"] != 0]
    if "bridged" in bars.values or not len(bars):
        return bars  # cleaned before, and a volume of 0 now stands for a missing one
    volume = bars.values.get("volume", np.full(len(bars), np.nan))
    if (volume > 0).all():
        return bars
    flat = np.nanmax(bars.prices, axis=1) == np.nanmin(bars.prices, axis=1)
    # Some indices never report a volume or a range, so only their disappearance means anything.
    no_volume = (volume == 0) & np.maximum.accumulate(volume > 0)
    no_range = flat & ~(volume > 0) & np.maximum.accumulate(~flat)
    return bars[~((no_volume | no_range) & (np.diff(bars.values["close"], prepend=np.nan) == 0))]


def after_negative_prices(bars: Columns, label: str) -> tuple[Columns, list[Notice]]:
    """The usable end of prices that were forward-adjusted by subtracting dividends."""
    negative = np.fmin.reduce(bars.prices.T) < 0
    if negative.sum() < 2 and not negative[0]:
        return bars, []  # one alone is a wild price like any other
    close = bars.values["close"]
    distorted = negative | np.append(False, np.abs(close[1:] / close[:-1] - 1) > _LARGEST_TRUE_MOVE)
    kept = bars[np.flatnonzero(distorted)[-1] + 1 :]
    if not len(kept):
        raise DataError(
            f"{label} has negative prices, from forward adjustment by subtraction, and no usable bars "
            "after them. Export it unadjusted (不复权) or backward-adjusted (后复权)."
        )
    since, dropped = kept.days[0], len(bars) - len(kept)
    return kept, [
        Notice(
            f"{label} has negative prices: it was forward-adjusted by subtraction, which inflates early "
            f"moves. Its {dropped} bars before {since} are left out; a backward-adjusted export is better.",
            f"{label} 含负价格（减法前复权会放大早期涨跌幅），已舍弃 {since} 之前的 {dropped} 根K线；"
            "建议改用后复权数据。",
        )
    ]


def whole_bars(bars: Columns, label: str) -> tuple[Columns, list[Notice]]:
    """With all four prices on every bar, and the high and the low enclosing the others."""
    quoted = bars.prices.T
    missing = np.isnan(quoted)
    never, notices = missing.all(axis=1), []
    if absent := ", ".join(np.array(PRICES)[never]):
        notices.append(
            Notice(f"{label} has no {absent}: the close stands in.", f"{label} 缺少 {absent}，以收盘价代替。")
        )
    if count := len(patchy := bars.days[missing[~never].any(axis=0)]):
        notices.append(
            Notice(
                f"{label} lacks an open, high or low on {count} day(s) from {patchy[0]}: the close stands in.",
                f"{label}：自 {patchy[0]} 起有 {count} 天缺少开盘价、最高价或最低价，以收盘价代替。",
            )
        )
    high, low = np.fmax.reduce(quoted), np.fmin.reduce(quoted)
    # Less than this is rounding.
    if count := len(wrong := bars.days[(high > quoted[1] * 1.002) | (low < quoted[2] * 0.998)]):
        if count > max(5, len(bars) / 2):
            raise DataError(
                f"{label}: the high and low do not enclose the open and close on {count} days, from "
                f"{wrong[0]}. Check the column names, and that all four prices are adjusted alike."
            )
        notices.append(
            Notice(
                f"{label}: the high or low was widened to enclose the other prices on {count} day(s), "
                f"from {wrong[0]}.",
                f"{label}：自 {wrong[0]} 起有 {count} 天的最高价或最低价与其他价格矛盾，已修正。",
            )
        )
    whole = {"open": np.where(missing[0], quoted[3], quoted[0]), "high": high, "low": low}
    return Columns(bars.days, bars.values | whole), notices


def with_usable_volume(bars: Columns, label: str) -> tuple[Columns, list[Notice]]:
    others = {name: column for name, column in bars.values.items() if name != "volume"}
    volume = bars.values.get("volume", np.zeros(0))
    if not (volume > 0).any():
        notice = Notice(
            f"{label} has no volume, so the features that need it are left out.",
            f"{label} 没有成交量，相关特征未使用。",
        )
        return Columns(bars.days, others), [notice]
    # Negative volumes are overflows at the vendor's end, on days whose prices are right.
    unknown = bars.days[~(volume >= 0)]
    if not len(unknown):
        return bars, []
    notice = Notice(
        f"{label}: the volume is missing or negative on {len(unknown)} day(s) from {unknown[0]}, and is taken as 0.",
        f"{label}：自 {unknown[0]} 起有 {len(unknown)} 天的成交量缺失或为负，按 0 处理。",
    )
    return Columns(bars.days, others | {"volume": np.fmax(volume, 0.0)}), [notice]
