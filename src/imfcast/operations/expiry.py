"""Clearing away old evenings' reports and runs. Models, experiments and the track record never expire."""

import re
import shutil
import sqlite3
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from mlflow.entities import ViewType
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from imfcast.tracking.database import path_of, purge_runs, sqlite_uri
from imfcast.tracking.store import Store, every

HISTORY_EXPERIMENT = "imfcast-history"
RECORD_TAG, EVENING_TAG = "imfcast.record", "imfcast.evening"
_OLD_FLOW_RUNS = """
SELECT id FROM flow_run WHERE updated < :before AND state_type IS NOT 'SCHEDULED'
AND NOT EXISTS (SELECT 1 FROM task_run WHERE flow_run_id = flow_run.id AND updated >= :before)
"""


def expire_folders(runs: Path, command: str, before: datetime) -> None:
    for folder in runs.glob("*"):
        named = re.fullmatch(rf"(\d{{8}})-\d{{6}}-{re.escape(command)}-[0-9a-f]{{4}}", folder.name)
        if named and named[1] < f"{before:%Y%m%d}":
            shutil.rmtree(folder, ignore_errors=True)  # a report that is open in a browser can wait


def expire_runs(store: Store, experiment: str, record: str, before: datetime) -> None:
    """Delete this record's evenings, and the runs of `imfcast history`.

    MLflow only hides a deleted run, so its files are removed first, and in the workspace's database its rows after.
    """
    is_own = store.uri == sqlite_uri(store.workspace.mlflow_database)
    view = ViewType.ALL if is_own else ViewType.ACTIVE_ONLY
    evenings = f"tags.`{RECORD_TAG}` = '{record}' AND tags.`{EVENING_TAG}` LIKE '%'"
    ours = every(store.client.search_runs, [experiment], evenings, view)
    old = [run for run in ours if run.data.tags[EVENING_TAG] < f"{before:%Y-%m-%d}"]
    history = store.client.get_experiment_by_name(store.prefixed(HISTORY_EXPERIMENT))
    if history and is_own:
        condition = f"tags.command = 'history' AND attributes.start_time < {before.timestamp() * 1000:.0f}"
        old += every(store.client.search_runs, [history.experiment_id], condition, view)
    for run in old:
        _delete_artifacts(store, run.info.artifact_uri)
        if not is_own:
            store.client.delete_run(run.info.run_id)
    if is_own:
        purge_runs(store.workspace, [run.info.run_id for run in old])


def _delete_artifacts(store: Store, uri: str) -> None:
    """A database of the user's own may name the folder of the workspace that this one was copied from."""
    folder = path_of(uri)
    if folder is None:
        get_artifact_repository(uri, store.uri).delete_artifacts()
    elif folder.parent.parent == store.workspace.artifacts:
        shutil.rmtree(folder.parent, ignore_errors=True)


def expire_flow_runs(database: Path, before: datetime) -> None:
    """From the workspace's own Prefect database, whose space is then used again.

    Prefect's API leaves the logs and events to background work, which a temporary server does not live to do.
    """
    if not database.exists():
        return
    limit = {"before": f"{before.astimezone(UTC):%Y-%m-%d %H:%M:%S}"}
    # Damage is dealt with when its server next starts.
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(database, timeout=60)) as connection:
        connection.execute("PRAGMA foreign_keys = ON")
        for old in connection.execute(_OLD_FLOW_RUNS, limit).fetchall():
            with connection:  # one at a time, so that the server never waits for long
                for table in ("artifact", "artifact_collection"):
                    connection.execute(f"DELETE FROM {table} WHERE flow_run_id = ?", old)
                connection.execute("DELETE FROM flow_run WHERE id = ?", old)  # and its tasks and states
        for table, time in (("log", "timestamp"), ("events", "occurred"), ("event_resources", "occurred")):
            with connection:
                connection.execute(f"DELETE FROM {table} WHERE {time} < :before", limit)


def end_abandoned_runs(store: Store, experiments: list[str], record: str) -> None:
    """Mark what a killed evening left running. The caller holds the lock, so none of it is still alive."""
    running = f"tags.`{RECORD_TAG}` = '{record}' AND attributes.status = 'RUNNING'"
    for run in list(every(store.client.search_runs, experiments, running)):
        children = f"tags.mlflow.parentRunId = '{run.info.run_id}' AND attributes.status = 'RUNNING'"
        for member in (*store.client.search_runs(experiments, children), run):
            store.client.set_terminated(member.info.run_id, "KILLED")
