"""A panel of an index's members, with what a ranking of them is judged against."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import pandas as pd

from imfcast.arrays import Floats, Mask
from imfcast.data.instrument import Instrument
from imfcast.data.limits import price_limit
from imfcast.data.market.members import Members
from imfcast.data.symbols import kind_of
from imfcast.errors import DataError, Notice
from imfcast.panel.panel import Panel, panel_on

MIN_SYMBOLS = 5  # on a day, for a ranking to be learnt or scored
_HALF_TICK = 0.005
_NARROW_LIMIT = 0.05  # of a stock under special treatment (ST)


@dataclass(frozen=True, repr=False)
class Market:
    """The panel's members are those that are ranked or trained on.

    A member without any bar keeps its column, so that it is counted as missing.
    """

    name: str
    panel: Panel
    listed: Mask  # (date, symbol): the members that are ranked, whether they traded or not
    trained: Mask  # (date, symbol): those that are trained on
    indices: dict[str, Floats] = field(default_factory=dict)  # closes by date
    names: dict[str, str] = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()

    def __repr__(self) -> str:
        dates = self.panel.dates
        return f"<Market {self.name}: {self.listed.any(axis=0).sum()} stocks, {dates[0]} to {dates[-1]}>"

    @property
    def last_day(self) -> date:
        day: date = self.panel.dates[-1].item()
        return day

    def known_on(self, day: date) -> "Market":
        panel = self.panel.known_on(day)
        if not len(panel.dates):
            raise DataError(f"{self.name} has no bars by {day}: they start on {self.panel.dates[0]}.")
        known = slice(len(panel.dates))
        indices = {code: closes[known] for code, closes in self.indices.items()}
        return replace(
            self, panel=panel, listed=self.listed[known], trained=self.trained[known], indices=indices
        )

    def since(self, day: date) -> "Market":
        """Without members before `day`. Their earlier bars only warm the inputs up."""
        later = (self.panel.dates >= np.datetime64(day))[:, None]
        panel = replace(self.panel, member=self.panel.member & later)
        return replace(self, panel=panel, listed=self.listed & later, trained=self.trained & later)

    def coverage(self, first: date, last: date) -> Notice:
        """How much of the market a result for these days rests on."""
        days = (self.panel.dates >= np.datetime64(first)) & (self.panel.dates <= np.datetime64(last))
        listed, absent = self.listed[days], ~self.panel.traded.any(axis=0)
        total, count = max(listed.sum(), 1), int((listed.any(axis=0) & absent).sum())
        idle, lost = (listed & ~self.panel.traded[days]).sum() / total, listed[:, absent].sum() / total
        return Notice(
            f"{idle:.1%} of member-days had no bar. {count} member(s) have no bars at all ({lost:.1%} of "
            "member-days). Data often lacks the stocks that were later delisted, which flatters any result.",
            f"{idle:.1%} 的成分股交易日没有K线。{count} 只成分股完全没有K线（占 {lost:.1%}）。"
            "数据常缺少后来退市的股票，这会使结果偏好。",
        )


def market_of(
    pool: Sequence[Instrument],
    members: Members,
    train_on: Members | None = None,
    notices: Sequence[Notice] = (),
) -> Market:
    """The members' bars on one calendar. Indices in `pool` become benchmarks."""
    train_on = train_on or members
    symbols = tuple(sorted(members.symbols | train_on.symbols))
    stocks = {series.symbol: series for series in pool if series.symbol in symbols}
    if not members.symbols & stocks.keys():
        raise DataError(
            f"There are no bars of any member of {members.name}, such as {min(members.symbols)}. "
            "Check that the bars and the members name the same stocks."
        )
    benchmarks = [series for series in pool if kind_of(series.symbol) == "index"]
    dates = np.unique(
        np.concatenate([series.bars.index.to_numpy("datetime64[D]") for series in stocks.values()])
    )
    # A session that only an index has is a gap in the data, and must not pass for a holiday.
    sessions = np.unique(np.concatenate([dates, *(s.bars.index.to_numpy(dates.dtype) for s in benchmarks)]))
    dates = sessions[(sessions >= dates[0]) & (sessions <= dates[-1])]
    listed, trained = members.mask(dates, symbols), train_on.mask(dates, symbols)
    panel = panel_on(dates, {s: stocks[s].bars if s in stocks else None for s in symbols}, listed | trained)
    indices = {
        series.symbol: series.bars["close"].reindex(pd.DatetimeIndex(dates), method="ffill").to_numpy()
        for series in benchmarks
    }
    names = {symbol: series.name for symbol, series in stocks.items() if series.name}
    if "name" in members.spans:
        names = dict(members.spans[["symbol", "name"]].dropna().itertuples(index=False)) | names
    return Market(members.name, panel, listed, trained, indices, names, tuple(notices))


def market_of_all(name: str, pool: Sequence[Instrument]) -> Market:
    """With each of these a member on every day."""
    spans = pd.DataFrame({"symbol": [series.symbol for series in pool], "start": pd.NaT, "end": pd.NaT})
    return market_of(pool, Members(name, spans))


def carried(values: Floats) -> Floats:
    """(date, symbol): the last value up to each date."""
    return np.asarray(pd.DataFrame(values).ffill().to_numpy())


def shifted(values: Floats, days: int) -> Floats:
    """(date, symbol): the value so many dates later, or earlier if negative. NaN beyond the ends."""
    moved, kept = np.full(values.shape, np.nan), max(len(values) - abs(days), 0)
    moved[max(-days, 0) :][:kept] = values[max(days, 0) :][:kept]
    return moved


def at_limit(panel: Panel, price: str) -> Floats:
    """(date, symbol): 1 where this price of the day stood at the upper limit, -1 at the lower, else 0.

    No code says that a stock is under special treatment. It is told by a whole day spent 5% from the last close.
    """
    bars = panel.bars
    limits = np.column_stack([price_limit(symbol, panel.dates) for symbol in panel.symbols])
    limits[np.isfinite(limits) & (bars["high"] == bars["low"])] = _NARROW_LIMIT
    reference = shifted(carried(bars["close"] * bars["factor"]), -1) / bars["factor"]
    # A limit price is rounded to the tick. The rest allows for factors that were stored in single precision.
    reach = reference * (limits - 2e-5) - _HALF_TICK
    move = bars[price] - reference
    upper = (move >= reach) & (move > 0) & (bars[price] >= bars["high"])
    lower = (move <= -reach) & (move < 0) & (bars[price] <= bars["low"])
    return np.asarray(upper.astype(float) - lower)


def unbridged(panel: Panel) -> Panel:
    """As Qlib takes its data: a split that the factors miss counts as a fall. Only for comparing with it."""
    factor = panel.bars["factor"]
    steps = np.where(panel.bars["bridged"] > 0, factor / shifted(carried(factor), -1), 1)
    stated = {"factor": factor / np.nancumprod(steps, axis=0), "bridged": np.zeros(factor.shape)}
    return replace(panel, bars=panel.bars | stated)


def excerpt(panel: Panel, first: int, stop: int, columns: Mask) -> Panel:
    """The bars of some dates and symbols, to work on less than the whole market."""
    bars = {name: values[first:stop, columns] for name, values in panel.bars.items()}
    symbols = tuple(np.array(panel.symbols)[columns].tolist())
    member, traded = panel.member[first:stop, columns], panel.traded[first:stop, columns]
    return Panel(panel.dates[first:stop], symbols, bars, member, traded)
