"""Ranking a market from Python, with no server and no files written."""

import os
import warnings
from collections.abc import Callable, Sequence
from datetime import date, datetime
from functools import partial

import pandas as pd

from imfcast.api import local_runner, local_settings
from imfcast.data.market.reading import MarketReader, Spec
from imfcast.errors import DataError, ImfcastWarning, SettingsError
from imfcast.evaluation.ranking import daily_scores, score_grids, summarised
from imfcast.panel.market import Market
from imfcast.pipeline import graph
from imfcast.pipeline import ranking as plans
from imfcast.portfolio.simulation import trade_each
from imfcast.results import with_details
from imfcast.runs import ranking as runs
from imfcast.settings.loading import Config, day_of, load_settings
from imfcast.settings.ranking_keys import ranking_config
from imfcast.settings.run import Settings

_NOTICES_WARNED = 5


def read_market(
    bars: Spec, members: Spec, train_on: Spec | Sequence[Spec] | None = None, *, settings: Config = None
) -> Market:
    """The checked bars of an index's members, each of which counts only while it is one.

    Parameters
    ----------
    bars
        A Qlib folder, or a file or folder of tables.
    members
        A file of ``symbol, start, end``; or csi300, csi500, csi800 or sse50, whose list lies with the bars.
    train_on
        Names or files of the members to train on. By default, ``members``.

    Returns
    -------
    Market
        Its ``notices`` say all that the checks changed. The first few are warnings too.

    Examples
    --------
    >>> market = imfcast.read_market("~/.qlib/qlib_data/cn_data", "csi300", train_on=["csi300", "csi500"])
    """
    chosen = load_settings(settings)
    wider = [train_on] if isinstance(train_on, str | os.PathLike) else list(train_on or chosen.train_on)
    if not all(isinstance(spec, str | os.PathLike) for spec in (bars, members, *wider)):
        raise SettingsError(
            "read_market takes the paths of bars and members, or an index's name. Save them first."
        )
    reader = MarketReader(bars, chosen.data, datetime.now().astimezone(), chosen.as_of)
    market = plans.read_universe(reader, members, wider)
    messages = [notice.en for notice in market.notices]
    if rest := messages[_NOTICES_WARNED:]:
        messages = [*messages[:_NOTICES_WARNED], f"{len(rest)} more notices are in the market's `notices`."]
    for message in messages:
        warnings.warn(message, ImfcastWarning, stacklevel=2)
    return market


def rank(
    market: Market,
    as_of: str | date | None = None,
    test_start: str | date | None = None,
    end: str | date | None = None,
    model: str | Sequence[str] | None = None,
    seed: int | None = None,
    settings: Config = None,
) -> pd.DataFrame:
    """The members in order, on the last evening up to ``as_of``; or from ``test_start``, on every evening.

    Parameters
    ----------
    as_of, end
        Nothing after either is seen.
    test_start
        Walk forward from this date, refitting once a year or every ``backtest.refit_every`` days.
    model
        One name or several, such as "pca-iceemdan-lstm", "trees", "low-volatility" or "reversal".
    seed
        By default that of ``settings``, which is 0.

    Returns
    -------
    DataFrame
        ``symbol, model, origin, score, rank`` (1 is the best), and ``expected, change, limit, name``.

    Examples
    --------
    >>> imfcast.rank(market).head(10)
    >>> ranks = imfcast.rank(market, test_start="2022-01-01", model=["trees", "reversal"])
    """
    flags = {"seed": seed, "ranking.models": model, "as_of": day_of(as_of, "as_of")}
    flags |= {"backtest.test_start": day_of(test_start, "test_start"), "backtest.end": day_of(end, "end")}
    chosen = local_settings(ranking_config(settings), flags)
    table, details = (_walked if chosen.backtest.test_start else _tonight)(_checked(market), chosen)
    first, last = table["origin"].agg(["min", "max"])
    return with_details(_covered(table, market, first, last), lambda _: details(), chosen.language)


def _walked(market: Market, settings: Settings) -> tuple[pd.DataFrame, Callable[[], object]]:
    """The table, and the way to all that its report shows."""
    planned = runs.plan_walk(market, settings)
    with local_runner(planned, settings) as runner:
        walked = runs.walk(runner, planned, settings)
    return walked.table, partial(runs.backtest_of, walked, settings)


def _tonight(market: Market, settings: Settings) -> tuple[pd.DataFrame, Callable[[], object]]:
    market = plans.within(market, settings)
    planned = plans.plan_rankings(market, settings, [plans.evening_of(market)])
    with local_runner(planned, settings) as runner:
        fits = list(graph.walk(runner, planned))
    tables = [plans.listed(fit.table.result(), fit.fold) for fit in fits]
    first = plans.joined(tables[:1], market)
    return plans.joined(tables, market), partial(runs.described, market, fits[0].fitted.result(), first)


def score_ranks(ranks: pd.DataFrame, market: Market, by_year: bool = False) -> pd.DataFrame:
    """How well each day's scores foretold the returns, beside lowest volatility first and five-day reversal.

    Parameters
    ----------
    ranks
        What ``rank`` gives, or anyone's table of ``symbol, origin, score``, with a ``model`` if it has several.

    Returns
    -------
    DataFrame
        By ``model``, ``entry`` ("next open" or "qlib") and ``holding`` (1, 5 or 20 days): ``ic`` and ``rank_ic``
        with their standard errors, the same with volatility regressed out, quintile returns and turnover.

    Examples
    --------
    >>> imfcast.score_ranks(ranks, market).query("entry == 'qlib' and holding == 1")
    """
    daily = daily_scores(score_grids(ranks, _checked(market)), market)
    return _covered(summarised(daily, by_year), market, daily["origin"].min(), daily["origin"].max())


def simulate(ranks: pd.DataFrame, market: Market, settings: Config = None) -> pd.DataFrame:
    """Trade each day's list by the ``portfolio`` settings.

    Returns
    -------
    DataFrame
        By ``date``: ``value``; ``return`` after costs, ``cost`` and ``turnover``, as shares of the day before's
        value; the returns of the ``benchmark`` and of the members at ``equal_weight``; and the share of the
        value that was ``suspended``. For a table of several models, by ``model`` too.

    Examples
    --------
    >>> imfcast.simulate(ranks, market, {"portfolio": {"top": 30, "swaps": 3}})
    """
    portfolio = local_settings(ranking_config(settings), {}).portfolio
    grids = score_grids(ranks, _checked(market))
    days = trade_each(grids, market, portfolio)
    days = days if len(grids) > 1 else days.drop(columns="model")
    return _covered(days, market, days["date"].min(), days["date"].max())


def _checked(market: Market) -> Market:
    if not isinstance(market, Market):
        raise DataError(f"The market is a {type(market).__name__}. Make it with imfcast.read_market.")
    return market


def _covered(table: pd.DataFrame, market: Market, first: date, last: date) -> pd.DataFrame:
    table.attrs["coverage"] = market.coverage(first, last).en
    return table
