"""Bars that the tests make themselves."""

import numpy as np
import pandas as pd

from imfcast.data.load import from_frame
from imfcast.pipeline import graph
from imfcast.pipeline.plan import plan_forecast, read_exogenous
from imfcast.pipeline.runner import Runner

# Small enough to be quick, for tests of plumbing and causality. Tests of skill use the defaults.
QUICK = {
    "decomposition": {"window": 64, "trials": 4, "imfs": 2},
    "network": {"epochs": 3},
    "training": {"origins": 300},
}
QUICK_FLAGS = [f"--set={table}.{key}={value}" for table, keys in QUICK.items() for key, value in keys.items()]


def bars_from(returns, seed=0, start="2015-01-05", price=100.0):
    """Weekday bars whose closes have these log returns."""
    rng = np.random.default_rng([seed, 1])
    count = len(returns)
    close = price * np.exp(np.cumsum(returns))
    opens = np.concatenate([[price], close[:-1]]) * np.exp(0.002 * rng.standard_normal(count))
    columns = {
        "open": opens,
        "high": np.maximum(opens, close) * np.exp(0.004 * np.abs(rng.standard_normal(count))),
        "low": np.minimum(opens, close) * np.exp(-0.004 * np.abs(rng.standard_normal(count))),
        "close": close,
        "volume": np.round(1e6 * np.exp(0.3 * rng.standard_normal(count))),
    }
    return pd.DataFrame(columns, index=pd.bdate_range(start, periods=count, name="date"))


def noise(count, seed=0):
    return 0.01 * np.random.default_rng(seed).standard_normal(count)


def random_walk(count, seed=0, **options):
    return bars_from(noise(count, seed), seed, **options)


def autoregressive(count, seed=0, strength=0.4, **options):
    """Bars with AR(1) returns, and the true forecast of each day's return."""
    returns = noise(count, seed)
    for day in range(1, count):
        returns[day] += strength * returns[day - 1]
    return bars_from(returns, seed, **options), np.concatenate([[0], strength * returns[:-1]])


def cyclical(count, seed=0):
    """Bars with a 13-day cycle of 3% over a random walk of 1% a day, and the true forecast of each return."""
    cycle = np.diff(0.03 * np.sin(2 * np.pi * np.arange(count + 1) / 13))
    return bars_from(noise(count, seed) + cycle, seed), cycle


def plan_of(bars, settings):
    """That of a forecast from the last bar of a DataFrame, or of a dict of them."""
    named = bars if isinstance(bars, dict) else {None: bars}
    pool = [from_frame(frame, symbol, settings.data) for symbol, frame in named.items()]
    return plan_forecast(pool, settings, read_exogenous(settings, [settings.model], list))[0]


def panel_of(bars, settings):
    """With all the inputs of that forecast."""
    with Runner(1) as runner:
        return graph.prepare(runner, plan_of(bars, settings)).panel
