"""Bringing one symbol's stored bars up to date in as few calls as will still catch a correction."""

from datetime import date

import numpy as np
import pandas as pd

from imfcast.data.actions import stated_steps
from imfcast.data.sources.source import COLUMNS, FIRST_DAY, Source, UnknownCodeError
from imfcast.data.symbols import kind_of
from imfcast.errors import Notice, ServiceError

OVERLAP = 10


def top_up(
    source: Source, symbol: str, stored: pd.DataFrame | None, last: date
) -> tuple[pd.DataFrame, list[Notice]]:
    """The whole history to `last`. An ordinary evening costs one call."""
    if stored is None:
        bars = source.bars(symbol, FIRST_DAY, last)
        if bars.empty:
            raise UnknownCodeError(
                f"{source.title} has no bars for {symbol}: the code is unknown or not yet listed. Check it."
            )
        return _with_factors(source, symbol, bars, last), []

    overlap = stored[COLUMNS].iloc[-OVERLAP:]
    recent = source.bars(symbol, overlap.index[0].date(), last)
    _require_whole(source, symbol, recent, overlap)
    again = recent.loc[: overlap.index[-1]]
    if again.index.equals(overlap.index) and np.allclose(again, overlap, rtol=1e-9, atol=0, equal_nan=True):
        bars = pd.concat([stored, recent.iloc[len(again) :]])
        if "factor" not in stored:
            return _with_factors(source, symbol, bars, last) if kind_of(symbol) == "fund" else bars, []
        carried = bars.assign(factor=bars["factor"].fillna(stored["factor"].iloc[-1]))
        # A fund's pre_close need not reflect a split, as a stock's does.
        if kind_of(symbol) == "stock" and not _factors_lag(carried.iloc[-len(recent) :]):
            return carried, []
        return _with_factors(source, symbol, bars, last), []

    # A vendor that has corrected recent bars may have corrected older ones too.
    bars = source.bars(symbol, FIRST_DAY, last)
    _require_whole(source, symbol, bars, stored)
    notice = Notice(
        f"{source.title} has corrected recent bars of {symbol}, so its whole history was fetched again.",
        f"{source.title} 更正了 {symbol} 的近期K线，已重新获取全部历史。",
    )
    return _with_factors(source, symbol, bars, last), [notice]


def _require_whole(source: Source, symbol: str, fetched: pd.DataFrame, stored: pd.DataFrame) -> None:
    """A correction may withdraw a bar or two. More than that is a reply that was cut short."""
    lost = len(stored.index.difference(fetched.index))
    if fetched.empty or lost > 2:
        raise ServiceError(
            f"{source.title} left out {lost} bars of {symbol} that it gave before. Try again later."
        )


def _steps(bars: pd.DataFrame, column: str) -> pd.Series:
    return pd.Series(stated_steps(bars["close"].to_numpy(), bars[column].to_numpy(), column), bars.index)


def _factors_lag(bars: pd.DataFrame) -> bool:
    """Whether a factor is missing, or pre_close shows a corporate action that the factors do not."""
    unreflected = (_steps(bars, "pre_close") != 1) & (_steps(bars, "factor") == 1)
    return bool(unreflected.any() or bars["factor"].isna().any())


def _with_factors(source: Source, symbol: str, bars: pd.DataFrame, last: date) -> pd.DataFrame:
    factors = source.factors(symbol, last)
    if factors is None:
        return bars
    bars = bars.assign(factor=factors)
    # A factor that has not caught up with an ex-date yields to pre_close, and is asked for again.
    recent = bars.iloc[-OVERLAP:]
    late = ((_steps(recent, "pre_close") - 1).abs() > 0) & (_steps(recent, "factor") == 1)
    return bars.assign(factor=bars["factor"].mask(bars.index >= late.idxmax())) if late.any() else bars
