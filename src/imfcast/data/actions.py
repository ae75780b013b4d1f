"""Corporate actions: the factors that take splits and dividends out of the price moves.

A *step* is a day's factor over the day before's: 1 on an ordinary day, 2 on a two-for-one split,
and NaN where the data does not say.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from imfcast.data.instrument import Instrument
from imfcast.data.limits import WIDEST, price_limit
from imfcast.data.quotes import Quotes
from imfcast.data.symbols import is_ambiguous, kind_of, readings
from imfcast.errors import DataError
from imfcast.notice import Notice

_MARGIN = 0.02  # limit prices are rounded to the cent
_UNLIMITED_FIRST_BARS = 5
_WIDEST_FUND_LIMIT = 0.2
_ROUNDING = {"factor": 0.0, "adj_close": 1e-5, "pre_close": 1e-4}
# The share reform of 2005-2007 left large steps that the prices did not mirror.
_AFTER_SHARE_REFORM = "2008"


@dataclass(frozen=True)
class Adjustment:
    factor: pd.Series
    bridged: pd.Series
    unchecked: bool
    notices: tuple[Notice, ...]


def stated_steps(bars: pd.DataFrame, column: str) -> pd.Series:
    """The steps according to one of the columns factor, adj_close and pre_close."""
    if column not in bars:
        return pd.Series(np.nan, index=bars.index)
    stated = bars[column].where(bars[column] > 0)
    if column == "pre_close":
        steps = bars["close"].shift() / stated
    else:
        level = (stated / bars["close"] if column == "adj_close" else stated).ffill(limit_area="inside")
        steps = level / level.shift()
    return steps.mask((steps - 1).abs() < _ROUNDING[column], 1.0)


def _gaps(bars: pd.DataFrame) -> pd.Series:
    return bars["open"] / bars["close"].shift()


def _falls_beyond(gaps: pd.Series, limit: float | NDArray[np.float64]) -> pd.Series:
    return (1 - gaps - _MARGIN > limit) & (np.arange(len(gaps)) >= _UNLIMITED_FIRST_BARS)


def _already_applied(bars: pd.DataFrame, steps: pd.Series) -> bool:
    """Whether factors come with prices that already include them, as some exports have it."""
    steps = steps[(steps - 1).abs() > 1e-3].loc[_AFTER_SHARE_REFORM:]
    if steps.empty:
        return False
    gaps = _gaps(bars)[steps.index]
    telling = steps.max() > 1.15 or (stated_steps(bars, "pre_close")[steps.index] == 1).all()
    return bool(telling and np.log(gaps).abs().sum() < 0.5 * np.log(gaps * steps).abs().sum())


def _steps(bars: pd.DataFrame, quotes: Quotes) -> tuple[pd.Series, list[Notice]]:
    label = quotes.label
    if quotes.factors is not None:
        days = quotes.factors.index.union(bars.index)
        bars = bars.assign(factor=quotes.factors.reindex(days).ffill(limit_area="inside"))
    steps = stated_steps(bars, "factor")
    if kind_of(quotes.symbol) == "index" or (quotes.adjusted and steps.isna().all()):
        return pd.Series(1.0, index=bars.index), []
    if _already_applied(bars, steps):
        return pd.Series(1.0, index=bars.index), [
            Notice(
                f"{label}: the prices do not move when the factors do, so they count as adjusted already.",
                f"{label}：复权因子变动时价格并未除权，故视为已复权，未再使用因子。",
            )
        ]
    steps = steps.fillna(stated_steps(bars, "adj_close")).fillna(stated_steps(bars, "pre_close"))
    missing = steps.index[1:][steps.isna().to_numpy()[1:]]
    if missing.empty or (len(missing) == len(bars) - 1 and quotes.factors is None):
        return steps, []
    first, last = f"{missing[0]:%Y-%m-%d}", f"{missing[-1]:%Y-%m-%d}"
    return steps, [
        Notice(
            f"{label}: the adjustment factors do not cover {len(missing)} bar(s) from {first} to {last}. "
            "Dividends there count as price moves until the factors are brought up to date.",
            f"{label}：{first} 至 {last} 有 {len(missing)} 根K线缺少复权因子，其间的分红会被当作涨跌，"
            "请更新复权因子。",
        )
    ]


def _bridge_notices(label: str, bars: pd.DataFrame, bridged: pd.Series) -> list[Notice]:
    if not bridged.any():
        return []
    falls = [f"{day:%Y-%m-%d} ({gap - 1:.0%})" for day, gap in _gaps(bars)[bridged].dropna().items()]
    listed = ", ".join(falls if len(falls) <= 6 else ["…", *falls[-6:]])
    return [
        Notice(
            f"{label} opened below its price limit on {listed}: taken as a split or other corporate action, "
            "bridged, and left out of training and scoring.",
            f"{label} 在 {listed} 的开盘跌幅超过跌停限制，视为除权并已衔接，当日不参与训练和评分。",
        )
    ]


def adjust(bars: pd.DataFrame, quotes: Quotes) -> Adjustment:
    """The data's own factors where it has them; elsewhere a fall that no limit allows is bridged."""
    known = bars["bridged"] > 0 if "bridged" in bars else pd.Series(False, index=bars.index)
    if "bridged" in bars and "factor" in bars and (bars["factor"] > 0).all():
        # Bars that have been through here before keep their factors to the last bit.
        factor = bars["factor"] / bars["factor"].iloc[0]
        unstated = (factor.diff() == 0) & (not quotes.adjusted)
        notices: list[Notice] = []
    else:
        steps, notices = _steps(bars, quotes)
        factor, unstated = steps.fillna(1.0).cumprod(), steps.isna()
    limit = price_limit(quotes.symbol, bars.index.to_numpy("datetime64[D]"))
    if kind_of(quotes.symbol) == "fund":
        limit[:] = _WIDEST_FUND_LIMIT
    gaps = _gaps(bars)
    found = unstated & _falls_beyond(gaps, limit)
    return Adjustment(
        factor=factor / gaps.where(found, 1.0).cumprod(),
        bridged=known | found,
        unchecked=not quotes.identified and bool(unstated.iloc[1:].any()),
        notices=(*notices, *_bridge_notices(quotes.label, bars, known | found)),
    )


def require_adjusted(series: Instrument, since: date) -> None:
    """Refuse a series of unknown symbol whose bars from `since` on seem to hold a split."""
    if not series.unchecked:
        return
    bars, symbol = series.bars, series.symbol
    gaps = _gaps(bars) * bars["factor"] / bars["factor"].shift()
    if is_ambiguous(symbol):
        index, stock = readings(symbol)
        split = _falls_beyond(gaps, price_limit(stock, bars.index.to_numpy("datetime64[D]")))
        remedy = f"Say whether it is the stock (--symbol {stock}) or the index (--symbol {index})"
    else:
        split, remedy = _falls_beyond(gaps, WIDEST), "Give its symbol (--symbol 600519.SH)"
    falls = gaps[split].loc[pd.Timestamp(since) :]
    if not falls.empty:
        raise DataError(
            f"{symbol} falls {1 - falls.iloc[-1]:.0%} overnight on {falls.index[-1]:%Y-%m-%d}, which looks "
            f"like a split. {remedy}, or use adjusted data."
        )
