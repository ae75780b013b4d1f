"""Touches and the risk of holdings from Python, with no server and no files written."""

import warnings
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from imfcast import api
from imfcast.analysis.evenings import evenings, own_evening, touches
from imfcast.analysis.holdings import Book
from imfcast.data.symbols import parse_code
from imfcast.distribution.table import joined
from imfcast.errors import DataError, ImfcastWarning, SettingsError
from imfcast.pipeline.backtesting import plan_backtest
from imfcast.pipeline.plan import plan_forecast
from imfcast.settings.loading import Config, day_of, load_settings


def touch(
    bars: api.Bars,
    prices: float | Sequence[float] | Mapping[str, float | Sequence[float]],
    horizon: int | None = None,
    as_of: str | date | None = None,
    *,
    settings: Config = None,
) -> pd.DataFrame:
    """The chance of trading at each price by each day, which is what sets off a stop or fills an order.

    Parameters
    ----------
    bars, horizon, as_of, settings
        As for `forecast`, whose bands the paths follow.
    prices
        As quoted on the last day. A dict gives each symbol its own.

    Returns
    -------
    The columns symbol, origin, step, price and chance. A gap past the price counts as a touch.

    Examples
    --------
    >>> imfcast.touch(bars, [1200, 1350], horizon=5)
    """
    chosen = api.local_settings(settings, {"horizon": horizon, "as_of": day_of(as_of, "as_of")})
    pool = {series.symbol: series for series in api.pool_of(bars, chosen, chosen.as_of)}
    given = prices if isinstance(prices, Mapping) else dict.fromkeys(pool, prices)
    levels = {
        parse_code(str(symbol)) or str(symbol): load_settings(chosen, {"touch": np.ravel(own).tolist()}).touch
        for symbol, own in given.items()
    }
    if missing := [symbol for symbol in levels if symbol not in pool]:
        raise DataError(f"{missing[0]} is not among the series. Give its bars too.")
    plans = plan_forecast(list(pool.values()), chosen, api.exogenous_of(chosen, [chosen.model]))
    table = joined(api.run(plans, chosen))
    found = [touches(own_evening(pool[symbol], table, chosen.seed), levels) for symbol in levels]
    return pd.concat(found, ignore_index=True)


def risk(
    bars: api.Bars,
    holdings: Mapping[str, float],
    horizon: int | None = None,
    as_of: str | date | None = None,
    test_start: str | date | None = None,
    *,
    settings: Config = None,
    baselines: bool = False,
) -> pd.DataFrame:
    """The value at risk and the expected shortfall of a book, from joint paths of its holdings.

    Parameters
    ----------
    bars, horizon, as_of, settings
        As for `forecast`, whose bands the paths follow.
    holdings
        Numbers of shares, by symbol.
    test_start
        Walk forward from this date, with the same numbers of shares on every evening. Pass the result to `score_risk`.
    baselines
        Add the rows of historical simulation and RiskMetrics, and a column `model`.

    Returns
    -------
    The columns origin, step, level (0.95 and 0.99), value, var, es and actual. The last three are losses in money.

    Examples
    --------
    >>> imfcast.risk({"600519.SH": moutai, "600036.SH": bank}, {"600519.SH": 100, "600036.SH": 3000})
    """
    flags: dict[str, Any] = {"horizon": horizon, "as_of": day_of(as_of, "as_of")}
    flags["backtest.test_start"] = day_of(test_start, "test_start")
    shares = load_settings({"holdings": dict(holdings)}).holdings
    chosen = api.local_settings(settings, flags)
    if not shares:
        raise SettingsError('No holdings were given. Give numbers of shares by symbol: {"600519.SH": 100}.')
    named = bars if isinstance(bars, Mapping) else {next(iter(shares)): bars}
    pool = api.pool_of(named, chosen, chosen.last_backtest_day if test_start else chosen.as_of)
    book, exogenous = Book(pool, shares), api.exogenous_of(chosen, [chosen.model])
    pool = pool if chosen.pooled else book.pool
    if test_start:
        alone = load_settings(chosen, {"backtest.models": [chosen.model], "backtest.seeds": 1})
        plans = [plan for plan in plan_backtest(pool, alone, exogenous) if plan.label == chosen.model]
    else:
        plans = plan_forecast(pool, chosen, exogenous)
    table = joined(api.run(plans, chosen))
    if test_start:
        return book.walk(table, chosen.seed, baselines)
    (evening,) = evenings(book.pool, table, chosen.seed, last_only=True)
    for notice in book.notices(evening):
        warnings.warn(notice.en, ImfcastWarning, stacklevel=2)
    return book.risk(evening, baselines)
