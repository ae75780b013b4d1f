"""Clearing away old evenings' reports and MLflow runs. Models and the track record never expire."""

import re
import shutil
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from mlflow.entities import Run
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from imfcast.tracking.store import Store

RECORD_TAG, EVENING_TAG = "imfcast.record", "imfcast.evening"


def expire_folders(runs: Path, command: str, before: datetime) -> None:
    for folder in runs.glob("*"):
        named = re.fullmatch(rf"(\d{{8}})-\d{{6}}-{re.escape(command)}-[0-9a-f]{{4}}", folder.name)
        if named and named[1] < f"{before:%Y%m%d}":
            shutil.rmtree(folder, ignore_errors=True)  # a report that is open in a browser can wait


def expire_runs(store: Store, experiment: str, record: str, before: datetime) -> None:
    """Delete this record's evenings. MLflow only hides a deleted run, so its files are removed first."""
    condition = f"tags.`{EVENING_TAG}` LIKE '%'"
    for run in list(_runs(store, [experiment], record, condition)):
        if datetime.fromisoformat(run.data.tags[EVENING_TAG]).date() < before.date():
            get_artifact_repository(run.info.artifact_uri, store.uri).delete_artifacts()
            store.client.delete_run(run.info.run_id)


def end_abandoned_runs(store: Store, experiments: list[str], record: str) -> None:
    """Mark what a killed evening left running. The caller holds the lock, so none of it is still alive."""
    for run in list(_runs(store, experiments, record, "attributes.status = 'RUNNING'")):
        children = f"tags.mlflow.parentRunId = '{run.info.run_id}' AND attributes.status = 'RUNNING'"
        for member in (*store.client.search_runs(experiments, children), run):
            store.client.set_terminated(member.info.run_id, "KILLED")


def _runs(store: Store, experiments: list[str], record: str, condition: str) -> Iterator[Run]:
    token = None
    while True:
        page = store.client.search_runs(
            experiments,
            f"tags.`{RECORD_TAG}` = '{record}' AND {condition}",
            max_results=200,
            page_token=token,
        )
        yield from page
        if not (token := page.token):
            return
