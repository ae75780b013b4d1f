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

_OF_ONE_COMMAND = {"watchlist", "backtest", "reproduce", "tune", "daily", "serve"}


def daily_deployment(settings: Settings, parameters: dict[str, Any]) -> RunnerDeployment:
    """`parameters` say where the settings are, so that each run reads them afresh."""
    schedule = Cron(settings.daily.schedule, timezone=settings.daily.timezone)
    return _deployment(daily, settings, parameters=parameters, schedule=schedule)


def form_deployments(settings: Settings) -> list[RunnerDeployment]:
    """Those that a person starts. Their forms open with the settings that `imfcast serve` was started with."""
    return [
        _with_form(forecast, settings, ["watchlist", "as_of"]),
        _with_form(backtest, load_settings(settings, defaults={"horizon": 1}), ["watchlist", "backtest"]),
        _with_form(reproduce, settings, ["reproduce"]),
        _with_form(tune, settings, ["watchlist", "tune"]),
    ]


def _with_form(flow: Flow[..., Any], settings: Settings, leading: list[str]) -> RunnerDeployment:
    """The form starts with the `leading` fields, and leaves out those of other commands."""
    hidden = _OF_ONE_COMMAND - set(leading)
    values = settings.model_dump(mode="json", exclude_none=True, exclude=hidden)
    deployment = _deployment(flow, settings, parameters={"settings": values})
    schema = deployment._parameter_openapi_schema.model_copy(deep=True)
    fields = schema.definitions["Settings"]["properties"]
    order = [name for name in dict.fromkeys([*leading, *fields]) if name not in hidden]
    schema.definitions["Settings"]["properties"] = {
        name: fields[name] | {"position": position} for position, name in enumerate(order)
    }
    deployment._parameter_openapi_schema = schema
    return deployment


def _deployment(flow: Flow[..., Any], settings: Settings, **options: Any) -> RunnerDeployment:
    name = "-".join(filter(None, [settings.project, flow.name.removeprefix("imfcast-")]))
    return RunnerDeployment.from_flow(
        flow, name, version=__version__, entrypoint_type=EntrypointType.MODULE_PATH, **options
    )
