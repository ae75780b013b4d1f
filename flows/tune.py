"""A search for each component's hyperparameters."""

from prefect import flow

from imfcast.results import Saved, Tuning
from imfcast.runs.tuning import plan_tuning, search
from imfcast.settings.run import Settings
from imfcast.tasks.context import FLOW_OPTIONS, start_run
from imfcast.tasks.saving import save_tuning


@flow(name="imfcast-tune", **FLOW_OPTIONS)
def tune(settings: Settings) -> tuple[Tuning, Saved]:
    """Search with optuna, on validation days only, and write the best settings as a TOML file."""
    with start_run("tune", settings) as run:
        plans = plan_tuning(run.read_series(settings.watchlist), settings, run.read_extras([settings.model]))
        result = search(run.runner, plans, settings)
        return result, save_tuning(run, result, [series for plan in plans for series in plan.pool])
