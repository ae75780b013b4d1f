"""A market ranked and backtested, on any runner."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from imfcast.data.calendar import last_closed_day, packaged
from imfcast.data.market.members import INDEX_OF
from imfcast.data.symbols import MAINLAND
from imfcast.errors import Notice
from imfcast.evaluation.ranking import daily_scores, score_grids, summarised, with_baselines
from imfcast.panel.market import Market
from imfcast.pipeline import graph
from imfcast.pipeline import ranking as plans
from imfcast.pipeline.ranking import RankingPlan
from imfcast.pipeline.ranking_ablation import ablated_plans, ablation
from imfcast.pipeline.runner import Runner, progress
from imfcast.portfolio.simulation import benchmark_of, performance, trade_each
from imfcast.ranking.fitted import Ranker
from imfcast.ranking.model import COLUMNS, MEMBER
from imfcast.results import Ranking, RankingBacktest
from imfcast.runs.stage_tables import as_files, input_tables
from imfcast.settings.run import Settings


def fit_tonight(runner: Runner, market: Market, settings: Settings) -> graph.Fit:
    """A fit on the market's last evening. Its `fitted` is the future of a Ranker."""
    fold, recipe = plans.evening_of(market), plans.recipe_of(settings)
    plan = RankingPlan(recipe.model, recipe, market, (fold,))
    plans.require_history(plan)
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
    keys, projection = panel.keys(rows), ranker.projection
    members = table[[*keys, *table.columns.difference(COLUMNS)]]
    tables = {"members": members.rename(columns=lambda name: name.removeprefix(MEMBER))}
    if projection is not None:
        principal = (
            projection.scaled(panel.inputs["features"][rows]) @ projection.loadings[:, : projection.kept]
        )
        groups = ranker.recipe.parts if "components" in panel.inputs else {}
        tables |= input_tables(panel, rows, keys, principal, groups)
    return as_files(tables)


@dataclass(frozen=True)
class Walk:
    """The lists of each plan, and of the first one's networks without each part."""

    plans: list[RankingPlan]
    tables: list[pd.DataFrame]  # with each member's score
    ablated: dict[str, pd.DataFrame]

    @property
    def table(self) -> pd.DataFrame:
        return plans.joined(self.tables, self.plans[0].market)


def plan_walk(market: Market, settings: Settings) -> list[RankingPlan]:
    market = plans.within(market, settings)
    benchmark_of(market, settings.portfolio)  # a wrong one is refused before the work
    folds = plans.walk_forward(market, settings.backtest.test_start, settings.backtest.refit_every)
    return plans.plan_rankings(market, settings, folds)


def walk(runner: Runner, planned: list[RankingPlan], settings: Settings) -> Walk:
    lacking = ablated_plans(planned[0]) if settings.backtest.ablate else {}
    everything, count = [*planned, *lacking.values()], len(planned[0].folds)
    lists = [plans.listed(fit.table.result(), fit.fold) for fit in graph.walk(runner, everything)]
    tables = [pd.concat(lists[at : at + count], ignore_index=True) for at in range(0, len(lists), count)]
    return Walk(planned, tables[: len(planned)], dict(zip(lacking, tables[len(planned) :], strict=True)))


def evaluate(runner: Runner, market: Market, settings: Settings) -> RankingBacktest:
    walked = walk(runner, plan_walk(market, settings), settings)
    progress.info("Scoring and trading the lists")
    return backtest_of(walked, settings)


def backtest_of(walked: Walk, settings: Settings) -> RankingBacktest:
    first, table = walked.plans[0], walked.table
    market, folds = first.market, first.folds
    grids = with_baselines(score_grids(table, market), market)
    daily, days = daily_scores(grids, market), trade_each(grids, market, settings.portfolio)
    return RankingBacktest(
        settings=settings,
        market=market,
        recipes={plan.label: plan.recipe for plan in walked.plans},
        cutoffs=tuple(fold.cutoff for fold in folds),
        table=table,
        daily=daily,
        scores=summarised(daily),
        years=summarised(daily, by_year=True),
        days=days,
        performance=performance(days, settings.portfolio),
        ablation=ablation(first, walked.tables[0], walked.ablated, market),
        coverage=market.coverage(folds[0].cutoff, folds[-1].last),
        notices=(*_portfolio_notices(days[days["model"] == first.label], market, settings), *market.notices),
    )


def _portfolio_notices(days: pd.DataFrame, market: Market, settings: Settings) -> Iterator[Notice]:
    benchmark = benchmark_of(market, settings.portfolio)
    if benchmark is None:
        yield Notice(
            "No index is known to compare with. Put its bars with the stocks', and set portfolio.benchmark.",
            "没有可供比较的指数。请把指数的K线与股票放在一起，并设置 portfolio.benchmark。",
        )
    elif benchmark != INDEX_OF.get(market.name.lower()):
        yield Notice(f"The index compared with is {benchmark}.", f"用于比较的指数是 {benchmark}。")
    if np.round(stuck := days["suspended"].iloc[-1], 3):
        yield Notice(
            f"{stuck:.1%} of the last day's value is in stocks that are suspended or gone, at their last close.",
            f"期末市值中有 {stuck:.1%} 是停牌或已退市的股票，按其最后收盘价计。",
        )
