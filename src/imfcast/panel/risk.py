"""What is known each evening about the size of the coming moves. All values are in log returns."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from imfcast.arrays import Days, Floats

RANGE_SPANS = (1, 5, 22, 66)
_FLOOR = 1e-4  # a basis point a day
_MEMORY = 250
_SMALLEST_LIMIT = 0.045  # a stock under special treatment may move 5%, less what rounding takes
_MARKET_COLUMNS = [
    "range", "range_fast", "range_medium", "range_slow", "size", "size_medium",
    "return", "return_week", "return_month", "volume", "volume_week", "close_in_range",
]  # fmt: skip


def _mean(values: pd.Series, days: int) -> pd.Series:
    return values.rolling(days, min_periods=1).mean()


def _fading(values: pd.Series, half_life: float) -> pd.Series:
    """An exponential mean cut off at 250 days, so that where a file starts does not matter."""
    weights = 0.5 ** (np.arange(_MEMORY) / half_life)
    padded = np.concatenate([np.zeros(_MEMORY - 1), values.to_numpy()])
    seen = np.cumsum(weights)[np.minimum(np.arange(len(values)), _MEMORY - 1)]
    return pd.Series(np.convolve(padded, weights, "valid") / seen, values.index)


def log_returns(prices: pd.DataFrame) -> pd.Series:
    return np.log(prices.close / prices.close.shift()).fillna(0.0)


def _gaps(prices: pd.DataFrame) -> pd.Series:
    return np.log(prices.open / prices.close.shift()).fillna(0.0)


def daily_range(prices: pd.DataFrame) -> pd.Series:
    """The day's volatility: Garman and Klass (1980) plus the overnight gap, floored for days with no range."""
    swing, body = np.log(prices.high / prices.low), np.log(prices.close / prices.open)
    variance = 0.5 * swing**2 - (2 * np.log(2) - 1) * body**2 + _gaps(prices) ** 2
    return np.sqrt(np.maximum(variance, 0.05 * _mean(variance, 66)).clip(lower=0) + _FLOOR**2)


def typical_range(prices: pd.DataFrame) -> pd.Series:
    """A volatility with nothing fitted in it: the unit of every scale-free input and target."""
    ranges = daily_range(prices)
    return 0.2 * _fading(ranges, 1) + 0.4 * _fading(ranges, 5) + 0.4 * _fading(ranges, 30)


def range_means(prices: pd.DataFrame) -> Floats:
    """The root mean square of the daily range over RANGE_SPANS, as (bar, span)."""
    variance = daily_range(prices) ** 2
    return np.column_stack([np.sqrt(_mean(variance, days)) for days in RANGE_SPANS])


def risk_inputs(prices: pd.DataFrame) -> pd.DataFrame:
    """The regressors of the learned intervals, free of scale and of about the same spread."""
    unit, ranges, returns = typical_range(prices), daily_range(prices), log_returns(prices)
    size = returns.abs()
    traded = prices["volume"] if "volume" in prices else pd.Series(np.nan, prices.index)
    volume = np.log(traded.where(traded > 0))
    inputs = {
        "range": np.log(ranges / unit),
        "range_fast": np.log(_fading(ranges, 1) / unit),
        "range_medium": np.log(_fading(ranges, 5) / unit),
        "range_slow": np.log(_fading(ranges, 30) / unit),
        "range_year": np.log(_mean(ranges, 250) / unit),
        "size": size / unit - 0.8,
        "size_medium": _fading(size, 5) / unit - 0.8,
        "size_slow": _fading(size, 30) / unit - 0.8,
        "size_year": _mean(size, 250) / _mean(ranges, 250) - 0.8,
        "return": returns / unit / 2,
        "return_week": _mean(returns, 5) / unit,
        "return_month": _mean(returns, 22) / unit * 2,
        "return_quarter": _mean(returns, 66) / unit * 3,
        "gap": _gaps(prices).abs() / unit - 0.3,
        "volume": volume - _mean(volume, 22),
        "volume_week": _mean(volume, 5) - _mean(volume, 66),
        "volume_month": _mean(volume, 22) - _mean(volume, 250),
        "close_in_range": np.log(prices.close**2 / prices.high / prices.low) / unit / 2,
        "drawdown": np.log(prices.close / prices.close.rolling(250, min_periods=1).max()) / unit / 30 + 0.3,
        "level": np.log(unit / 0.018),
        "after_break": prices.index.to_series().diff().dt.days.gt(1).astype(float),
        "signed_gap": _gaps(prices) / unit,
        "upper_shadow": np.log(prices.high / np.maximum(prices.open, prices.close)) / unit,
        "lower_shadow": np.log(np.minimum(prices.open, prices.close) / prices.low) / unit,
        "body": np.log(prices.close / prices.open).abs() / unit / 2,
        "surge": (returns / unit - 1.5).clip(lower=0),
        "above_month_low": np.log(prices.close / prices.close.rolling(22, min_periods=1).min()) / unit / 8,
        "below_month_high": np.log(prices.close.rolling(22, min_periods=1).max() / prices.close) / unit / 8,
    }
    inputs |= {f"{name}_before": inputs[name].shift() for name in ("range", "return", "volume")}
    return pd.DataFrame(inputs).fillna(0.0).clip(-3, 3)


def market_inputs(own: pd.DataFrame) -> pd.DataFrame:
    """Those of a symbol's risk inputs whose mean over its market is an input too."""
    return own[_MARKET_COLUMNS]


def market_mean(peers: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """For each date, the mean of the market inputs of the symbols that traded on it."""
    return pd.concat([market_inputs(risk_inputs(prices)) for prices in peers]).groupby(level=0).mean()


def coming_breaks(origins: Days, dates: Days) -> Floats:
    """The share of the steps so far that follow a weekend, and that follow a holiday: (origin, step, 2)."""
    nights = np.diff(np.column_stack([origins, dates]), axis=1).astype(float)
    breaks = np.stack([nights > 1, (nights > 3) * np.log(nights) / 2], axis=-1)
    return np.asarray(breaks.cumsum(axis=1) / np.arange(1, dates.shape[1] + 1)[:, None])


def locked_moves(prices: pd.DataFrame) -> Floats:
    """The return of each day that was locked at a price limit from open to close, and zero for the others."""
    returns = log_returns(prices)
    quotes_ranges = (prices.high > prices.low).cummax()
    locked = quotes_ranges & (prices.high == prices.low) & (returns.abs() > _SMALLEST_LIMIT)
    return np.asarray(returns.where(locked, 0.0))
