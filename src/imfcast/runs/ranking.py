"""A market read, ranked and backtested, on any runner."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from imfcast.data.calendar import last_closed_day, packaged
from imfcast.data.market.reading import Download, MarketReader
from imfcast.data.settings import DataSettings
from imfcast.data.symbols import MAINLAND
from imfcast.errors import SettingsError
from imfcast.evaluation.ranking import daily_scores, score_grids, summarised, with_baselines
from imfcast.notice import Notice
from imfcast.panel.market import Market
from imfcast.panel.market_inputs import YEAR
from imfcast.pipeline import graph
from imfcast.pipeline import ranking as plans
from imfcast.pipeline.ranking_ablation import ablated_plans, ablation
from imfcast.pipeline.runner import Node, Runner, Stage, progress
from imfcast.portfolio.simulation import benchmark_of, performance, trade_each
from imfcast.ranking.fitted import Ranker
from imfcast.ranking.model import COLUMNS, MEMBER
from imfcast.ranking_results import Ranking, RankingBacktest
from imfcast.runs.run import Run
from imfcast.settings.run import Settings

_CALENDAR_DAYS_A_SESSION = 1.52


def _ingest(
    universe: str,
    train_on: Sequence[str],
    bars: str | None,
    settings: DataSettings,
    store: Path,
    now: datetime,
    days: tuple[date, date | None],
) -> Market:
    reader = MarketReader(bars, settings, now, days[1], Download(store, days[0], progress.info))
    return plans.read_universe(reader, universe, train_on)


_INGEST = Stage("ingest", _ingest, "Reading the market", lookup=None, local=True)


def require_universe(settings: Settings) -> str:
    if settings.universe is None:
        raise SettingsError(
            "No universe was given. Name one with --universe, such as csi300, or in the config."
        )
    return settings.universe


def read_market(run: Run) -> Market:
    """The config's universe. A source is asked for as many years as the first fit can use."""
    settings, testing = run.settings, run.command == "backtest"
    universe, as_of = require_universe(settings), settings.last_backtest_day if testing else settings.as_of
    first_fit = as_of or run.now.date()
    if testing:
        first_fit = settings.backtest.test_start or first_fit - _span(plans.DEFAULT_TEST_DAYS)
    days = first_fit - _span(settings.ranking.origins + YEAR), as_of
    inputs = settings.train_on, settings.bars, settings.data, run.workspace.bars, run.now, days
    node = run.runner.submit(_INGEST, Path(universe).name, universe, *inputs)
    for symbol in node.result().panel.symbols:
        run.runner.sources.setdefault(symbol, node)
    return node.result()


def _span(sessions: int) -> timedelta:
    return timedelta(days=round(sessions * _CALENDAR_DAYS_A_SESSION))


def fit_tonight(runner: Runner, market: Market, settings: Settings) -> graph.Fit:
    """A fit on the market's last evening. Its `fitted` is the future of a Ranker."""
    fold, recipe = plans.evening_of(market), plans.recipe_of(settings)
    plan = plans.RankingPlan(recipe.model, recipe, market, (fold,))
    if plan.model.jobs:
        plans.require_history(market, recipe, fold.cutoff)
    return graph.fit(runner, graph.prepare(runner, plan), fold)


def described(market: Market, ranker: Ranker, table: pd.DataFrame, now: datetime | None = None) -> Ranking:
    """An evening's list, with how its model did on the held-out days. Given `now`, an old list says that it is."""
    origin = table["origin"].iloc[0].date()
    daily = daily_scores(score_grids(ranker.held_out.table(ranker.recipe.model), market), market)
    notices = list(market.notices)
    if now and (late := packaged(MAINLAND).sessions_between(origin, last_closed_day(now))):
        old = Notice(
            f"This list is of {origin}, the last day of the bars, and {late} session(s) have closed since.",
            f"数据止于 {origin}，本排名即为当日的排名，此后已有 {late} 个交易日收盘。",
        )
        notices.insert(0, old)
    coverage = market.coverage(market.panel.dates[-ranker.recipe.origins :][0].item(), origin)
    return Ranking(market, ranker, table, daily, summarised(daily), coverage, tuple(notices))


def stage_tables(fit: graph.Fit) -> dict[str, pd.DataFrame]:
    """What each stage gave for the evening's stocks."""
    panel, ranker, day = fit.prepared.panel, fit.fitted.result(), fit.fold.cutoff
    rows, table = panel.between(day, day), plans.listed(fit.table.result(), fit.fold)
    keys = panel.keys(rows)
    tables = {
        "members": table[[*keys, *table.columns.difference(COLUMNS)]].rename(
            columns=lambda name: name.removeprefix(MEMBER)
        )
    }
    if (projection := ranker.projection) is not None:
        features = panel.inputs["features"][rows]
        tables["features"] = keys.join(pd.DataFrame(features, columns=panel.columns["features"]))
        if projection.kept:
            names = [f"pc{number + 1}" for number in range(projection.kept)]
            scores = pd.DataFrame(projection.scaled(features) @ projection.loadings, columns=names)
            tables["principal_components"] = keys.join(scores)
    if "components" in panel.inputs:
        last = panel.inputs["components"][rows, :, -1]
        tables["imfs"] = keys.assign(
            **{part: last[:, imfs].sum(axis=1) for part, imfs in ranker.recipe.parts.items()}
        )
    return tables


def evaluate(runner: Runner, market: Market, settings: Settings) -> tuple[RankingBacktest, list[Node[Any]]]:
    """The backtest, and the last stages of its graph."""
    market = plans.within(market, settings)
    benchmark = benchmark_of(market, settings.portfolio)
    folds = plans.walk_forward(market, settings.backtest.test_start, settings.backtest.refit_every)
    planned = plans.plan_rankings(market, settings, folds)
    lacking = ablated_plans(planned[0]) if settings.backtest.ablate else {}
    parts: dict[str, list[pd.DataFrame]] = {}
    ends = []
    extra = [replace(plan, label=part) for part, plan in lacking.items()]
    for fit in graph.walk(runner, [*planned, *extra]):
        parts.setdefault(fit.prepared.plan.label, []).append(plans.listed(fit.table.result(), fit.fold))
        ends.append(fit.table)
    tables = {label: pd.concat(own, ignore_index=True) for label, own in parts.items()}
    progress.info("Scoring and trading the lists")
    table = plans.joined([tables[plan.label] for plan in planned], market)
    grids = with_baselines(score_grids(table, market), market)
    daily, days = daily_scores(grids, market), trade_each(grids, market, settings.portfolio)
    refitted = {part: tables[part].assign(model=plan.label) for part, plan in lacking.items()}
    result = RankingBacktest(
        settings=settings,
        market=market,
        recipes={plan.label: plan.recipe for plan in planned},
        cutoffs=tuple(fold.cutoff for fold in folds),
        table=table,
        daily=daily,
        scores=summarised(daily),
        years=summarised(daily, by_year=True),
        days=days,
        performance=performance(days, settings.portfolio),
        ablation=ablation(planned[0], tables[planned[0].label], refitted, market),
        coverage=market.coverage(folds[0].cutoff, folds[-1].last),
        notices=(*_portfolio_notices(days[days["model"] == planned[0].label], benchmark), *market.notices),
    )
    return result, ends


def _portfolio_notices(days: pd.DataFrame, benchmark: str | None) -> list[Notice]:
    notices = []
    if benchmark is None:
        notices.append(
            Notice(
                "No index is known to compare with. Put its bars with the stocks', and set portfolio.benchmark.",
                "没有可供比较的指数。请把指数的K线与股票放在一起，并设置 portfolio.benchmark。",
            )
        )
    if np.round(stuck := days["suspended"].iloc[-1], 3):
        notices.append(
            Notice(
                f"{stuck:.1%} of the last day's value is in stocks that are suspended or gone, at their last close.",
                f"期末市值中有 {stuck:.1%} 是停牌或已退市的股票，按其最后收盘价计。",
            )
        )
    return notices
