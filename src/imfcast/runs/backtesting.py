"""A backtest's forecasts, and their scores."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from imfcast.distribution.table import BACKTEST_COLUMNS, joined
from imfcast.evaluation.leaderboard import leaderboard, seed_spread
from imfcast.evaluation.ranking import pool_scores
from imfcast.evaluation.scores import pairwise, score
from imfcast.pipeline import graph
from imfcast.pipeline.backtesting import estimate
from imfcast.pipeline.digests import digests_of
from imfcast.pipeline.plan import Plan, last_day
from imfcast.pipeline.runner import Node, Runner
from imfcast.results import Backtest
from imfcast.runs.stage_tables import StageTables
from imfcast.settings.run import Settings

_FURTHER_SEED = re.compile(r"^seed (\d+): ")


def walk_backtest(
    runner: Runner, plans: Sequence[Plan], seed: int
) -> Iterator[tuple[graph.Fit, pd.DataFrame]]:
    """Each fold and its table, in which a model with another seed than the first is named "seed 1: lstm"."""
    if warning := estimate(plans, runner.workers):
        runner.warn(warning)
    seeds = (plan.recipe.seed for plan in plans for _ in plan.folds)
    for own, fit in zip(seeds, graph.walk(runner, plans), strict=True):
        table = fit.table.result()
        yield fit, table if own == seed else table.assign(model=f"seed {own}: " + table["model"])


def evaluate(
    runner: Runner, plans: Sequence[Plan], settings: Settings, tables: StageTables
) -> tuple[Backtest, list[Node[pd.DataFrame]]]:
    """The result, and the last stages of its graph."""
    parts, ends = [], []
    for fit, table in walk_backtest(runner, plans, settings.seed):
        parts.append(table)
        ends.append(fit.table)
        if table is fit.table.result():
            tables.add(fit.prepared.panel, fit.fitted.result(), table, fit.fold == fit.prepared.plan.folds[0])
    return backtest_of(joined(parts, BACKTEST_COLUMNS), settings, plans), ends


def backtest_of(table: pd.DataFrame, settings: Settings, plans: Sequence[Plan] = ()) -> Backtest:
    """Without the `plans` that made the table, all that the table alone shows."""
    seeds = table["model"].str.extract(_FURTHER_SEED, expand=False).fillna(str(settings.seed)).astype(int)
    plain = table.assign(model=table["model"].str.replace(_FURTHER_SEED, "", regex=True))
    forecasts = {seed: rows.reset_index(drop=True) for seed, rows in plain.groupby(seeds.to_numpy())}
    scores, first = {seed: score(rows) for seed, rows in forecasts.items()}, min(forecasts)
    members = [series for plan in plans for series in plan.pool]
    pool = list({series.symbol: series for series in members}.values())
    return Backtest(
        settings=settings,
        last_day=max(map(last_day, pool), default=None),
        table=forecasts[first],
        scores=scores[first],
        pairs=pairwise(forecasts[first]),
        leaderboard=leaderboard(scores[first]),
        seeds=seed_spread(scores),
        ranking=pool_scores(forecasts[first], pool, {plan.label for plan in plans if plan.recipe.pooled}),
        notices=tuple(dict.fromkeys(notice for series in members for notice in series.notices)),
        digests=digests_of(members),
    )
