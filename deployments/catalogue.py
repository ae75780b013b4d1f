"""The deployments that `imfcast serve` registers."""

from typing import Any

from prefect import Flow
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from imfcast import __version__
from imfcast.deployments.forms import Schema, form_schema, form_values
from imfcast.flows.backtest import backtest
from imfcast.flows.daily import daily
from imfcast.flows.forecast import forecast
from imfcast.flows.rank import backtest_universe, rank
from imfcast.flows.reproduce import reproduce
from imfcast.flows.tune import tune
from imfcast.settings.loading import load_settings
from imfcast.settings.run import Settings
from imfcast.settings.scope import UNIVERSE_BACKTEST

# Those that a person starts, each with the settings that its form leads with.
FORMS: list[tuple[Flow[..., Any], list[str]]] = [
    (forecast, ["watchlist", "horizon", "target", "model", "as_of"]),
    (backtest, ["watchlist", "backtest.models", "backtest.test_start", "horizon", "target"]),
    (rank, ["universe", "bars", "train_on", "as_of"]),
    (backtest_universe, ["universe", "bars", "train_on", "backtest.test_start", "backtest.end"]),
    (reproduce, ["reproduce.paper", "reproduce.series", "reproduce.seeds"]),
    (tune, ["watchlist", "model", "tune.trials", "tune.end"]),
]


def daily_deployment(settings: Settings, parameters: dict[str, Any]) -> RunnerDeployment:
    """`parameters` say where the settings are, so that each run reads them afresh."""
    schedule = Cron(settings.daily.schedule, timezone=settings.daily.timezone)
    return _deployment(daily, settings, parameters=parameters, schedule=schedule)


def morning_deployment(settings: Settings, parameters: dict[str, Any]) -> RunnerDeployment:
    schedule = Cron(settings.daily.morning_schedule, timezone=settings.daily.timezone)
    return _deployment(
        daily, settings, "morning", parameters=parameters | {"morning": True}, schedule=schedule
    )


def form_deployment(
    flow: Flow[..., Any], leading: list[str], settings: Settings
) -> tuple[RunnerDeployment, Schema]:
    """And its form's schema. The form opens with the settings that `imfcast serve` was started with."""
    command = UNIVERSE_BACKTEST if flow is backtest_universe else flow.name.removeprefix("imfcast-")
    if flow is backtest:
        settings = load_settings(settings, defaults={"horizon": 1})
    values = form_values(settings, command, leading)
    schema = form_schema(flow.parameters.model_dump_for_openapi(), command, leading)
    return _deployment(
        flow, settings, parameters={"settings": values}, enforce_parameter_schema=False
    ), schema


def _deployment(flow: Flow[..., Any], settings: Settings, kind: str = "", **options: Any) -> RunnerDeployment:
    name = "-".join(filter(None, [settings.project, kind or flow.name.removeprefix("imfcast-")]))
    return RunnerDeployment.from_flow(
        flow, name, version=__version__, entrypoint_type=EntrypointType.MODULE_PATH, **options
    )
