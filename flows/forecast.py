"""A forecast for each series, from models fitted on all that is known now."""

from prefect import flow

from imfcast.data.clock import with_its_age
from imfcast.pipeline.plan import plan_forecast
from imfcast.results import Forecast, Saved
from imfcast.runs.forecasting import forecast_all, with_paths
from imfcast.runs.stage_tables import StageTables
from imfcast.settings.run import Settings
from imfcast.tasks.context import FLOW_OPTIONS, start_run
from imfcast.tasks.saving import save_forecasts


@flow(name="imfcast-forecast", **FLOW_OPTIONS)
def forecast(settings: Settings) -> tuple[list[Forecast], Saved]:
    """Fit a model on each series of the watchlist, and forecast from its last bar."""
    with start_run("forecast", settings) as run:
        pool = run.read_series(settings.watchlist)
        pool = pool if settings.as_of else [with_its_age(series, run.now) for series in pool]
        plans = plan_forecast(pool, settings, run.read_extras([settings.model]))
        tables = StageTables()
        fits = with_paths(list(forecast_all(run.runner, plans, tables)), settings)
        return [found for fit in fits for found in fit.forecasts], save_forecasts(run, fits, tables)
