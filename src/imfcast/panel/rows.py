"""Causal rows: for each origin, the inputs known that evening, and the targets with the dates they arrive."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from imfcast.arrays import Days, Floats, Ints, Mask
from imfcast.data.instrument import Instrument, adjusted
from imfcast.data.limits import price_limit
from imfcast.data.symbols import kind_of
from imfcast.panel import risk
from imfcast.settings.recipe import Recipe


@dataclass(frozen=True)
class Outcomes:
    """What happened, by origin and step. NaN: not known yet, suspended, or across a bridged corporate action."""

    prices: dict[str, Floats]  # by target, as quoted on the origin day
    moves: dict[str, Floats]  # by target, the log return from the origin's close
    offsets: dict[str, Floats]  # by target, the log return from the close of the day before it
    ranges: Floats  # the mean daily range from the origin to that step
    changes: Floats  # (origin, step, part); the parts add up to the close's move


@dataclass(frozen=True)
class Rows:
    """One symbol's rows. The first axis of every array is the origin, a row for each bar."""

    symbol: str
    origins: Days
    reference: Floats  # the close as quoted
    dates: Days  # (origin, step)
    estimated: Mask  # (origin, step)
    limits: Floats  # (origin, step, 2): the lowest and highest price allowed, or NaN
    returns: Floats
    unit: Floats  # the typical daily range
    range_means: Floats  # (origin, span)
    risk: Floats  # (origin, input)
    breaks: Floats  # (origin, step, 2)
    locked: Floats
    features: Floats  # (origin, column): the indicators, then the extras; NaN where missing
    columns: tuple[str, ...]
    tails: Floats  # (origin, part, day): each part as decomposed on that origin; NaN where it was not
    outcomes: Outcomes

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, index: slice) -> "Rows":
        return _each_array(self, lambda array: array[index])  # type: ignore[no-any-return]

    def position(self, day: date) -> int:
        """The number of origins up to and including `day`."""
        return int(np.searchsorted(self.origins, np.datetime64(day), side="right"))

    def known_on(self, day: date) -> "Rows":
        """The rows as they stood on the evening of `day`."""
        rows = self[: self.position(day)]
        later = rows.dates > np.datetime64(day)

        def hidden(array: Floats) -> Floats:
            array = array.copy()
            array[later] = np.nan
            return array

        return replace(rows, outcomes=_each_array(rows.outcomes, hidden))


def _each_array(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, np.ndarray):
        return change(value)
    if isinstance(value, dict):
        return {key: _each_array(item, change) for key, item in value.items()}
    if isinstance(value, Rows | Outcomes):
        return replace(value, **{f.name: _each_array(getattr(value, f.name), change) for f in fields(value)})
    return value


def assemble_rows(
    series: Instrument,
    recipe: Recipe,
    start: int,
    features: pd.DataFrame | None = None,
    tails: Floats | None = None,
    market: pd.DataFrame | None = None,
) -> Rows:
    """The rows from bar `start` on. `tails` belong to the last bars; a baseline needs neither them nor features.

    `market` is the mean of a pool's risk inputs, by date.
    """
    prices = adjusted(series.bars)
    bars = series.bars.iloc[start:]
    origins = bars.index.to_numpy("datetime64[D]")
    dates, estimated = series.calendar.next_sessions(origins, recipe.horizon)
    inputs = risk.risk_inputs(prices).iloc[start:]
    if recipe.pooled:
        peers = risk.market_inputs(inputs) if market is None else market.loc[bars.index]
        inputs = pd.concat([inputs, peers], axis=1)
    features = pd.DataFrame(index=prices.index) if features is None else features
    tails = np.empty((0, 0, 1)) if tails is None else tails
    tails = np.concatenate([np.full((len(bars) - len(tails), *tails.shape[1:]), np.nan), tails])
    reference = bars["close"].to_numpy()
    return Rows(
        symbol=series.symbol,
        origins=origins,
        reference=reference,
        dates=dates,
        estimated=estimated,
        limits=_limits(series.symbol, reference, dates),
        returns=risk.log_returns(prices).to_numpy()[start:],
        unit=risk.typical_range(prices).to_numpy()[start:],
        range_means=risk.range_means(prices)[start:],
        risk=np.ascontiguousarray(inputs),
        breaks=risk.coming_breaks(origins, dates),
        locked=risk.locked_moves(prices)[start:],
        features=np.ascontiguousarray(features.iloc[start:], dtype=float),
        columns=tuple(features.columns),
        tails=tails,
        outcomes=_outcomes(bars, origins, dates, recipe, risk.daily_range(prices).to_numpy()[start:], tails),
    )


def _outcomes(
    bars: pd.DataFrame, origins: Days, dates: Days, recipe: Recipe, ranges: Floats, tails: Floats
) -> Outcomes:
    own = np.arange(len(bars))[:, None]
    later: Ints = np.minimum(np.searchsorted(origins, dates), len(bars) - 1)  # the bar of each date
    bridged = bars["bridged"].to_numpy().cumsum()
    known = np.where((origins[later] == dates) & (bridged[later] == bridged[own]), 1.0, np.nan)
    factor, close = bars["factor"].to_numpy(), bars["close"].to_numpy()
    prices, moves, offsets = (dict[str, Floats]() for _ in range(3))
    for target in dict.fromkeys(("close", *recipe.target)):
        quoted = bars[target].to_numpy()[later] * known
        prices[target] = quoted * (factor[later] / factor[own])
        moves[target] = np.log(prices[target] / close[own])
        offsets[target] = np.log(quoted / close[later - 1] * (factor[later] / factor[later - 1]))
    # Both ends are read from the later decomposition: the end points of two different ones do not connect.
    back = np.minimum(later - own, tails.shape[2] - 1)
    changes = tails[later, :, -1] - tails[later, :, -1 - back]
    mean_ranges = ranges[later].cumsum(axis=1) / np.arange(1, dates.shape[1] + 1)
    return Outcomes(prices, moves, offsets, mean_ranges * known, changes * known[..., None])


def _limits(symbol: str, reference: Floats, dates: Days) -> Floats:
    """Limit prices, rounded day by day to the tick as the exchange rounds them."""
    ticks = 1000 if kind_of(symbol) == "fund" else 100
    sides = np.array([-1.0, 1.0])
    # A close between ticks was adjusted, so the true rounding is unknown, and at most half a tick outward.
    quoted = np.isclose(reference * ticks, np.round(reference * ticks), rtol=0, atol=1e-6)[:, None]
    price, steps = np.column_stack([reference, reference]), []
    for limit in price_limit(symbol, dates).T:
        exact = price * (1 + sides * limit[:, None])
        price = np.where(quoted, np.floor(exact * ticks + 0.5 + 1e-7) / ticks, exact + sides * 0.5 / ticks)
        steps.append(price)
    return np.stack(steps, axis=1)
