"""Where a forecast goes: the run's folder, then MLflow."""

from collections.abc import Sequence

from imfcast.data.series import Series
from imfcast.flows.context import Run
from imfcast.pipeline.plan import Plan
from imfcast.results import Backtest, Forecast, Reproduction, Saved, Tuning
from imfcast.settings.loading import to_toml
from imfcast.table import joined
from imfcast.tasks.fanout import progress
from imfcast.tracking.backtests import log_models
from imfcast.tracking.model_files import StoredModel
from imfcast.tracking.models import log_fit
from imfcast.tracking.research import log_cases, log_trials
from imfcast.workspace.outputs import write_table, write_text


def run_name(plan: Plan) -> str:
    return f"{plan.pool[0].symbol if len(plan.pool) == 1 else f'{len(plan.pool)} symbols'} {plan.label}"


def save_forecasts(
    run: Run, plans: Sequence[Plan], models: Sequence[StoredModel], forecasts: Sequence[Forecast]
) -> Saved:
    """A parent run for each fit. The files go with it, or where there are several, with a run of their own."""
    write_table(joined(found.table for found in forecasts), run.folder / "forecast.parquet")
    progress.info("Logging to MLflow")
    for plan, stored in zip(plans, models, strict=True):
        name = run.settings.name if len(plans) == 1 else None
        with run.store.run(run.experiment, name or run_name(plan), run.tags) as run_id:
            log_fit(run.store, run.experiment, run_id, stored, plan.pool)
            if len(plans) == 1:
                run.store.client.log_artifacts(run_id, str(run.folder))
    if len(plans) > 1:
        with run.store.run(
            run.experiment, run.settings.name or f"{len(forecasts)} symbols", run.tags
        ) as run_id:
            run.store.client.log_artifacts(run_id, str(run.folder))
    return Saved(run.folder, None, run_id)


def save_backtest(run: Run, result: Backtest, pool: Sequence[Series]) -> Saved:
    write_table(result.table, run.folder / "forecasts.parquet")
    for name in ("scores", "pairs", "leaderboard", "seeds", "ranking"):
        if len(table := getattr(result, name)):
            write_table(table, run.folder / f"{name}.csv")
    progress.info("Logging to MLflow")
    first = next(iter(log_models(run.store, run.experiment, run.tags, result, pool).values()))
    run.store.client.log_artifacts(first, str(run.folder), "backtest")
    return Saved(run.folder, None, first)


def save_reproduction(run: Run, result: Reproduction, series: Series) -> Saved:
    write_table(result.predictions, run.folder / "predictions.parquet")
    write_table(result.scores, run.folder / "scores.csv")
    progress.info("Logging to MLflow")
    first = log_cases(run.store, run.experiment_name, run.tags, run.settings, result, series)
    run.store.client.log_artifacts(first, str(run.folder))
    return Saved(run.folder, None, first)


def save_tuning(run: Run, result: Tuning, pool: Sequence[Series]) -> Saved:
    write_text(to_toml(result.settings, only_changes=True), run.folder / "tuned.toml")
    write_table(result.trials, run.folder / "trials.csv")
    progress.info("Logging to MLflow")
    with run.store.run(run.experiment, run.settings.name or f"tune {run.settings.model}", run.tags) as run_id:
        log_trials(run.store, run.experiment, run_id, result, pool)
        run.store.client.log_artifacts(run_id, str(run.folder))
    return Saved(run.folder, None, run_id)
