"""Corporate actions as the data states them, in a factor, an adjusted close or the ex-rights close.

A *step* is a day's factor over the day before's: 1 on an ordinary day, 2 on a two-for-one split,
and NaN where the data does not say. No step depends on a later bar, the first few bars aside.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from imfcast.arrays import Floats, Mask, day_before
from imfcast.data.checks import MARGIN, UNLIMITED_FIRST_BARS
from imfcast.data.instrument import Instrument
from imfcast.data.limits import WIDEST, price_limit, ticks_per_unit
from imfcast.data.symbols import is_ambiguous, kind_of, readings
from imfcast.errors import DataError

COLUMNS = ("factor", "adj_close", "pre_close")  # best first
_ROUNDING = {"factor": 0.0, "adj_close": 1e-5, "pre_close": 1e-4}
FIRST_BARS = 20  # judged together: no forecast is made from so few
_USUAL_GAP = 0.007  # between a close and the next open


@dataclass(frozen=True)
class Evidence:
    steps: list[Floats]  # by each column that the data has, best first
    ignored: dict[str, Mask]  # by column, the days on which its daily claims were not believed
    included: Mask  # the days whose factor step the prices seem to include already


def stated_steps(close: Floats, stated: Floats, column: str) -> Floats:
    """The steps according to the values of one of `COLUMNS`."""
    stated = np.where(stated > 0, stated, np.nan)
    if column == "pre_close":
        steps = day_before(close) / stated
    else:
        level = stated / close if column == "adj_close" else stated
        if np.isnan(level).any():
            level = pd.Series(level).ffill(limit_area="inside").to_numpy()
        steps = level / day_before(level)
    return np.where(np.abs(steps - 1) < _ROUNDING[column], 1.0, np.where(steps > 0, steps, np.nan))


def _claimed_daily(steps: Floats, stated: Floats, column: str) -> Mask:
    """The actions claimed on the heels of others, as by a column that is adjusted unlike the prices."""
    # A factor or an adjusted close is rounded, which makes small steps that cancel out.
    noise = {"factor": 0.003, "adj_close": 0.003 + 0.01 / np.fmax(stated, 0.01), "pre_close": 0.0}[column]
    claims: Mask = np.abs(steps - 1) > noise
    if claims.sum() < 3:
        return np.zeros_like(claims)

    def in_the_last(days: int) -> Floats:
        return np.convolve(claims, np.ones(days))[: len(claims)]

    run = 2 if column == "pre_close" else 3  # a level that is wrong for a day makes two steps
    daily: Mask = claims & ((in_the_last(run) == run) | (in_the_last(6) >= 4))
    daily[:FIRST_BARS] |= claims[:FIRST_BARS] & (claims[:FIRST_BARS].sum() > FIRST_BARS / 2)
    return daily


def _included(steps: Floats, gaps: Floats, by_pre_close: Floats | None) -> Mask:
    """The steps that the open does not mirror, once those so far, or pre_close, say that it never does."""
    included = np.zeros(len(steps), bool)
    at = np.flatnonzero(steps > 1.001)
    gap = np.log(np.abs(gaps[at]))
    # The log odds that the gap was ordinary without the step, for gaps with Cauchy's fat tails.
    odds = np.log1p(((gap + np.log(steps[at])) / _USUAL_GAP) ** 2) - np.log1p((gap / _USUAL_GAP) ** 2)
    odds = np.clip(odds, -3, 3)
    denied = False if by_pre_close is None else by_pre_close[at] == 1
    included[at] = (odds > -1) & (np.cumsum(odds) > 5) | (odds > 0) & denied
    return included


def evidence(columns: Mapping[str, Floats], *, quoted: bool = False) -> Evidence:
    """What these columns say of corporate actions. `quoted`: the prices are known not to include them."""
    close = columns["close"]
    steps = {name: stated_steps(close, columns[name], name) for name in COLUMNS if name in columns}
    ignored = {name: _claimed_daily(steps[name], columns[name], name) for name in steps}
    believed = {name: np.where(ignored[name], np.nan, steps[name]) for name in steps}
    included = np.zeros(len(close), bool)
    if "factor" not in believed or quoted:
        return Evidence([*believed.values()], ignored, included)
    opens = columns.get("open", close)
    gaps = np.where(opens > 0, opens, close) / day_before(close)
    included = _included(believed["factor"], gaps, believed.get("pre_close"))
    return Evidence([np.where(included, 1.0, np.nan), *believed.values()], ignored, included)


def _on_ticks(prices: Floats, ticks: int) -> bool:
    return bool(np.mean(np.abs(prices * ticks - np.round(prices * ticks)) < 0.26) > 0.97)


def includes_factor(symbol: str, prices: Floats, factor: Floats) -> bool:
    """Whether the prices are the quoted ones times `factor`, as Qlib's are. The first bars tell."""
    prices, factor = prices[:FIRST_BARS], factor[:FIRST_BARS]
    if not (factor > 0).all() or (factor == 1).all():
        return False
    ticks, given = ticks_per_unit(symbol), np.isfinite(prices)
    between_ticks = not _on_ticks(prices[given], ticks)
    undone = (prices / factor[:, None])[given]
    if len(np.unique(np.round(undone * ticks))) >= 12 and _on_ticks(undone, ticks):
        # Adjusted prices that were rounded again are on ticks too, but quoted ones do not divide so evenly.
        return between_ticks or bool(factor[0] > 1.9 and kind_of(symbol) == "stock")
    # Qlib starts each stock at 1, so its factor is small, and as a quotient it wavers in the last digits.
    change = np.abs(np.diff(factor) / factor[1:])
    wavers = np.sum((change > 0) & (change < 1e-5)) > 3
    return between_ticks and bool(prices[0, -1] == 1 or factor[0] < 0.2 or wavers)


def require_adjusted(series: Instrument, since: date) -> None:
    """Refuse a series of unknown symbol whose bars from `since` on seem to hold a split."""
    if not series.unchecked:
        return
    bars, symbol = series.bars, series.symbol
    gaps = bars["open"] * bars["factor"] / (bars["close"] * bars["factor"]).shift()
    if is_ambiguous(symbol):
        index, stock = readings(symbol)
        limit = price_limit(stock, bars.index.to_numpy("datetime64[D]"))
        remedy = f"Say whether it is the stock (--symbol {stock}) or the index (--symbol {index})"
    else:
        limit, remedy = np.array(WIDEST), "Give its symbol (--symbol 600519.SH)"
    split = (1 - gaps - MARGIN > limit) & (np.arange(len(gaps)) >= UNLIMITED_FIRST_BARS)
    falls = gaps[split].loc[pd.Timestamp(since) :]
    if not falls.empty:
        raise DataError(
            f"{symbol} falls {1 - falls.iloc[-1]:.0%} overnight on {falls.index[-1]:%Y-%m-%d}, which looks "
            f"like a split. {remedy}, or use adjusted data."
        )
