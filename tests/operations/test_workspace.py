"""A workspace that is moved or copied, and one that is left alone for two years."""

import re
import shutil
import sqlite3
import uuid
from contextlib import closing
from datetime import timedelta

import httpx
import mlflow
import pandas as pd
import pytest

from imfcast.operations import expiry
from imfcast.operations.record import Record, record_path
from imfcast.servers.access import password_of
from imfcast.servers.both import mlflow_server
from imfcast.tracking.store import Store
from imfcast.workspace.home import Workspace
from operations.desk import FIRST, A, at, eventually, name_of

OPTIONS = {"model": "range", "daily": {"keep_days": 10}}
NAME = name_of(A, "range")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def locations(workspace):
    with closing(sqlite3.connect(workspace.mlflow_database)) as database:
        return set(re.findall(r"'(file:[^']*?)/mlflow/artifacts", "".join(database.iterdump())))


def test_a_copy_never_touches_the_original_and_keeps_its_pin_once_that_is_gone(desk, monkeypatch):
    first = desk.evening(FIRST, A, **OPTIONS)
    desk.client.set_registered_model_alias(NAME, "pinned", "1")
    copy = Workspace(shutil.copytree(desk.workspace.root, desk.root / "副本 100%25"))
    original = contents(desk.workspace.root)
    monkeypatch.setenv("IMFCAST_HOME", str(copy.root))
    second = desk.evening(FIRST + 15, A, **OPTIONS)  # which expires the first
    assert contents(desk.workspace.root) == original
    assert [path.parts[-3] for path in copy.artifacts.rglob("report.html")] == [second.mlflow_run]
    assert locations(copy) == {copy.root.as_uri()}

    shutil.rmtree(desk.workspace.root)
    shutil.rmtree(copy.cache)
    monkeypatch.setenv("IMFCAST_HOME", str(copy.root.rename(desk.root / "moved")))
    third = desk.evening(FIRST + 16, A, **OPTIONS)
    assert (third.failures, third.trained) == ({}, {})
    assert list(third.published["version"]) == list(first.published["version"])
    assert not desk.workspace.root.exists()
    assert not copy.root.exists()


def test_artifacts_that_an_earlier_copy_wrote_into_the_original_are_fetched(desk):
    store = Store(desk.workspace)
    with store.run(store.experiment("mine"), "run") as run_id:
        store.client.log_text(run_id, "kept", "note.txt")
    copy = Workspace(desk.root / "copy")
    shutil.copytree(desk.workspace.mlflow, copy.mlflow, ignore=shutil.ignore_patterns("artifacts"))
    client = Store(copy).client
    shutil.rmtree(desk.workspace.root)
    assert [found.path for found in client.list_artifacts(run_id)] == ["note.txt"]


def test_a_damaged_mlflow_database_is_named_and_the_evening_publishes(desk):
    desk.workspace.mlflow_database.write_text("no database" * 100)
    evening = desk.evening(FIRST, A, model="range")
    assert len(evening.published) == 2
    assert "mlflow.db: file is not a database" in evening.failure


def test_a_model_downloads_from_the_served_mlflow_over_http(desk, monkeypatch):
    published = desk.evening(FIRST, A, model="range").published
    moved = Workspace(desk.workspace.root.rename(desk.root / "工作 区"))
    with mlflow_server(Store(moved), 0) as server:
        server.wait("/health")
        search = f"{server.url}/api/2.0/mlflow/registered-models/search"
        assert httpx.get(search).status_code == 401
        assert "file:" not in httpx.get(search, auth=("imfcast", password_of(moved))).text
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "imfcast")
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", password_of(moved))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
        remote = mlflow.MlflowClient()
        assert remote.get_model_version_download_uri(NAME, "1").startswith("mlflow-artifacts:/models/")
        model = mlflow.pyfunc.load_model(f"models:/{NAME}@champion")
        again = model.predict(pd.read_csv(desk.folder / f"{A}.csv"))
        assert list(again["hi80"]) == pytest.approx(list(published["hi80"]))

        monkeypatch.setenv("IMFCAST_HOME", str(desk.root / "colleague"))
        added = desk.evening(FIRST, A, model="naive")
        assert not added.failures
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    direct = Store(moved).client
    assert "report.html" in [found.path for found in direct.list_artifacts(added.mlflow_run)]
    assert direct.get_model_version(name_of(A, "naive"), "1").source.startswith(moved.artifacts.as_uri())


def copy_of(database, path):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(database)) as live, closing(sqlite3.connect(path)) as target:
        live.backup(target)
    return path


class Evenings:
    """Notes the rows that a real evening adds to a database, in any table, and adds them again for other days."""

    ID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"

    def __init__(self, path):
        self.path, self.before = path, self.rows(path)

    @staticmethod
    def rows(path):
        with closing(sqlite3.connect(path)) as database:
            tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            return {(name, row) for (name,) in tables for row in database.execute(f'SELECT * FROM "{name}"')}

    def note(self):
        self.added = self.rows(self.path) - self.before
        self.new_ids = set(re.findall(self.ID, str(self.added))) - set(re.findall(self.ID, str(self.before)))

    def repeat(self, day):
        ids = {old: str(uuid.uuid4()) if "-" in old else uuid.uuid4().hex for old in self.new_ids}

        def changed(value):
            if not isinstance(value, str) or len(value) < 19:
                return value
            return re.sub(
                r"^\d{4}-\d\d-\d\d(?=[ T])", day, re.sub(self.ID, lambda m: ids.get(m[0], m[0]), value)
            )

        with closing(sqlite3.connect(self.path)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            for table, row in self.added:
                marks = ",".join("?" * len(row))
                database.execute(f'INSERT OR IGNORE INTO "{table}" VALUES ({marks})', list(map(changed, row)))


def test_two_years_of_evenings_level_off(desk, template):
    desk.evening(FIRST, A, model="range")
    workspace, store = desk.workspace, Store(desk.workspace)
    prefect, runs = Evenings(template.prefect_database), Evenings(workspace.mlflow_database)
    desk.evening(FIRST + 1, A, model="range")
    eventually(
        lambda: {"events", "log"} <= {table for table, _ in Evenings.rows(prefect.path) - prefect.before}
    )
    prefect.note()
    prefect.path = copy_of(prefect.path, workspace.prefect_database)
    runs.note()
    assert {"flow_run", "task_run", "log", "artifact", "events"} <= {table for table, _ in prefect.added}
    assert {"runs", "metrics", "tags"} <= {table for table, _ in runs.added}

    identity, sizes = Record(record_path(workspace, None)).recall("identity"), []
    for day in pd.bdate_range("2024-07-01", "2026-06-30"):
        for database in (prefect, runs):
            database.repeat(f"{day:%Y-%m-%d}")
        if day.weekday() == 4:
            before = at(day) - timedelta(days=28)
            expiry.expire_flow_runs(prefect.path, before)
            expiry.expire_runs(store, store.experiment("imfcast-daily"), identity, before)
        if f"{day:%Y-%m-%d}" in ("2024-12-27", "2026-06-26"):
            sizes.append([(len(Evenings.rows(d.path)), d.path.stat().st_size) for d in (prefect, runs)])
    for (early_rows, early_bytes), (rows, size) in zip(*sizes, strict=True):
        assert rows <= early_rows
        assert size < 1.1 * early_bytes
    assert len(desk.runs("imfcast-daily")) == 23  # four weeks before the last Friday, that day, and two since
    assert desk.aliases(NAME) == {"champion": 1}


def test_an_evening_expires_the_workspaces_old_flow_runs_and_those_of_history(desk, template):
    desk.evening(FIRST, A, **OPTIONS)
    store = Store(desk.workspace)
    old = int(at(FIRST).timestamp() * 1000)
    for experiment, command in ((expiry.HISTORY_EXPERIMENT, "history"), ("imfcast-backtest", "backtest")):
        run = store.client.create_run(store.experiment(experiment), old, {"command": command})
        store.client.set_terminated(run.info.run_id)
    with closing(sqlite3.connect(copy_of(template.prefect_database, desk.workspace.prefect_database))) as own:
        for table in ("flow_run", "task_run"):
            own.execute(f"UPDATE {table} SET updated = ?", [f"{at(FIRST):%Y-%m-%d} 11:30:00"])
        own.commit()
        count = "SELECT count(*) FROM task_run"
        desk.evening(FIRST + 1, A, **OPTIONS)
        assert own.execute(count).fetchone()[0] > 0
        desk.evening(FIRST + 15, A, **OPTIONS)
        assert own.execute(count).fetchone()[0] == 0
    assert (len(desk.runs(expiry.HISTORY_EXPERIMENT)), len(desk.runs("imfcast-backtest"))) == (0, 1)
