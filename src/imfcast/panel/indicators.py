"""Technical indicators with `ta`'s values, raw as the papers use them and free of scale as a forecast needs them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from ta import momentum, trend, volume
from ta import volatility as channels

from imfcast.arrays import Floats
from imfcast.settings.features import NEED_VOLUME, parse_indicator

Columns = dict[str, pd.Series]

# How a column is freed of scale; those not named here are oscillators, which have none.
_PRICE_LEVELS = {"sma", "ema", "bb_mid", "bb_high", "bb_low", "donchian_high", "donchian_low"}
_PRICE_GAPS = {"macd", "macd_signal", "macd_diff", "atr"}
_PERCENTAGES = {"bb_width", "roc"}


def _macd(bars: pd.DataFrame, **parameters: Any) -> Columns:
    macd = trend.MACD(bars.close, **parameters)
    return {"macd": macd.macd(), "macd_signal": macd.macd_signal(), "macd_diff": macd.macd_diff()}


def _stochrsi(bars: pd.DataFrame, **parameters: Any) -> Columns:
    rsi = momentum.StochRSIIndicator(bars.close, **parameters)
    return {"stochrsi": rsi.stochrsi(), "stochrsi_k": rsi.stochrsi_k(), "stochrsi_d": rsi.stochrsi_d()}


def _bollinger(bars: pd.DataFrame, **parameters: Any) -> Columns:
    bands = channels.BollingerBands(bars.close, **parameters)
    return {
        "bb_mid": bands.bollinger_mavg(),
        "bb_high": bands.bollinger_hband(),
        "bb_low": bands.bollinger_lband(),
        "bb_width": bands.bollinger_wband(),
        "bb_position": bands.bollinger_pband(),
        "bb_above": bands.bollinger_hband_indicator(),
        "bb_below": bands.bollinger_lband_indicator(),
    }


def _wilder(values: pd.Series, window: int, first: int) -> pd.Series:
    """Wilder's average, from the mean of the `window` rows from `first` on. `ta`'s is five times slower."""
    seed = values.iloc[first : first + window].mean()
    seeded = values.where(values.index >= first + window).mask(values.index == first + window - 1, seed)
    return seeded.ewm(alpha=1 / window, adjust=False).mean()


def _true_range(bars: pd.DataFrame) -> pd.Series:
    return np.fmax(bars.high, bars.close.shift()) - np.fmin(bars.low, bars.close.shift())


def _adx(bars: pd.DataFrame, window: int) -> Columns:
    up, down, ranges = bars.high.diff(), -bars.low.diff(), _wilder(_true_range(bars), window, 1)
    moves = (move.where((move > other) & (move > 0), 0) for move, other in ((up, down), (down, up)))
    plus, minus = ((100 * _wilder(move, window, 1) / ranges).fillna(0) for move in moves)
    adx = _wilder((100 * (plus - minus).abs() / (plus + minus)).fillna(0), window, window)
    return {"adx": adx[2 * window :], "adx_plus": plus[2 * window :], "adx_minus": minus[2 * window :]}


def _kdj(bars: pd.DataFrame, window: int) -> Columns:
    """As Chinese terminals draw it: K and D smooth the raw stochastic value with a weight of 1/3."""
    k = momentum.stoch(bars.high, bars.low, bars.close, window).ewm(alpha=1 / 3, adjust=False).mean()
    d = k.ewm(alpha=1 / 3, adjust=False).mean()
    return {"kdj_k": k, "kdj_d": d, "kdj_j": 3 * k - 2 * d}


_INDICATORS: dict[str, Callable[..., Columns]] = {
    "sma": lambda b, **p: {"sma": trend.sma_indicator(b.close, **p)},
    "ema": lambda b, **p: {"ema": trend.ema_indicator(b.close, **p)},
    "macd": _macd,
    "rsi": lambda b, **p: {"rsi": momentum.rsi(b.close, **p)},
    "stochrsi": _stochrsi,
    "bollinger": _bollinger,
    "adx": _adx,
    "obv": lambda b: {"obv": volume.on_balance_volume(b.close, b.volume)},
    "kdj": _kdj,
    "stochastic": lambda b, **p: {
        "stochastic": momentum.stoch(b.high, b.low, b.close, **p),
        "stochastic_signal": momentum.stoch_signal(b.high, b.low, b.close, **p),
    },
    "williams_r": lambda b, **p: {"williams_r": momentum.williams_r(b.high, b.low, b.close, **p)},
    "roc": lambda b, **p: {"roc": momentum.roc(b.close, **p)},
    "tsi": lambda b, **p: {"tsi": momentum.tsi(b.close, **p)},
    "cci": lambda b, **p: {"cci": trend.cci(b.high, b.low, b.close, **p)},
    "aroon": lambda b, **p: {
        "aroon_up": trend.aroon_up(b.high, b.low, **p),
        "aroon_down": trend.aroon_down(b.high, b.low, **p),
    },
    "atr": lambda b, window: {"atr": _wilder(_true_range(b), window, 0)[window:]},
    "donchian": lambda b, **p: {
        "donchian_high": channels.donchian_channel_hband(b.high, b.low, b.close, **p),
        "donchian_low": channels.donchian_channel_lband(b.high, b.low, b.close, **p),
    },
    "mfi": lambda b, **p: {"mfi": volume.money_flow_index(b.high, b.low, b.close, b.volume, **p)},
    "cmf": lambda b, **p: {"cmf": volume.chaikin_money_flow(b.high, b.low, b.close, b.volume, **p)},
}


def raw_indicators(prices: pd.DataFrame, indicators: Sequence[str]) -> pd.DataFrame:
    """Columns such as "sma(12)", NaN while they warm up. Without volume, those that need it are left out."""
    bars = prices.reset_index(drop=True)
    columns: Columns = {}
    for text in indicators:
        name, parameters = parse_indicator(text)
        if name not in NEED_VOLUME or "volume" in bars:
            suffix = f"({','.join(f'{value:g}' for value in parameters.values())})" if parameters else ""
            with np.errstate(all="ignore"):  # a flat stretch divides zero by zero
                found = _INDICATORS[name](bars, **parameters)
            columns |= {column + suffix: values for column, values in found.items()}
    table = pd.DataFrame(columns, index=bars.index, dtype=float)
    return table.where(np.isfinite(table)).set_axis(prices.index)


def scale_free_indicators(
    prices: pd.DataFrame, indicators: Sequence[str], volatility: Floats
) -> pd.DataFrame:
    """The indicators in units of recent volatility, so that they mean the same at any price, for any symbol."""
    table = raw_indicators(prices, indicators)
    for column in table:
        kind = column.partition("(")[0]
        if kind in _PRICE_LEVELS:
            table[column] = (table[column] / prices.close - 1) / volatility
        elif kind in _PRICE_GAPS:
            table[column] = table[column] / prices.close / volatility
        elif kind in _PERCENTAGES:
            table[column] = table[column] / 100 / volatility
        elif kind == "obv":  # its level depends for ever on where the history starts
            table[column] = table[column].diff() / prices.volume.rolling(22).mean()
    return table.where(np.isfinite(table))
