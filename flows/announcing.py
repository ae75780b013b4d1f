"""Telling of an evening: its report, its MLflow run and its notification.

The record notes how far each has got, so the next run makes up for one that was cut short, and no other does.
"""

from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block

from imfcast.errors import ImfcastError, ServiceError, SettingsError
from imfcast.flows.artifacts import show_run
from imfcast.flows.context import Run
from imfcast.notice import Notice
from imfcast.operations import expiry, notification
from imfcast.operations.evening import Evening
from imfcast.operations.history import History, read_history
from imfcast.operations.record import Record
from imfcast.operations.reporting import log_history, write_history
from imfcast.operations.versions import MODELS_EXPERIMENT, Versions
from imfcast.reports import history_page, resolve_language
from imfcast.reports.latest import latest_chart
from imfcast.tasks.fanout import progress
from imfcast.tracking.store import Store

_SHOWN = ["symbol", "target", "date", "reference", "forecast", "lo80", "hi80", "p_up", "version", "live"]


def report(run: Run, evening: Evening, record: Record, versions: Versions) -> None:
    size = str(record.size())
    if size in ("(0, 0, 0)", record.recall("reported")):
        return
    progress.info("Writing the report")
    failures = [Notice(line, line) for line in evening.failure.splitlines()]
    history = read_history(record, (*failures, *dict.fromkeys(evening.notices)))
    language = resolve_language(run.settings.language)
    evening.report = write_history(history, history_page(history, language), run.folder)
    evening.mlflow_run = versions.tracker.attempt(lambda store: _log(store, run, record, history, versions))
    show_run(
        run, history.latest[_SHOWN], latest_chart(history, language), evening.mlflow_run, history.notices
    )


def _log(store: Store, run: Run, record: Record, history: History, versions: Versions) -> str:
    experiments = [run.experiment, store.experiment(MODELS_EXPERIMENT)]
    expiry.end_abandoned_runs(store, experiments, record.recall("identity"))
    tags = {**versions.tags, expiry.EVENING_TAG: run.now.isoformat()}
    with store.run(run.experiment, run.settings.name or f"evening {run.now:%Y-%m-%d}", tags) as run_id:
        log_history(store, run_id, history, run.folder)
        record.note("reported", str(record.size()))
    return run_id


def notify(run: Run, evening: Evening, record: Record) -> None:
    """Each forecast is sent once, and each failure once a day."""
    rows = record.after(int(record.recall("notified") or 0))
    rows = rows[rows["superseded"].isna()]
    rows = rows[rows["origin"] == rows.groupby("symbol")["origin"].transform("max")]
    failed = f"{run.now:%Y-%m-%d} {list(evening.failures)}"
    if rows.empty and (not evening.failures or failed == record.recall("notified of failure")):
        return
    settings = run.settings
    title, text = notification.message(
        rows, evening.failure, settings.project, resolve_language(settings.language) == "zh"
    )
    try:
        notification.send(title, text)
        if settings.daily.notify_block:
            _send_to_block(settings.daily.notify_block, title, text)
    except ImfcastError as error:
        evening.notices.append(Notice(f"The notification was not sent. {error}", f"通知未能发出。{error}"))
    else:
        record.note("notified", str(record.size()[0]))
        record.note("notified of failure", failed)


def _send_to_block(slug: str, title: str, text: str) -> None:
    try:
        block = Block.load(slug, _sync=True)  # type: ignore[call-arg]
    except ValueError:
        block = None
    if not isinstance(block, NotificationBlock):
        raise SettingsError(f"Prefect has no notification block {slug}. Correct daily.notify_block.")
    try:
        with block.raise_on_failure():
            for heading, part in notification.in_parts(title, text, notification.SMALLEST_LIMIT):
                block.notify(part, heading, _sync=True)  # type: ignore[call-arg,unused-coroutine]
    except Exception as error:  # its text would hold the block's URL
        raise ServiceError(
            f"The block {slug} failed with {type(error).__name__}. Check its settings."
        ) from None
