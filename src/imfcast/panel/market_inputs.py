"""The inputs for comparing stocks: each one's own bars, its peers' and the market's, as known on each evening.

Windows count a stock's own bars, so they skip its suspensions, and are as long as its history allows.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy  # which loads each of its parts on first use

from imfcast.arrays import Floats, Floats32, Ints, Mask
from imfcast.data.instrument import PRICES
from imfcast.panel.market import at_limit, carried, shifted
from imfcast.panel.panel import Panel

YEAR = 240  # bars: the longest window
PEERS = 15
SEQUENCE = ("return", "excess", "gap", "from_high", "from_low", "volume")  # a day of the raw bars
_OF_PEERS = ("excess", "excess_5", "excess_20", "gap", "position", "volume_20")
_ACROSS = (
    *(f"peers_{name}" for name in _OF_PEERS), *(f"{name}_over_peers" for name in _OF_PEERS[:3]), "peers_correlation",
    "market", "market_5", "market_20", "dispersion",
)  # fmt: skip
_WILD = 0.2  # a larger log return says nothing about the market, or about who moves with whom
_VOLUME_AS_RETURN = 0.03  # brings a change in log volume to the size of a return


def _mean(values: Floats, window: int) -> Floats:
    totals = np.cumsum(values)
    means = np.empty_like(totals)
    means[:window] = totals[:window] / np.arange(1, min(window, len(totals)) + 1)
    means[window:] = (totals[window:] - totals[:-window]) / window
    return means


def _highest(values: Floats, window: int) -> Floats:
    return np.asarray(
        scipy.ndimage.maximum_filter1d(values, window, origin=(window - 1) // 2, mode="nearest")
    )


def _lag(values: Floats, bars: int = 1) -> Floats:
    return np.concatenate([np.full(bars, values[0]), values])[: len(values)]


class _Moments:
    """The rolling mean and standard deviation of a series, each computed once."""

    def __init__(self, values: Floats, window: int) -> None:
        self.values, self.window, self.mean = values, window, _mean(values, window)
        self.deviation = np.sqrt(np.maximum(self.covariance(self), 0))

    def covariance(self, other: "_Moments") -> Floats:
        return _mean(self.values * other.values, self.window) - self.mean * other.mean

    def correlation(self, other: "_Moments") -> Floats:
        return np.asarray(self.covariance(other) / (self.deviation * other.deviation + 1e-6))


class _Stock:
    """One symbol's bars without gaps: adjusted log prices, and the volume in shares of its first bar."""

    def __init__(self, panel: Panel, column: int, market: Floats, limits: tuple[Floats, Floats]) -> None:
        self.days = np.flatnonzero(panel.traded[:, column])
        own = {name: panel.bars[name][self.days, column] for name in (*PRICES, "volume", "factor")}
        self.open, self.high, self.low, self.close = (np.log(own[name] * own["factor"]) for name in PRICES)
        self.quoted, self.shares = own["close"], np.nan_to_num(own["volume"]) / own["factor"] + 1
        self.volume, self.market = np.log(self.shares), market[self.days]
        self.closed_at_limit, self.high_at_limit = (limit[self.days, column] for limit in limits)
        self.change, self.gap = self.close - _lag(self.close), self.open - _lag(self.close)
        self.excess, self.range = self.change - self.market, self.high - self.low

    def inputs(self) -> dict[str, Floats]:
        return dict([*self._candles(), *self._trends(), *self._moments(), *self._size_and_limits()])

    def sequence(self) -> Floats:
        volume = _VOLUME_AS_RETURN * (self.volume - _mean(self.volume, 60))
        spans = [self.high - self.close, self.close - self.low]
        return np.column_stack([self.change, self.excess, self.gap, *spans, volume])

    def _candles(self) -> Iterator[tuple[str, Floats]]:
        day = {
            "return": self.change,
            "excess": self.excess,
            "gap": self.gap,
            "body": self.close - self.open,
            "range": self.range,
            "upper_shadow": self.high - np.maximum(self.open, self.close),
            "lower_shadow": np.minimum(self.open, self.close) - self.low,
            "position": (2 * self.close - self.high - self.low) / (self.range + 1e-4),
        }
        for name, values in day.items():
            yield name, values
            yield from ((f"{name}_{window}", _mean(values, window)) for window in (5, 20, 60))
        yield from ((f"{name}_lag1", _lag(day[name])) for name in ("gap", "position", "range"))
        yield from ((f"excess_lag{bars}", _lag(self.excess, bars)) for bars in (1, 2, 3))
        yield "from_high", self.close - self.high
        yield "from_low", self.close - self.low
        yield "range_ratio", self.range / (_mean(self.range, 20) + 1e-3)

    def _trends(self) -> Iterator[tuple[str, Floats]]:
        close, turnover = self.close, (self.high + self.low + self.close) / 3 * self.shares
        for window in (5, 10, 20, 60):
            high, low = _highest(self.high, window), -_highest(-self.low, window)
            yield f"from_average_{window}", close - _mean(close, window)
            yield f"from_high_{window}", close - high
            yield f"from_low_{window}", close - low
            yield f"stochastic_{window}", (2 * close - high - low) / (high - low + 1e-4)
            yield f"from_vwap_{window}", close - _mean(turnover, window) / _mean(self.shares, window)
        yield "excess_120", _mean(self.excess, 120)
        yield f"excess_{YEAR}", _mean(self.excess, YEAR)
        yield f"gap_{YEAR}", _mean(self.gap, YEAR)
        yield f"from_high_{YEAR}", close - _highest(self.high, YEAR)

    def _moments(self) -> Iterator[tuple[str, Floats]]:
        for window in (5, 20, 60):
            change, volume = _Moments(self.change, window), _Moments(self.volume, window)
            yield f"volatility_{window}", change.deviation
            yield f"best_{window}", _highest(self.change, window)
            yield f"worst_{window}", -_highest(-self.change, window)
            yield f"volume_{window}", self.volume - volume.mean
            yield f"volume_deviation_{window}", volume.deviation
            yield f"volume_with_price_{window}", volume.correlation(_Moments(self.close, window))
            yield f"volume_with_return_{window}", volume.correlation(change)
            yield f"volume_with_range_{window}", volume.correlation(_Moments(self.range, window))
            if window > 5:
                yield from self._long_moments(change)
        for bars, window in ((1, 60), (2, YEAR)):
            earlier = _Moments(_lag(self.excess, bars), window)
            yield f"autocorrelation{bars}_{window}", _Moments(self.excess, window).correlation(earlier)

    def _long_moments(self, change: _Moments) -> Iterator[tuple[str, Floats]]:
        window, mean, deviation = change.window, change.mean, change.deviation
        market, own = _Moments(self.market, window), _Moments(self.excess, window).deviation
        third = _mean(self.change * self.change**2, window) - mean * (3 * deviation**2 + mean**2)
        yield f"skew_{window}", third / (deviation * deviation**2 + 1e-8)
        yield f"beta_{window}", change.covariance(market) / (market.deviation**2 + 1e-6)
        yield f"return_with_market_{window}", change.correlation(market)
        yield f"own_volatility_{window}", own
        yield f"excess_in_volatilities_{window}", self.excess / (own + 1e-3)
        yield f"gap_size_{window}", _mean(np.abs(self.gap), window)
        before = _Moments(_lag(self.volume), window)
        yield f"gap_with_volume_{window}", _Moments(self.gap, window).correlation(before)

    def _size_and_limits(self) -> Iterator[tuple[str, Floats]]:
        limit, pause = self.closed_at_limit, np.log(np.maximum(np.diff(self.days, prepend=self.days[0]), 1))
        yield "volume_change", self.volume - _lag(self.volume)
        yield "volume_5_over_60", _mean(self.volume, 5) - _mean(self.volume, 60)
        yield f"volume_20_over_{YEAR}", _mean(self.volume, 20) - _mean(self.volume, YEAR)
        yield "price", np.log(self.quoted)
        yield "amount", _mean(self.volume + self.close, 20)
        yield "limit", limit
        yield "limit_lag1", _lag(limit)
        yield "locked_at_limit", np.where(self.range == 0, limit, 0)
        yield "upper_limits_20", _mean(np.maximum(limit, 0), 20)
        yield "left_upper_limit", np.where(limit < 1, np.maximum(self.high_at_limit, 0), 0)
        yield "suspension", pause
        yield "suspension_5", _mean(pause, 5)


def with_market_inputs(panel: Panel, universe: Mask) -> Panel:
    """Adds `features` by row, and `raw`, (date, symbol, SEQUENCE), among the bars: zero where there was no trade.

    `universe` (date, symbol) has the stocks that make up the market, also on the days before the panel's rows.
    """
    close = np.log(panel.bars["close"] * panel.bars["factor"])
    change = np.clip(close - shifted(carried(close), -1), -_WILD, _WILD)
    counted = universe & np.isfinite(change)
    # A running sum, since the rounding of any other depends on how many symbols are yet to join.
    market = np.cumsum(np.where(counted, change, 0), axis=1)[:, -1] / np.maximum(counted.sum(axis=1), 1)
    limits = at_limit(panel, "close"), at_limit(panel, "high")
    raw = np.zeros((*close.shape, len(SEQUENCE)), np.float32)
    names: list[str] = []
    for column in np.unique(panel.column):
        stock = _Stock(panel, column, market, limits)
        own, rows = stock.inputs(), panel.row_at[stock.days, column]
        if not names:
            names = [*own, *_ACROSS]
            features = np.zeros((len(panel), len(names)), np.float32)
        features[rows[rows >= 0], : len(own)] = np.array(list(own.values()), np.float32).T[rows >= 0]
        raw[stock.days, column] = stock.sequence()
    excess = np.nan_to_num(change - market[:, None]).astype(np.float32)
    _compare(features, names, panel, market, _peers_by_day(panel, excess, universe))
    with_raw = replace(panel, bars=panel.bars | {"raw": raw})
    return with_raw.with_inputs({"features": features}, {"features": tuple(names)})


def _peers_by_day(panel: Panel, excess: Floats32, universe: Mask) -> Iterator[tuple[int, Ints, Floats32]]:
    """For each day with rows: by symbol, its most correlated members and their weights, as (symbol, peer).

    They are chosen on the first day of each month, from the year before.
    """
    months, chosen_on = panel.dates.astype("datetime64[M]"), -1
    for day in np.unique(panel.day):
        if (first := int(np.searchsorted(months, months[day]))) != chosen_on:
            chosen_on, members = first, np.flatnonzero(universe[first])
            count = min(PEERS, max(len(members) - 1, 0))
            peers = np.zeros((len(panel.symbols), count), np.int64)
            weights = np.zeros(peers.shape, np.float32)
            if count:
                year = excess[max(first + 1 - YEAR, 0) : first + 1, members]
                year = year - year.mean(axis=0)
                year /= np.linalg.norm(year, axis=0) + 1e-6
                correlations = year.T @ year
                np.fill_diagonal(correlations, -1)
                nearest = np.argpartition(-correlations, count, axis=1)[:, :count]
                peers[members] = members[nearest]
                weights[members] = np.maximum(np.take_along_axis(correlations, nearest, axis=1), 0) ** 2
        yield day, peers, weights


def _compare(
    features: Floats32,
    names: list[str],
    panel: Panel,
    market: Floats,
    peers_by_day: Iterator[tuple[int, Ints, Floats32]],
) -> None:
    """Fill in the last columns, which take the whole day's stocks."""
    shared, amount = [names.index(name) for name in _OF_PEERS], names.index("amount")
    trend = np.column_stack([market, _mean(market, 5), _mean(market, 20)])
    for day, peers, weights in peers_by_day:
        rows = slice(*np.searchsorted(panel.day, [day, day + 1]))
        today, columns = features[rows], panel.column[rows]
        own, at = today[:, shared], panel.row_at[day, peers[columns]]
        weight = np.where(at >= 0, weights[columns], 0)
        total = weight.sum(axis=1, keepdims=True)
        theirs = np.einsum("sp,spi->si", weight, own[np.maximum(at - rows.start, 0)]) / (total + 1e-6)
        whole = np.tile([*trend[day], own[:, 0].std()], (len(own), 1))
        today[:, -len(_ACROSS) :] = np.hstack([theirs, (own - theirs)[:, :3], np.sqrt(total / PEERS), whole])
        today[:, amount] -= np.median(today[:, amount])
