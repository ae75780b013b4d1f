"""A walk-forward backtest, fanned out over symbols, models, folds and components."""

from collections.abc import Sequence

import pandas as pd
from prefect import flow

from imfcast.data.instrument import Instrument
from imfcast.distribution.table import joined
from imfcast.evaluation.leaderboard import leaderboard, seed_spread
from imfcast.evaluation.ranking import ranking_scores, signals
from imfcast.evaluation.scores import pairwise, score
from imfcast.flows import steps
from imfcast.flows.context import Run, start_run
from imfcast.flows.saving import save_backtest
from imfcast.pipeline.backtesting import backtest_models, plan_backtest
from imfcast.pipeline.plan import Plan, last_day
from imfcast.results import Backtest, Saved
from imfcast.settings.run import Settings


@flow(name="imfcast-backtest", persist_result=False)
def backtest(settings: Settings) -> tuple[Backtest, Saved]:
    """Refit each model through the past, forecast every day between, and score it beside naive."""
    with start_run("backtest", settings) as run:
        pool = steps.read_series(run, settings.watchlist)
        plans = plan_backtest(pool, settings, steps.read_extras(run, backtest_models(settings)))
        result = _evaluate(run, pool, plans)
        return result, save_backtest(run, result, pool)


def _evaluate(run: Run, pool: Sequence[Instrument], plans: Sequence[Plan]) -> Backtest:
    by_seed: dict[int, list[pd.DataFrame]] = {}
    rankings = []
    for (plan, rows, fold), model, table in steps.walk(run, plans):
        by_seed.setdefault(plan.recipe.seed, []).append(table)
        if plan.recipe.pooled and plan.recipe.seed == run.settings.seed:
            rankings += [signals(model, *origins, plan.label) for origins in plan.origins(rows, fold)]
    tables = {seed: joined(parts) for seed, parts in by_seed.items()}
    scores = {seed: score(table) for seed, table in tables.items()}
    first = run.settings.seed
    return Backtest(
        settings=run.settings,
        last_day=max(map(last_day, pool)),
        table=tables[first],
        scores=scores[first],
        pairs=pairwise(tables[first]),
        leaderboard=leaderboard(scores[first]),
        seeds=seed_spread(scores),
        ranking=ranking_scores(rankings, pool),
        notices=tuple(
            dict.fromkeys(note for plan in plans for series in plan.pool for note in series.notices)
        ),
    )
