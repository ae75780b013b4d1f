"""What is known each evening about the size of the coming moves, for a whole panel at once.

Arrays are (bar, symbol), and values are in log returns.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from imfcast.arrays import Days, Floats, day_before
from imfcast.data.instrument import PRICES
from imfcast.data.symbols import is_mainland
from imfcast.panel.panel import Panel

RANGE_SPANS = (1, 5, 22, 66)
_FLOOR = 1e-4  # a basis point a day
_MEMORY = 250
_SMALLEST_LIMIT = 0.045  # a stock under special treatment may move 5%, less what rounding takes
_MARKET_INPUTS = (
    "range", "range_fast", "range_medium", "range_slow", "size", "size_medium",
    "return", "return_week", "return_month", "volume", "volume_week", "close_in_range",
)  # fmt: skip


def _rolling(values: Floats, days: int, statistic: str = "mean") -> Floats:
    return np.asarray(getattr(pd.DataFrame(values).rolling(days, min_periods=1), statistic)())


def _fading(values: Floats, half_life: float) -> Floats:
    """An exponential mean cut off at 250 days, so that where a file starts does not matter."""
    weights = 0.5 ** (np.arange(_MEMORY) / half_life)
    padded = np.pad(values, [(_MEMORY - 1, 0), (0, 0)])
    seen = np.cumsum(weights)[np.minimum(np.arange(len(values)), _MEMORY - 1)]
    return np.asarray(np.apply_along_axis(np.convolve, 0, padded, weights, "valid") / seen[:, None])


class Risk:
    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.open, self.high, self.low, self.close = map(panel.adjusted, PRICES)
        self.returns = np.nan_to_num(np.log(self.close / day_before(self.close)))
        self.gaps = np.nan_to_num(np.log(self.open / day_before(self.close)))

    @cached_property
    def ranges(self) -> Floats:
        """The day's volatility: Garman and Klass (1980) plus the overnight gap, floored for days with no range."""
        swing, body = np.log(self.high / self.low), np.log(self.close / self.open)
        variance = 0.5 * swing**2 - (2 * np.log(2) - 1) * body**2 + self.gaps**2
        return np.asarray(np.sqrt(np.maximum(variance, 0.05 * _rolling(variance, 66)).clip(0) + _FLOOR**2))

    @cached_property
    def fading_ranges(self) -> list[Floats]:
        return [_fading(self.ranges, half_life) for half_life in (1, 5, 30)]

    @cached_property
    def volatility(self) -> Floats:
        """The typical range, with nothing fitted in it: the unit of every scale-free input and target."""
        fast, medium, slow = self.fading_ranges
        return 0.2 * fast + 0.4 * medium + 0.4 * slow

    def baseline_inputs(self) -> dict[str, Floats]:
        """By row."""
        by_row = self.panel.by_row
        has_ranges = np.logical_or.accumulate(self.high > self.low)
        locked = has_ranges & (self.high == self.low) & (np.abs(self.returns) > _SMALLEST_LIMIT)
        means = [by_row(np.sqrt(_rolling(self.ranges**2, days))) for days in RANGE_SPANS]
        return {
            "return": by_row(self.returns),
            "range": by_row(self.ranges),
            "range_means": np.column_stack(means),  # the root mean square over each span
            "volatility": by_row(self.volatility),
            "deviation": by_row(np.sqrt(_rolling(self.returns**2, 66))),
            "locked": by_row(np.where(locked, self.returns, 0.0)),  # the move of a day spent at a price limit
        }

    def interval_inputs(self, pooled: bool) -> Floats:
        """(row, input): the regressors of the learned intervals, free of scale and of about the same spread."""
        panel, own, earlier, market = self.panel, [], {}, {}
        # Only mainland symbols are known to close together.
        peers = np.array([is_mainland(symbol) for symbol in panel.symbols])
        for name, raw in self._regressors():
            values = np.nan_to_num(raw).clip(-3, 3)
            own.append(panel.by_row(values))
            if name in ("range", "return", "volume"):
                earlier[name] = panel.by_row(np.nan_to_num(day_before(values)))
            if pooled and name in _MARKET_INPUTS:
                mean = pd.DataFrame(panel.unpacked(values)[:, peers]).mean(axis=1).to_numpy(float)
                market[name] = np.where(peers[panel.column], mean[panel.day], own[-1])
        return np.column_stack([*own, *earlier.values(), *market.values()])

    def _regressors(self) -> Iterator[tuple[str, Floats]]:
        """One at a time, which bounds the memory. Stored models depend on their order."""
        unit, ranges, returns, close = self.volatility, self.ranges, self.returns, self.close
        size, traded = np.abs(returns), self.panel.adjusted("volume")
        volume = np.log(np.where(traded > 0, traded, np.nan))
        days = self.panel.packed(self.panel.dates.astype(float)[:, None])
        yield "range", np.log(ranges / unit)
        for speed, fading in zip(("fast", "medium", "slow"), self.fading_ranges, strict=True):
            yield f"range_{speed}", np.log(fading / unit)
        yield "range_year", np.log(_rolling(ranges, 250) / unit)
        yield "size", size / unit - 0.8
        yield "size_medium", _fading(size, 5) / unit - 0.8
        yield "size_slow", _fading(size, 30) / unit - 0.8
        yield "size_year", _rolling(size, 250) / _rolling(ranges, 250) - 0.8
        yield "return", returns / unit / 2
        yield "return_week", _rolling(returns, 5) / unit
        yield "return_month", _rolling(returns, 22) / unit * 2
        yield "return_quarter", _rolling(returns, 66) / unit * 3
        yield "gap", np.abs(self.gaps) / unit - 0.3
        yield "volume", volume - _rolling(volume, 22)
        yield "volume_week", _rolling(volume, 5) - _rolling(volume, 66)
        yield "volume_month", _rolling(volume, 22) - _rolling(volume, 250)
        yield "close_in_range", np.log(close**2 / self.high / self.low) / unit / 2
        yield "drawdown", np.log(close / _rolling(close, 250, "max")) / unit / 30 + 0.3
        yield "level", np.log(unit / 0.018)
        yield "after_break", (days - day_before(days) > 1).astype(float)
        yield "signed_gap", self.gaps / unit
        yield "upper_shadow", np.log(self.high / np.maximum(self.open, close)) / unit
        yield "lower_shadow", np.log(np.minimum(self.open, close) / self.low) / unit
        yield "body", np.abs(np.log(close / self.open)) / unit / 2
        yield "surge", (returns / unit - 1.5).clip(0)
        yield "above_month_low", np.log(close / _rolling(close, 22, "min")) / unit / 8
        yield "below_month_high", np.log(_rolling(close, 22, "max") / close) / unit / 8


def coming_breaks(origins: Days, dates: Days) -> Floats:
    """The share of the steps so far that follow a weekend, and that follow a holiday: (origin, step, 2)."""
    nights = np.diff(np.column_stack([origins, dates]), axis=1).astype(float)
    breaks = np.stack([nights > 1, (nights > 3) * np.log(nights) / 2], axis=-1)
    return np.asarray(breaks.cumsum(axis=1) / np.arange(1, dates.shape[1] + 1)[:, None])
