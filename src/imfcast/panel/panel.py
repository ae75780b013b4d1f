"""Dates by symbols: the one form in which bars and inputs reach a model. One series is a panel of one column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from imfcast.arrays import Days, Floats, Ints, Mask
from imfcast.data.instrument import PRICES


@dataclass(frozen=True)
class Panel:
    """A *row* is a cell in which a member traded. Rows are in date order, so a day is a slice of them.

    Inputs are kept by row, in float32, so that a market pays nothing for the years in which a stock was no member.
    Each was known on its row's evening. Outcomes are not kept at all, but read from the later bars: what
    `known_on` hides cannot be reached.
    """

    dates: Days
    symbols: tuple[str, ...]
    bars: dict[str, NDArray[Any]]  # (date, symbol): an Instrument's columns, as quoted; NaN where not traded
    member: Mask  # (date, symbol): where a model may learn and forecast. Other bars only warm its inputs up.
    traded: Mask  # (date, symbol)
    inputs: dict[str, NDArray[Any]] = field(default_factory=dict)  # (row, ...)
    # By input, the names of its second axis.
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.day)

    def known_on(self, day: date) -> "Panel":
        """The panel as it stood on the evening of `day`, as a view. This is the only gate against look-ahead."""
        dates = int(np.searchsorted(self.dates, np.datetime64(day), side="right"))
        return replace(
            self,
            dates=self.dates[:dates],
            bars={name: values[:dates] for name, values in self.bars.items()},
            member=self.member[:dates],
            traded=self.traded[:dates],
            inputs={name: values[: self.position(day)] for name, values in self.inputs.items()},
        )

    def with_inputs(
        self, inputs: Mapping[str, NDArray[Any]], columns: Mapping[str, tuple[str, ...]] | None = None
    ) -> "Panel":
        narrowed = {
            name: values.astype(np.float32, copy=False) if values.dtype.kind == "f" else values
            for name, values in inputs.items()
        }
        return replace(self, inputs=self.inputs | narrowed, columns=self.columns | dict(columns or {}))

    def position(self, day: date) -> int:
        """The number of rows up to and including `day`."""
        return int(np.searchsorted(self.origins, np.datetime64(day), side="right"))

    def between(self, first: date, last: date) -> Ints:
        """The rows from one day to another, both included."""
        return np.arange(np.searchsorted(self.origins, np.datetime64(first)), self.position(last))

    @cached_property
    def day(self) -> Ints:
        """(row,): the position of its date."""
        return np.nonzero(self.member & self.traded)[0]

    @cached_property
    def column(self) -> Ints:
        """(row,): the position of its symbol."""
        return np.nonzero(self.member & self.traded)[1]

    @cached_property
    def origins(self) -> Days:
        """(row,): its date."""
        return self.dates[self.day]

    @cached_property
    def row_at(self) -> NDArray[np.int32]:
        """(date, symbol): the row of each cell, or -1."""
        rows = np.full(self.traded.shape, -1, np.int32)
        rows[self.day, self.column] = np.arange(len(self))
        return rows

    @cached_property
    def bar_number(self) -> Ints:
        """(row,): how many bars of its symbol came before it."""
        return np.asarray(self.traded.cumsum(axis=0, dtype=np.int32)[self.day, self.column] - 1, np.int64)

    @cached_property
    def previous(self) -> Ints:
        """(row,): its symbol's row before it. The first is its own."""
        order = np.argsort(self.column, kind="stable")
        follows = np.diff(self.column[order]) == 0
        previous = np.arange(len(self))
        previous[order[1:][follows]] = order[:-1][follows]
        return previous

    def lookback(self, rows: Ints, days: int) -> Ints:
        """(row, day): each symbol's last rows, which end on the one given."""
        steps = [rows]
        for _ in range(days - 1):
            steps.append(self.previous[steps[-1]])
        return np.column_stack(steps[::-1])

    def quoted(self, name: str, rows: Ints) -> Floats:
        return np.asarray(self.bars[name][self.day[rows], self.column[rows]])

    def keys(self, rows: Ints) -> dict[str, Any]:
        symbols = np.array(self.symbols)[self.column[rows]]
        return {"symbol": symbols, "origin": self.origins[rows].astype("datetime64[ns]")}

    def packed(self, values: NDArray[Any]) -> Floats:
        """From (date, symbol) to (bar, symbol), where rolling windows skip suspensions. NaN follows the last bar."""
        counts = self.traded.sum(axis=0)
        packed = np.full((len(counts), counts.max()), np.nan)
        packed[np.arange(counts.max()) < counts[:, None]] = np.broadcast_to(values, self.traded.shape).T[
            self.traded.T
        ]
        return packed.T

    def unpacked(self, values: Floats) -> Floats:
        """From (bar, symbol) back to (date, symbol)."""
        dated = np.full(self.traded.T.shape, np.nan)
        dated[self.traded.T] = values.T[np.arange(len(values)) < self.traded.sum(axis=0)[:, None]]
        return dated.T

    def by_row(self, values: Floats) -> Floats:
        """From (bar, symbol) to (row,)."""
        return np.asarray(values[self.bar_number, self.column])

    def adjusted(self, name: str) -> Floats:
        """(bar, symbol): a price or the volume, in terms of the first bar's shares."""
        values, factor = self.bars[name], self.bars["factor"]
        return self.packed(values / factor if name == "volume" else values * factor)


def panel_of(bars: Mapping[str, pd.DataFrame], starts: Sequence[int], extras: Sequence[str] = ()) -> Panel:
    """From each symbol's bars, as an Instrument holds them. A symbol is a member from its bar in `starts` on."""
    days = [frame.index.to_numpy("datetime64[D]") for frame in bars.values()]
    dates = np.unique(np.concatenate(days))
    member = np.zeros((len(dates), len(bars)), bool)
    for column, (own, start) in enumerate(zip(days, starts, strict=True)):
        member[np.searchsorted(dates, own[start:]), column] = True
    return panel_on(dates, bars, member, extras)


def panel_on(
    dates: Days, bars: Mapping[str, pd.DataFrame | None], member: Mask, extras: Sequence[str] = ()
) -> Panel:
    """A symbol without bars keeps its column."""
    names = (*PRICES, "volume", "factor", "bridged", *extras)
    by_symbol = {name: np.full(member.T.shape, np.nan) for name in names}
    for column, frame in enumerate(bars.values()):
        if frame is not None:
            at = np.searchsorted(dates, frame.index.to_numpy("datetime64[D]"))
            for name in by_symbol.keys() & set(frame.columns):
                by_symbol[name][column, at] = frame[name].to_numpy(float)
    aligned = {name: np.ascontiguousarray(by_symbol.pop(name).T) for name in names}
    return Panel(dates, tuple(bars), aligned, member, np.isfinite(aligned["close"]))
