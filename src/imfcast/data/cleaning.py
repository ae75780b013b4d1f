"""From rows as given to one sound bar for each day on which there was trading."""

import numpy as np
import pandas as pd

from imfcast.data.quotes import PRICES
from imfcast.errors import DataError
from imfcast.notice import Notice

# Just over the 20% limit of ChiNext and STAR: a larger move is an artefact of the subtraction.
_LARGEST_TRUE_MOVE = 0.21
_PERIODS = ((300, "yearly"), (80, "quarterly"), (25, "monthly"), (5, "weekly"))


def with_a_close(rows: pd.DataFrame, label: str) -> tuple[pd.DataFrame, list[Notice]]:
    """An empty row is a day without trading. One that has an open but no close is a loss worth a word."""
    closed = rows["close"].notna() & (rows["close"] != 0)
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


def one_row_a_day(rows: pd.DataFrame, label: str) -> pd.DataFrame:
    """Ascending rows indexed by day. Repeats are dropped; rows of one day that disagree are refused."""
    rows = rows.sort_index(kind="stable")
    days = rows.index.normalize()
    if rows.index.nunique() > 1.5 * days.nunique():
        raise DataError(f"{label} holds intraday data, several times a day. Export daily bars (日线).")
    rows = rows.set_axis(pd.DatetimeIndex(days.to_numpy("datetime64[us]"), name="date"))
    if rows.index.is_unique:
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


def require_daily(days: pd.DatetimeIndex, label: str) -> None:
    if len(days) < 4:
        return
    usual_gap = np.median(np.diff(days.to_numpy("datetime64[D]")).astype(int))
    for gap, period in _PERIODS:
        if usual_gap >= gap:
            raise DataError(
                f"{label} holds {period} bars, and forecasts need daily ones. Export daily bars (日线)."
            )
    weekdays = np.bincount(days.day_of_week, minlength=7)
    if weekdays[6] > max(3, 4 * weekdays[4]):
        raise DataError(
            f"{label} has bars on Sundays and none on Fridays, so its times are in another time zone. "
            "Convert them to the exchange's own dates."
        )


def traded(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the rows by which vendors mark a suspension or fill a holiday."""
    if "status" in rows:
        rows = rows[rows["status"] != 0]
    if "bridged" in rows:
        return rows  # cleaned before, and a volume of 0 now stands for a missing one
    prices = rows[[column for column in PRICES if column in rows]].replace(0, np.nan)
    flat = prices.max(axis=1) == prices.min(axis=1)
    volume = rows["volume"] if "volume" in rows else pd.Series(np.nan, index=rows.index)
    # Some indices never report a volume or a range, so only their disappearance means anything.
    no_volume = (volume == 0) & (volume > 0).cummax()
    no_range = flat & ~(volume > 0) & (~flat).cummax()
    return rows[~((no_volume | no_range) & (rows["close"].diff() == 0))]


def after_negative_prices(rows: pd.DataFrame, label: str) -> tuple[pd.DataFrame, list[Notice]]:
    """The usable end of prices that were forward-adjusted by subtracting dividends."""
    negative = (rows[[column for column in PRICES if column in rows]] < 0).any(axis=1)
    if not negative.any():
        return rows, []
    distorted = negative | (rows["close"].pct_change().abs() > _LARGEST_TRUE_MOVE)
    kept = rows.iloc[np.flatnonzero(distorted)[-1] + 1 :]
    if kept.empty:
        raise DataError(
            f"{label} has negative prices, from forward adjustment by subtraction, and no usable bars "
            "after them. Export it unadjusted (不复权) or backward-adjusted (后复权)."
        )
    since, dropped = f"{kept.index[0]:%Y-%m-%d}", len(rows) - len(kept)
    return kept, [
        Notice(
            f"{label} has negative prices: it was forward-adjusted by subtraction, which inflates early "
            f"moves. Its {dropped} bars before {since} are left out; a backward-adjusted export is better.",
            f"{label} 含负价格（减法前复权会放大早期涨跌幅），已舍弃 {since} 之前的 {dropped} 根K线；"
            "建议改用后复权数据。",
        )
    ]


def whole_bars(rows: pd.DataFrame, label: str) -> tuple[pd.DataFrame, list[Notice]]:
    """With all four prices on every bar, and the high and the low enclosing the others."""
    quoted = rows.reindex(columns=list(PRICES)).replace(0, np.nan)
    notices = []
    if absent := ", ".join(column for column in PRICES if quoted[column].isna().all()):
        notices.append(
            Notice(f"{label} has no {absent}: the close stands in.", f"{label} 缺少 {absent}，以收盘价代替。")
        )
    patchy = quoted.dropna(axis=1, how="all").isna().any(axis=1)
    if count := int(patchy.sum()):
        first = f"{patchy.idxmax():%Y-%m-%d}"
        notices.append(
            Notice(
                f"{label} lacks an open, high or low on {count} day(s) from {first}: the close stands in.",
                f"{label}：自 {first} 起有 {count} 天缺少开盘价、最高价或最低价，以收盘价代替。",
            )
        )
    high, low = quoted.max(axis=1), quoted.min(axis=1)
    # Less than this is rounding.
    wrong = (high > quoted["high"] * 1.002) | (low < quoted["low"] * 0.998)
    if count := int(wrong.sum()):
        first = f"{wrong.idxmax():%Y-%m-%d}"
        if count > max(5, len(rows) / 2):
            raise DataError(
                f"{label}: the high and low do not enclose the open and close on {count} days, from {first}. "
                "Check the column names, and that all four prices are adjusted alike."
            )
        notices.append(
            Notice(
                f"{label}: the high or low was widened to enclose the other prices on {count} day(s), "
                f"from {first}.",
                f"{label}：自 {first} 起有 {count} 天的最高价或最低价与其他价格矛盾，已修正。",
            )
        )
    return rows.assign(open=quoted["open"].fillna(rows["close"]), high=high, low=low), notices


def with_usable_volume(rows: pd.DataFrame, label: str) -> tuple[pd.DataFrame, list[Notice]]:
    if "volume" in rows and (rows["volume"] > 0).any():
        # Negative volumes are overflows at the vendor's end, on days whose prices are right.
        unknown = ~(rows["volume"] >= 0)
        count, first = int(unknown.sum()), f"{unknown.idxmax():%Y-%m-%d}"
        notice = Notice(
            f"{label}: the volume is missing or negative on {count} day(s) from {first}, and is taken as 0.",
            f"{label}：自 {first} 起有 {count} 天的成交量缺失或为负，按 0 处理。",
        )
        return rows.assign(volume=rows["volume"].mask(unknown, 0.0)), [notice] if count else []
    return rows.drop(columns="volume", errors="ignore"), [
        Notice(
            f"{label} has no volume, so the features that need it are left out.",
            f"{label} 没有成交量，相关特征未使用。",
        )
    ]
