"""A backtest's forecasts, and their scores."""

from collections.abc import Sequence

import pandas as pd

from imfcast.distribution.table import BACKTEST_COLUMNS, joined
from imfcast.evaluation.leaderboard import leaderboard, seed_spread
from imfcast.evaluation.ranking import pool_scores
from imfcast.evaluation.scores import pairwise, score
from imfcast.pipeline import graph
from imfcast.pipeline.plan import Plan, last_day
from imfcast.pipeline.runner import Node, Runner
from imfcast.results import Backtest
from imfcast.runs.stage_tables import StageTables
from imfcast.settings.run import Settings


def evaluate(
    runner: Runner, plans: Sequence[Plan], settings: Settings, tables: StageTables
) -> tuple[Backtest, list[Node[pd.DataFrame]]]:
    """The result, and the last stages of its graph."""
    by_seed: dict[int, list[pd.DataFrame]] = {}
    ends = []
    folds = [(plan, fold) for plan in plans for fold in plan.folds]
    for (plan, fold), fit in zip(folds, graph.walk(runner, plans), strict=True):
        table = fit.table.result()
        ends.append(fit.table)
        by_seed.setdefault(plan.recipe.seed, []).append(table)
        if plan.recipe.seed == settings.seed:
            tables.add(fit.prepared.panel, fit.fitted.result(), table, fold == plan.folds[0])
    forecasts = {seed: joined(parts, BACKTEST_COLUMNS) for seed, parts in by_seed.items()}
    scores = {seed: score(table) for seed, table in forecasts.items()}
    members = [series for plan in plans for series in plan.pool]
    pool = list({series.symbol: series for series in members}.values())
    result = Backtest(
        settings=settings,
        last_day=max(map(last_day, pool)),
        table=forecasts[settings.seed],
        scores=scores[settings.seed],
        pairs=pairwise(forecasts[settings.seed]),
        leaderboard=leaderboard(scores[settings.seed]),
        seeds=seed_spread(scores),
        ranking=pool_scores(forecasts[settings.seed], pool, {p.label for p in plans if p.recipe.pooled}),
        notices=tuple(dict.fromkeys(notice for series in members for notice in series.notices)),
    )
    return result, ends
