"""One evening's work. No other flow publishes a forecast or promotes a model."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from prefect import flow, get_run_logger
from prefect.blocks.system import Secret
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.runtime import deployment, flow_run
from prefect.states import Scheduled, State

from imfcast.data.instrument import Instrument
from imfcast.errors import ServiceError, SettingsError
from imfcast.flows import steps
from imfcast.flows.announcing import notify, report
from imfcast.flows.context import Run, start_run
from imfcast.flows.publishing import Publisher
from imfcast.operations import expiry, watchlist
from imfcast.operations.alarm import alarm_on_failure, raise_alarm
from imfcast.operations.evening import Evening
from imfcast.operations.record import Record, record_path
from imfcast.operations.schedule import next_try
from imfcast.operations.versions import Versions
from imfcast.settings.loading import load_settings
from imfcast.settings.run import Settings
from imfcast.tasks.fanout import progress
from imfcast.tasks.ingest import ingest
from imfcast.tracking.outage import Tracker
from imfcast.workspace.home import open_workspace


def report_crash(flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    """Called by the process that started a scheduled run, when that was killed, as for want of memory."""
    if flow_run.deployment_id:
        raise_alarm(f"The evening's run was cut short. The next one finishes its work. ({state.message})")


@flow(name="imfcast-daily", persist_result=False, on_crashed=[report_crash])
def daily(
    config: str | None = None, watchlist: tuple[str, ...] = (), changes: tuple[str, ...] = ()
) -> Evening:
    """Publish a forecast for each series that has a new bar, and score the earlier ones.

    Args:
        config: The TOML file of settings, which is read afresh on every run.
        watchlist: Series to use in place of the config's.
        changes: Settings to change, each as key=value.
    """
    with alarm_on_failure():
        settings = load_settings(config, {"watchlist": list(watchlist) or None}, changes)
        evening = work_evening(settings, lambda: datetime.now().astimezone())
    evening.raise_failures()
    return evening


def work_evening(settings: Settings, clock: Callable[[], datetime]) -> Evening:
    """`clock` is no parameter of the flow, where anyone could backdate a forecast with it."""
    path = record_path(open_workspace(), settings.project)
    with _alone(path), start_run("daily", settings, clock()) as run:
        run = replace(run, folder=run.workspace.new_run_folder(_folder_kind(run), run.now))
        record, evening, tracker = Record(path), Evening(), Tracker(lambda: run.store)
        tags = run.tags | {expiry.RECORD_TAG: record.recall("identity")}
        versions = Versions(tracker, run.fanout.cache, settings.project, tags)
        published = record.size()[0]
        with evening.set_aside("The run"):
            _take_token(settings.daily.token_block)
            pool = _read_watchlist(run, evening)
            watchlist.score(record, pool, evening, run.now)
            exogenous = steps.read_extras(run, [settings.model])
            for work in watchlist.plan_evening(settings, exogenous, record, pool, evening):
                Publisher(run, evening, record, versions, clock).publish(work)
            if record.after(published)["revision"].any():  # the day of a forecast issued anew may have come
                watchlist.score(record, pool, evening, run.now)
        evening.published = record.after(published)
        evening.notices += versions.notices
        with evening.set_aside("The report"):
            report(run, evening, record, versions)
            _expire(run, record, tracker)
        if tracker.outage:
            evening.failures["MLflow"] = ServiceError(
                f"The forecasts are safe in the track record, and the next run logs them. ({tracker.outage})"
            )
        notify(run, evening, record)
        if not evening.failures:
            record.note("done", run.now.isoformat())
        if evening.worth_retrying:
            _try_again(next_try(clock(), settings.daily))
        for line in (evening.summary, *dict.fromkeys(evening.notices)):
            get_run_logger().info("%s", line)
        return evening


@contextmanager
def _alone(record: Path) -> Iterator[None]:
    """One evening at a time on a record. The system frees the lock of a process that is killed."""
    lock = FileLock(record.with_suffix(".lock"))
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        progress.info("Waiting for the other daily run to end")
        held = lock.acquire()
    with held:
        yield


def _take_token(block: str | None) -> None:
    if block:
        try:
            secret = Secret.load(block, _sync=True)  # type: ignore[call-arg]
        except ValueError:
            raise SettingsError(f"Prefect has no Secret block {block}. Correct daily.token_block.") from None
        os.environ["TUSHARE_TOKEN"] = str(secret.get())  # type: ignore[union-attr]


def _read_watchlist(run: Run, evening: Evening) -> list[Instrument]:
    progress.info("Reading bars")
    arguments = (run.settings.data, run.workspace, run.now, run.settings.as_of)
    reads = {
        spec: run.fanout.submit(ingest, (Path(spec).name, (spec, *arguments)), here=True).result
        for spec in watchlist.specs_of(run.settings, evening)
    }
    return watchlist.gather(reads, run.settings, run.workspace, evening, run.now)


def _folder_kind(run: Run) -> str:
    return "-".join(filter(None, [run.command, run.settings.project]))


def _expire(run: Run, record: Record, tracker: Tracker) -> None:
    before, identity = run.now - timedelta(days=run.settings.daily.keep_days), record.recall("identity")
    expiry.expire_folders(run.workspace.runs, _folder_kind(run), before)
    expiry.expire_folders(run.workspace.runs, "history", before)
    expiry.expire_flow_runs(run.workspace.prefect_database, before)
    tracker.attempt(lambda store: expiry.expire_runs(store, run.experiment, identity, before))


def _try_again(when: datetime | None) -> None:
    """Schedule this deployment once more. Under cron or the Task Scheduler, that is their job."""
    if when is None or deployment.id is None:
        return
    with get_client(sync_client=True) as client:
        this = client.read_flow_run(flow_run.id)
        client.create_flow_run_from_deployment(
            deployment.id,
            parameters=this.parameters,
            state=Scheduled(scheduled_time=when),
            name=f"another try at {when:%H:%M}",
            idempotency_key=f"{deployment.id} {when.isoformat()}",
        )
