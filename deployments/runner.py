"""The deployments of `imfcast serve`: registering them, and running what is scheduled or asked for in the UI."""

import signal
from collections.abc import Callable
from datetime import datetime
from typing import Any
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import PrefectClient, get_client
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from imfcast import __version__
from imfcast.deployments.forms import Schema, form_schema, form_values
from imfcast.errors import ServiceError
from imfcast.flows.backtest import backtest
from imfcast.flows.daily import daily
from imfcast.flows.forecast import forecast
from imfcast.flows.rank import backtest_universe, rank
from imfcast.flows.reproduce import reproduce
from imfcast.flows.tune import tune
from imfcast.operations.morning import has_overnight_extra
from imfcast.operations.record import Record, record_path
from imfcast.operations.schedule import is_before_the_auction, last_due, was_missed
from imfcast.settings.loading import load_settings
from imfcast.settings.run import Settings
from imfcast.settings.scope import UNIVERSE_BACKTEST
from imfcast.workspace.home import Workspace

_RUNS_AT_A_TIME = 3  # so that a long backtest or two do not hold up the evening
_POLL_SECONDS = 3


async def run_deployments(
    workspace: Workspace,
    settings: Settings,
    parameters: dict[str, Any],
    private_server: bool,
    ready: Callable[[bool], None],
) -> None:
    """Until Ctrl-C or SIGTERM. `ready` is told whether a missed evening is being made up for.

    The evenings that pass while the machine sleeps need nothing here: Prefect schedules runs ahead, and starts
    the late ones on waking. Those that pass while this is stopped are not kept, so one run stands in for them.
    """
    runner = Runner("imfcast", query_seconds=_POLL_SECONDS, prefetch_seconds=0, limit=_RUNS_AT_A_TIME)
    is_scheduled, now = bool(settings.watchlist or settings.universe), datetime.now().astimezone()
    missed = is_scheduled and _was_missed(workspace, settings)
    async with get_client() as client:
        ids = []
        for flow, leading in FORMS:
            deployment, schema = form_deployment(flow, leading, settings)
            ids.append(await runner.aadd_deployment(deployment))
            # A deployment is registered with its flow's schema, which the form's values do not fit.
            form = {"parameter_openapi_schema": schema, "enforce_parameter_schema": True}
            await client.update_deployment(ids[-1], DeploymentUpdate.model_validate(form))
        if settings.watchlist and has_overnight_extra(settings, workspace, now):
            ids.append(await runner.aadd_deployment(daily_deployment(settings, parameters, morning=True)))
            if is_before_the_auction(now, settings.daily):
                await client.create_flow_run_from_deployment(ids[-1], name="catching up on the morning")
        if is_scheduled:
            ids.append(await runner.aadd_deployment(daily_deployment(settings, parameters)))
        if private_server:
            await _end_abandoned(client, ids)
        if missed:
            due = last_due(now, settings.daily)
            await client.create_flow_run_from_deployment(ids[-1], name=f"catching up on {due:%Y-%m-%d}")
    signal.signal(signal.SIGINT, runner.handle_sigterm)
    ready(missed)
    try:
        await runner.start()
    except ExceptionGroup as errors:  # it gives up after three requests in a row have failed
        where = (
            f"{workspace.prefect / 'prefect-server.log'} says why" if private_server else "Check that server"
        )
        raise ServiceError(
            f"Prefect's server stopped answering ({str(errors.exceptions[0])[:100]}). {where}. Then start "
            "imfcast serve again."
        ) from None


# Those that a person starts, each with the settings that its form leads with.
FORMS: list[tuple[Flow[..., Any], list[str]]] = [
    (forecast, ["watchlist", "horizon", "target", "model", "as_of"]),
    (backtest, ["watchlist", "backtest.models", "backtest.test_start", "horizon", "target"]),
    (rank, ["universe", "bars", "train_on", "as_of"]),
    (backtest_universe, ["universe", "bars", "train_on", "backtest.test_start", "backtest.end"]),
    (reproduce, ["reproduce.paper", "reproduce.series", "reproduce.seeds"]),
    (tune, ["watchlist", "model", "tune.trials", "tune.end"]),
]


def daily_deployment(
    settings: Settings, parameters: dict[str, Any], morning: bool = False
) -> RunnerDeployment:
    """`parameters` say where the settings are, so that each run reads them afresh."""
    name, cron = (
        ("morning", settings.daily.morning_schedule) if morning else ("daily", settings.daily.schedule)
    )
    schedule = Cron(cron, timezone=settings.daily.timezone)
    return _deployment(daily, settings, name, parameters=parameters | {"morning": morning}, schedule=schedule)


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


def _was_missed(workspace: Workspace, settings: Settings) -> bool:
    done = Record(record_path(workspace, settings.project)).recall("done")
    return was_missed(
        datetime.fromisoformat(done) if done else None, datetime.now().astimezone(), settings.daily
    )


async def _end_abandoned(client: PrefectClient, deployments: list[UUID]) -> None:
    """Runs of a process that was killed would show as running for ever."""
    unfinished = FlowRunFilter.model_validate(
        {
            "deployment_id": {"any_": deployments},
            "state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}},
        }
    )
    for run in await client.read_flow_runs(flow_run_filter=unfinished):
        await client.set_flow_run_state(run.id, Crashed(message="imfcast serve was killed."), force=True)
