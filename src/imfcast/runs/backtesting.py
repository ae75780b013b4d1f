"""A backtest's forecasts, and their scores."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from imfcast.analysis.holdings import Book, not_assessed, score_risk
from imfcast.data.instrument import Instrument
from imfcast.distribution.table import BACKTEST_COLUMNS, joined
from imfcast.errors import InputError
from imfcast.evaluation.ablation import ablation, component_scores
from imfcast.evaluation.leaderboard import leaderboard, seed_spread
from imfcast.evaluation.ranking import pool_scores
from imfcast.evaluation.scores import pairwise, score
from imfcast.panel.morning import UNTRADABLE
from imfcast.pipeline import graph
from imfcast.pipeline.digests import digests_of
from imfcast.pipeline.plan import Plan, last_day
from imfcast.pipeline.runner import Runner
from imfcast.results import Backtest
from imfcast.runs.stage_tables import StageTables, component_forecasts
from imfcast.settings.run import Settings

_FURTHER_SEED = re.compile(r"^seed (\d+): ")


def walk_backtest(
    runner: Runner, plans: Sequence[Plan], seed: int
) -> Iterator[tuple[graph.Fit, pd.DataFrame]]:
    """Each fold and its table, in which a model with another seed than the first is named "seed 1: lstm"."""
    seeds = (plan.recipe.seed for plan in plans for _ in plan.folds)
    for own, fit in zip(seeds, graph.walk(runner, plans), strict=True):
        table = fit.table.result()
        yield fit, table if own == seed else table.assign(model=f"seed {own}: " + table["model"])


def evaluate(runner: Runner, plans: Sequence[Plan], settings: Settings, tables: StageTables) -> Backtest:
    parts = []
    for fit, table in walk_backtest(runner, plans, settings.seed):
        parts.append(table)
        if table is fit.table.result():
            tables.add(fit.prepared.panel, fit.fitted.result(), table, fit.fold == fit.prepared.plan.folds[0])
    return backtest_of(joined(parts, BACKTEST_COLUMNS), settings, plans, parts)


def backtest_of(
    table: pd.DataFrame, settings: Settings, plans: Sequence[Plan] = (), folds: Sequence[pd.DataFrame] = ()
) -> Backtest:
    """Without the `plans` that made the table and their `folds`' own tables, all that the table alone shows."""
    seeds = table["model"].str.extract(_FURTHER_SEED, expand=False).fillna(str(settings.seed)).astype(int)
    plain = table.assign(model=table["model"].str.replace(_FURTHER_SEED, "", regex=True))
    forecasts = {seed: rows.reset_index(drop=True) for seed, rows in plain.groupby(seeds.to_numpy())}
    scores, first = {seed: score(rows) for seed, rows in forecasts.items()}, min(forecasts)
    members = [series for plan in plans for series in plan.pool]
    pool = list({series.symbol: series for series in members}.values())
    result = Backtest(
        settings=settings,
        last_day=max(map(last_day, pool), default=None),
        table=forecasts[first],
        scores=scores[first],
        pairs=pairwise(forecasts[first]),
        leaderboard=leaderboard(forecasts[first], scores[first]),
        seeds=seed_spread(scores),
        ranking=pool_scores(forecasts[first], pool, {plan.label for plan in plans if plan.recipe.pooled}),
        notices=tuple(dict.fromkeys(notice for series in members for notice in series.notices)),
        digests=digests_of(members),
    )
    if settings.morning:
        result = replace(result, notices=(UNTRADABLE, *result.notices))
    return _with_value_at_risk(_with_parts(result, folds), pool)


def _with_parts(result: Backtest, folds: Sequence[pd.DataFrame]) -> Backtest:
    models, settings = set(result.table["model"].unique()), result.settings
    if settings.backtest.ablate and models >= {settings.ablated, *settings.ablations()}:
        result = replace(result, ablation=ablation(result.table))
    weighted = [fold for fold in folds if len(fold) and fold["weight"].notna().any()]
    learned = [fold for fold in weighted if fold["model"].iloc[0] in models]
    if not learned:
        return result
    parts = pd.concat(map(component_forecasts, learned), ignore_index=True)
    return replace(result, components=component_scores(parts), component_forecasts=parts)


def _with_value_at_risk(result: Backtest, pool: Sequence[Instrument]) -> Backtest:
    """By the first model."""
    if not (result.settings.holdings and pool):
        return result
    table = result.table[result.table["model"] == result.table["model"].iloc[0]]
    try:
        evenings = Book(pool, result.settings.holdings).walk(table, result.settings.seed, baselines=True)
    except InputError as error:
        return replace(result, notices=(*result.notices, not_assessed(error)))
    return replace(result, value_at_risk=score_risk(evenings))
