"""The steps of an evening. Nothing else publishes a forecast or promotes a model.

The record notes how far the report and the notification have got, so the next run makes up for one that was
cut short, and no other repeats them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta

from filelock import FileLock, Timeout

from imfcast.data.instrument import Instrument
from imfcast.errors import ImfcastError, Notice, ServiceError
from imfcast.operations import books, expiry, morning, notification, schedule, watchlist
from imfcast.operations.digest import Digest, read_digest
from imfcast.operations.evening import Evening
from imfcast.operations.history_outputs import log_history, write_history
from imfcast.operations.live_scores import History, read_history
from imfcast.operations.publishing import Publisher
from imfcast.operations.record import Record, record_path
from imfcast.operations.status import note_status, status_after
from imfcast.operations.universe import publish_list
from imfcast.operations.versions import MODELS_EXPERIMENT, Versions
from imfcast.pipeline.runner import progress
from imfcast.runs.run import Run
from imfcast.runs.stage_tables import StageTables
from imfcast.tracking.describe import data_parameters, subject_of
from imfcast.tracking.store import Store, Tracker
from imfcast.workspace.cache import Cache
from imfcast.workspace.home import open_workspace
from imfcast.workspace.outputs import write_tables

# A notification's title and text, from the digest, the symbols with new forecasts, and whether anything failed.
Composer = Callable[[Digest, set[str], bool], tuple[str, str]]
STAGE_DAYS = 21  # of each symbol, in the stages' tables


@contextmanager
def taking_turns(project: str | None) -> Iterator[None]:
    """One run at a time on a record. The system frees the lock of a process that is killed."""
    lock = FileLock(record_path(open_workspace(), project).with_suffix(".lock"))
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        progress.info("Waiting for the other daily run to end")
        held = lock.acquire()
    with held:
        yield


class DailyRun:
    """An evening or a morning. Call `publish`, then `unreported` and `report`, then `finish`."""

    def __init__(self, run: Run, clock: Callable[[], datetime]) -> None:
        self._kind = "-".join(filter(None, [run.command, run.settings.project]))
        self.run = replace(run, folder=run.workspace.new_run_folder(self._kind, run.now))
        self.record, self.evening = Record(record_path(run.workspace, run.settings.project)), Evening()
        self._identity, self._tracker = self.record.recall("identity"), Tracker(lambda: self.run.store)
        self._tags = run.tags | {expiry.RECORD_TAG: self._identity}
        cache = Cache(run.workspace.cache)
        versions = Versions(self._tracker, cache, run.settings.project, self._tags, self.evening.notices)
        self.publisher = Publisher(
            self.run, self.evening, self.record, versions, clock, StageTables(STAGE_DAYS)
        )
        self._now = run.now if run.settings.as_of is None else schedule.evening_of(run.settings.as_of)
        self._pool: list[Instrument] = []
        self._rows_before = self.record.size()[0]

    def publish(self) -> None:
        """The watchlist, the holdings and the universe. The failure of one is its own."""
        settings = self.run.settings
        with self.evening.set_aside("The run"):
            self._publish_forecasts()
        if settings.morning:
            return
        with self.evening.set_aside("The holdings"):
            books.score_books(self.record, self._pool, self.run.now)
            if settings.holdings:
                self.evening.assessed = books.publish_book(
                    self.record, self._pool, settings, self.publisher.clock()
                )
        if settings.universe:
            with self.evening.set_aside("The ranking"):
                publish_list(self.publisher)

    def _publish_forecasts(self) -> None:
        run, record, evening = self.run, self.record, self.evening
        self._pool = pool = watchlist.read(run, evening)
        watchlist.score(record, pool, evening, run.now)
        exogenous = run.read_extras([run.settings.model])
        if earlier := watchlist.plan_reissues(run.settings, exogenous, record, pool):
            for work in earlier:
                replace(self.publisher, tables=StageTables(1)).publish(work)
            watchlist.score(record, pool, evening, run.now)  # their days may have come
        work = watchlist.plan_tonight(run.settings, exogenous, record, pool, evening)
        self.publisher.publish(
            morning.ready(work, exogenous, evening, run.now) if run.settings.morning else work
        )

    def next_try(self) -> datetime | None:
        now, evening, settings = self.publisher.clock(), self.evening, self.run.settings
        if not settings.morning:
            return schedule.next_try(now, settings.daily) if evening.worth_retrying else None
        if evening.worth_retrying and schedule.is_before_the_auction(now, settings.daily):
            return schedule.next_morning_try(now, schedule.auction_on(now))
        return schedule.next_morning_try(now, evening.waiting_until)

    def unreported(self) -> History | None:
        """The history, if it has changed since the last report."""
        size = self.record.size()
        if not any(size) or str(size) == self.record.recall("reported"):
            return None
        return read_history(
            self.record, self._now, tuple(dict.fromkeys(self.evening.notices)), self._digest()
        )

    def _digest(self) -> Digest:
        evening = self.evening
        status = status_after(self.record, self.run.now, self.run.settings, evening.read, evening.failures)
        with evening.set_aside("The run"):  # on a full disk, the notification must still go out
            note_status(self.record, status)
        return read_digest(self.record, self._now, status=status)

    def report(self, history: History, page: str) -> None:
        """Write the run's folder, and log it in MLflow."""
        self.evening.report = write_history(history, page, self.run.folder)
        write_tables(self.publisher.tables.files(), self.run.folder)
        self.evening.mlflow_run = self._tracker.attempt(lambda store: self._log(store, history))

    def _log(self, store: Store, history: History) -> str:
        run = self.run
        expiry.end_abandoned_runs(
            store, [run.experiment, store.experiment(MODELS_EXPERIMENT)], self._identity
        )
        tags = self._tags | {expiry.EVENING_TAG: run.now.isoformat()}
        symbols = [series.symbol for series in self._pool] or [str(run.settings.universe or "")]
        name = f"{subject_of(symbols)} {'morning' if run.settings.morning else 'evening'} {run.now:%Y-%m-%d}"
        with store.run(run.experiment, run.settings.name or name.strip(), tags) as run_id:
            log_history(store, run_id, history, run.folder, data_parameters(self._pool) if self._pool else {})
            self.record.note("reported", str(self.record.size()))
        return run_id

    def expire(self) -> None:
        run = self.run
        before = run.now - timedelta(days=run.settings.daily.keep_days)
        expiry.expire_folders(run.workspace.runs, self._kind, before)
        expiry.expire_folders(run.workspace.runs, "history", before)
        expiry.expire_flow_runs(run.workspace.prefect_database, before)
        self._tracker.attempt(lambda store: expiry.expire_runs(store, run.experiment, self._identity, before))

    def finish(self, compose: Composer, also_send: Callable[[str, str], None]) -> Evening:
        """Send the notification, whose title and text `also_send` gets too."""
        evening = self.evening
        evening.published = self.record.after(self._rows_before)
        if outage := self._tracker.outage:
            evening.failures["MLflow"] = ServiceError(
                Notice(
                    f"The forecasts are safe in the track record, and the next run logs them. ({outage})",
                    f"预测已安全写入历史记录，下次运行时会补记到 MLflow。（{outage}）",
                )
            )
        evening.digest = self._digest()
        self._notify(compose, also_send)
        if not evening.failures and not self.run.settings.morning:
            self.record.note("done", self.run.now.isoformat())
        return evening

    def _notify(self, compose: Composer, also_send: Callable[[str, str], None]) -> None:
        """Each forecast is sent once, a failure once a day, and a silent feed once a session."""
        record, evening = self.record, self.evening
        fresh = set(record.symbols(after=int(record.recall("notified") or 0)))
        silent = {symbol: behind for symbol, behind in evening.behind.items() if behind > 1}
        trouble = (
            f"{self.run.now:%Y-%m-%d} {list(evening.failures)} {silent}" if evening.failures else str(silent)
        )
        others = str(record.fetch("SELECT (SELECT COUNT(*) FROM lists) + (SELECT COUNT(*) FROM books)")[0][0])
        is_news = fresh or others != (record.recall("notified of others") or "0")
        is_trouble = (evening.failures or silent) and trouble != record.recall("notified of failure")
        if not is_news and not is_trouble:
            return
        title, text = compose(evening.digest, fresh, bool(evening.failures))
        try:
            notification.send(title, text)
            also_send(title, text)
        except ImfcastError as error:
            evening.notices.append(
                Notice(f"The notification was not sent. {error}", f"通知未能发出。{error}")
            )
        else:
            record.note("notified", str(record.size()[0]))
            record.note("notified of others", others)
            record.note("notified of failure", trouble)
