"""Where a forecast goes: the run's folder, then MLflow."""

from collections.abc import Sequence

from imfcast.flows.context import Run
from imfcast.pipeline.plan import Plan
from imfcast.results import Forecast, Saved
from imfcast.table import joined
from imfcast.tasks.fanout import progress
from imfcast.tracking.model_files import StoredModel
from imfcast.tracking.models import log_fit
from imfcast.workspace.outputs import write_table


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
