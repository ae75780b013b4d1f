"""Joint paths of open, high, low and close, by filtered historical simulation (Barone-Adesi and others, 1999).

Each past day gives one path: what every symbol did from that day on, in units of its volatility then. So the paths
keep the symbols' dependence. They are then stretched to have the forecast's own quantiles at every step.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from imfcast.arrays import Days, Floats
from imfcast.data.instrument import PRICES, Instrument
from imfcast.data.limits import limit_prices
from imfcast.distribution.quantiles import LEVELS, MEDIAN
from imfcast.distribution.table import QUANTILE_COLUMNS
from imfcast.errors import DataError
from imfcast.panel.inputs import aligned
from imfcast.panel.outcomes import Outcomes
from imfcast.panel.risk import Risk
from imfcast.settings.recipe import MIN_LEAD, Recipe

PAST_DAYS = 1250
_LIKE_DAYS = 10
_OPEN, _HIGH, _LOW, _CLOSE = range(4)


@dataclass(frozen=True)
class Paths:
    """One symbol's. Those of different symbols belong together by their position."""

    reference: float
    prices: Floats  # (path, step, open high low close), as quoted on the origin day

    @property
    def closes(self) -> Floats:
        return self.prices[..., _CLOSE]

    def chance_of_touching(self, price: float) -> Floats:
        """(step,): of trading at the price by that day, or of passing it in a gap."""
        if price >= self.reference:
            touched = self.prices[..., _HIGH] >= price * (1 - 1e-9)
        else:
            touched = self.prices[..., _LOW] <= price * (1 + 1e-9)
        return np.asarray(np.logical_or.accumulate(touched, axis=1).mean(axis=0))

    def levels(self, chance: float) -> tuple[Floats, Floats]:
        """(step,) each: the prices below and above that have this chance of being touched by that day."""
        lowest = np.minimum.accumulate(self.prices[..., _LOW], axis=1)
        highest = np.maximum.accumulate(self.prices[..., _HIGH], axis=1)
        return np.quantile(lowest, chance, axis=0), np.quantile(highest, 1 - chance, axis=0)


class PathSampler:
    """For any evening from `first` on."""

    def __init__(self, pool: Sequence[Instrument], horizon: int, first: date, seed: int) -> None:
        starts = [max(len(series.until(first).bars) - PAST_DAYS - horizon, MIN_LEAD) for series in pool]
        panel = aligned(pool, starts, Recipe(model="naive", horizon=horizon))
        self._panel = panel.with_inputs({"volatility": panel.by_row(Risk(panel).volatility)})
        self._horizon, self._seed = horizon, seed

    def sample(self, day: date, forecasts: Mapping[str, pd.DataFrame]) -> dict[str, Paths]:
        """`forecasts` are by symbol, its rows of the forecast table from its last bar up to `day`."""
        moves, rng = self._past(day), np.random.default_rng([self._seed, day.toordinal()])
        known = np.asarray(np.isfinite(moves).all(axis=(2, 3)))
        market = np.ma.array(moves[:, :, -1, _CLOSE], mask=~known).mean(axis=1).filled(0)
        paths = {}
        for symbol, table in forecasts.items():
            column = self._panel.symbols.index(symbol)
            own, absent = np.flatnonzero(known[:, column]), np.flatnonzero(~known[:, column])
            if len(own) < 2 * _LIKE_DAYS:
                raise DataError(
                    f"{symbol} has too few bars in the {PAST_DAYS} days up to {day} to draw paths from."
                )
            # Where it was not listed or not trading, it does what it did on a day when the others moved alike.
            own = own[np.argsort(market[own])]
            places = np.searchsorted(market[own], market[absent]) - rng.integers(_LIKE_DAYS, size=len(absent))
            days = np.arange(len(moves))
            days[absent] = own[(places + _LIKE_DAYS // 2 - 1).clip(0, len(own) - 1)]
            paths[symbol] = _stretched(symbol, moves[days, column], table)
        return paths

    def _past(self, day: date) -> Floats:
        """(past day, symbol, step, price): log returns over the volatility; NaN where not known on `day`."""
        panel = self._panel.known_on(day)
        days = np.unique(panel.day)[: -self._horizon][-PAST_DAYS:]
        rows = panel.between(panel.dates[days[0]].item(), panel.dates[days[-1]].item())
        outcomes = Outcomes(panel, rows)
        moves = np.full((len(days), len(panel.symbols), self._horizon, len(PRICES)), np.nan)
        found = np.stack([outcomes.moves(price) for price in PRICES], axis=-1)
        moves[np.searchsorted(days, panel.day[rows]), panel.column[rows]] = (
            found / panel.inputs["volatility"][rows, None, None]
        )
        return moves


def _stretched(symbol: str, moves: Floats, table: pd.DataFrame) -> Paths:
    """From one symbol's past moves, (path, step, price), and its forecast."""
    reference, targets = float(table["reference"].iloc[0]), table["target"].to_numpy()
    published = np.log(table[QUANTILE_COLUMNS].to_numpy(float) / reference)
    bands = {PRICES.index(target): published[targets == target] for target in dict.fromkeys(targets)}
    closes = _with_quantiles(moves[..., _CLOSE], bands[_CLOSE])
    # Each day's gap and shadows keep their size beside the closes' spread.
    scale = np.ptp(bands[_CLOSE][:, [1, -2]], axis=1) / _width(moves[..., _CLOSE])
    gaps = moves[..., _OPEN] - _day_before(moves[..., _CLOSE])
    opens = _day_before(closes) + scale * gaps
    body = moves[..., [_OPEN, _CLOSE]]
    highs = np.maximum(opens, closes) + scale * (moves[..., _HIGH] - body.max(axis=-1))
    lows = np.minimum(opens, closes) + scale * (moves[..., _LOW] - body.min(axis=-1))
    paths = np.stack([opens, highs, lows, closes], axis=-1)
    for price in bands.keys() - {_CLOSE}:
        paths[..., price] = _with_quantiles(paths[..., price], bands[price])
    paths[..., _HIGH], paths[..., _LOW] = paths.max(axis=-1), paths.min(axis=-1)
    sessions = table["date"].to_numpy("datetime64[D]")[targets == "close"]
    return Paths(reference, _within_limits(symbol, reference, reference * np.exp(paths), sessions))


def _day_before(closes: Floats) -> Floats:
    return np.pad(closes[:, :-1], [(0, 0), (1, 0)])


def _width(values: Floats) -> Floats:
    return np.asarray(np.maximum(np.ptp(np.quantile(values, LEVELS[[1, -2]], axis=0), axis=0), 1e-9))


def _with_quantiles(values: Floats, wanted: Floats) -> Floats:
    """(path, step), moved in order until each step has the `wanted` bounds. The tails keep their shape.

    The forecast's centre is no median, and so is left out.
    """
    bounds = np.delete(np.quantile(values, LEVELS, axis=0), MEDIAN, axis=0).T
    steps = []
    for own, old, new in zip(values.T, bounds, np.delete(wanted, MEDIAN, axis=1), strict=True):
        tails = own - own.clip(old[0], old[-1])
        steps.append(np.interp(own, old, new) + tails * np.ptp(new) / max(np.ptp(old), 1e-9))
    return np.column_stack(steps)


def _within_limits(symbol: str, reference: float, prices: Floats, sessions: Days) -> Floats:
    before = np.full(len(prices), reference)
    for step, session in enumerate(sessions):
        limits = limit_prices(symbol, before, np.full((len(before), 1), session))
        prices[:, step] = np.fmin(np.fmax(prices[:, step], limits[..., 0]), limits[..., 1])
        before = prices[:, step, _CLOSE]
    return prices
