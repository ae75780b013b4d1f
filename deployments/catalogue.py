"""The deployments that `imfcast serve` registers."""

from typing import Any

from prefect import Flow
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from imfcast import __version__
from imfcast.flows.backtest import backtest
from imfcast.flows.daily import daily
from imfcast.flows.forecast import forecast
from imfcast.flows.reproduce import reproduce
from imfcast.flows.tune import tune
from imfcast.settings.loading import load_settings
from imfcast.settings.run import Settings


def daily_deployment(settings: Settings, parameters: dict[str, Any]) -> RunnerDeployment:
    """`parameters` say where the settings are, so that each run reads them afresh."""
    schedule = Cron(settings.daily.schedule, timezone=settings.daily.timezone)
    return _deployment(daily, settings, parameters=parameters, schedule=schedule)


def form_deployments(settings: Settings) -> list[RunnerDeployment]:
    """Those that a person starts. Their forms open with the settings that `imfcast serve` was started with."""
    one_step = load_settings(settings, defaults={"horizon": 1})
    forms: dict[Flow[..., Any], Settings] = {
        forecast: settings,
        backtest: one_step,
        reproduce: settings.model_copy(update={"watchlist": ()}),
        tune: settings,
    }
    return [
        _deployment(
            flow, settings, parameters={"settings": values.model_dump(mode="json", exclude_none=True)}
        )
        for flow, values in forms.items()
    ]


def _deployment(flow: Flow[..., Any], settings: Settings, **options: Any) -> RunnerDeployment:
    name = "-".join(filter(None, [settings.project, flow.name.removeprefix("imfcast-")]))
    return RunnerDeployment.from_flow(
        flow, name, version=__version__, entrypoint_type=EntrypointType.MODULE_PATH, **options
    )
