"""A walk-forward backtest, fanned out over symbols, models, folds and components."""

from prefect import flow

from imfcast.pipeline.backtesting import backtest_models, plan_backtest
from imfcast.results import Backtest, Saved
from imfcast.runs.backtesting import evaluate
from imfcast.runs.stage_tables import StageTables
from imfcast.settings.run import Settings
from imfcast.tasks.context import FLOW_OPTIONS, start_run
from imfcast.tasks.saving import save_backtest


@flow(name="imfcast-backtest", **FLOW_OPTIONS)
def backtest(settings: Settings) -> tuple[Backtest, Saved]:
    """Refit each model through the past, forecast every day between, and score it beside naive."""
    with start_run("backtest", settings) as run:
        pool, tables = run.read_series(settings.watchlist), StageTables()
        plans = plan_backtest(pool, settings, run.read_extras(backtest_models(settings)))
        result = evaluate(run.runner, plans, settings, tables)
        return result, save_backtest(run, result, pool, tables)
