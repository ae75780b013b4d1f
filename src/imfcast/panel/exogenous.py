"""The user's own inputs, joined to the bars backward only."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from imfcast.data.clock import final_by_close
from imfcast.data.instrument import Instrument, adjusted
from imfcast.data.load import read_dated
from imfcast.data.settings import DataSettings
from imfcast.errors import DataError, Notice
from imfcast.settings.features import Extra

ExogenousInput: TypeAlias = pd.Series | Instrument  # a dated file's values, or another symbol's bars
_WINTER_AND_SUMMER = np.array(["2024-01-15", "2024-07-15"], "datetime64[D]")


def column_of(extra: Extra) -> str:
    return f"extra_{extra.name}"


def read_input(
    extra: Extra, settings: DataSettings, load: Callable[[str], list[Instrument]]
) -> ExogenousInput | None:
    """What an extra needs from outside the bars. `load` reads a code or a file of bars."""
    if extra.file:
        return read_dated(extra.file, extra.column, settings)
    if not extra.series:
        return None
    found = load(extra.series)
    if len(found) > 1:
        raise DataError(f"The extra {extra.name} has {len(found)} symbols in {extra.series}. Keep only one.")
    return found[0]


def with_extra(series: Instrument, extra: Extra, outside: ExogenousInput | None) -> Instrument:
    """The series with a column that holds, for each bar, the extra's latest value known that evening."""
    if isinstance(outside, Instrument):
        values, kind = adjusted(outside.bars).close, "return"
    else:
        values, kind = _own_column(series, extra) if outside is None else outside, "level"
    values, lag = _transformed(values.dropna(), extra.transform or kind), _lag(series, extra, outside)
    known = values.set_axis(values.index + pd.Timedelta(days=lag))
    joined = known.reindex(series.bars.index, method="ffill", tolerance=pd.Timedelta(days=extra.max_age))
    if joined.isna().all():
        raise DataError(
            f"The extra {extra.name} has no value for any bar of {series.symbol}. Check its dates and max_age."
        )
    stale = Notice(
        f"The extra {extra.name} has no value within {extra.max_age} days of the last bar; its mean is used.",
        f"附加输入 {extra.name} 在最后一根K线前 {extra.max_age} 天内没有数据，已用均值代替。",
    )
    notices = (*series.notices, _lag_notice(extra, lag), *([stale] if np.isnan(joined.iloc[-1]) else []))
    return replace(series, bars=series.bars.assign(**{column_of(extra): joined}), notices=notices)


def _lag(series: Instrument, extra: Extra, outside: ExogenousInput | None) -> int:
    """A day, unless the value is known by the series' close. Gold, a coin or the DAX closes after Shanghai."""
    if extra.lag is not None:
        return extra.lag
    if isinstance(outside, Instrument):
        return int(not final_by_close(outside, series, _WINTER_AND_SUMMER).all())
    return int(outside is not None)


def _lag_notice(extra: Extra, lag: int) -> Notice:
    en = f"The extra {extra.name} has a lag of {lag} day(s): a value is used from " + (
        f"{lag} day(s) after its date." if lag else "its own date's close."
    )
    zh = f"附加输入 {extra.name} 的滞后为 {lag} 天：数值自" + (
        f"其日期的 {lag} 天后起使用。" if lag else "当日收盘起使用。"
    )
    if lag and extra.lag is None:
        return Notice(
            f"{en} If it is known by that date's close, set its lag = 0.",
            f"{zh}若当日收盘时已知，请设置 lag = 0。",
        )
    return Notice(en, zh)


def _own_column(series: Instrument, extra: Extra) -> pd.Series:
    names = {str(name).casefold(): name for name in series.bars}
    if (name := names.get(str(extra.column).casefold())) is None:
        raise DataError(
            f"{series.symbol} has no numeric column {extra.column!r} for the extra {extra.name}. "
            f"Choose from {', '.join(map(str, series.bars))}."
        )
    return series.bars[name].astype(float)


def _transformed(values: pd.Series, kind: str) -> pd.Series:
    if kind == "return":
        values = np.log(values.where(values > 0))
    values = values if kind == "level" else values.diff()
    return values[np.isfinite(values)]
