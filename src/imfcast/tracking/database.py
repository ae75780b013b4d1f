"""MLflow's database in the workspace: making it, and keeping its paths inside the workspace wherever that goes."""

import os
import re
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit
from urllib.request import url2pathname

import mlflow
from filelock import FileLock
from sqlalchemy import URL

from imfcast.errors import ServiceError
from imfcast.workspace.files import PARTIAL_SUFFIX, atomic
from imfcast.workspace.home import Workspace

# MLflow stores absolute URIs, and has no call that changes them.
_LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}
_IN_A_WORKSPACE = re.compile(r"(file:.*/mlflow/artifacts)(/.*)?")


def sqlite_uri(path: Path) -> str:
    return URL.create("sqlite", database=path.as_posix()).render_as_string()


def path_of(uri: str) -> Path | None:
    """None for an artifact that is not on a local disk."""
    parts = urlsplit(uri)
    share = f"//{parts.netloc}" if parts.netloc else ""
    return Path(url2pathname(share + parts.path)) if parts.scheme == "file" else None


def open_database(workspace: Workspace) -> str:
    """Its URI, once it exists and names no file of another workspace."""
    database = workspace.mlflow_database
    workspace.mlflow.mkdir(exist_ok=True)
    with FileLock(workspace.mlflow / "create.lock"):
        if not database.exists():
            _create(database)
        with _opened(database) as connection:
            _relocate(connection, workspace)
    return sqlite_uri(database)


@contextmanager
def _opened(database: Path) -> Iterator[sqlite3.Connection]:
    """One transaction."""
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
            yield connection
    except sqlite3.DatabaseError as error:
        raise StoreError(
            f"Cannot use {database}: {error}. If its disk is in order, restore it from a backup, or move it away."
        ) from None


class StoreError(ServiceError, OSError):
    """An OSError too, so that an evening goes on without MLflow."""


def _create(database: Path) -> None:
    """A creation that is raced or cut short breaks the database for good, so it only ever appears whole."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, atomic(database) as scratch:
        mlflow.MlflowClient(sqlite_uri(made := Path(folder, "new.db")))
        shutil.copyfile(made, scratch)


def _relocate(connection: sqlite3.Connection, workspace: Workspace) -> None:
    """After a move, a copy or a restore, point every location at this workspace, in one transaction."""
    root = workspace.artifacts.as_uri()

    def is_stale(uri: str | None) -> bool:
        found = _IN_A_WORKSPACE.fullmatch(uri or "")
        return found is not None and found[1] != root

    experiments = dict(connection.execute("SELECT experiment_id, artifact_location FROM experiments"))
    if experiments.get(0, f"{root}/0") != f"{root}/0":  # MLflow puts its Default under the current folder
        connection.execute(
            "UPDATE experiments SET artifact_location = ? WHERE experiment_id = 0", [f"{root}/0"]
        )
    if not any(map(is_stale, experiments.values())):
        return
    for table, columns in _LOCATIONS.items():
        for column in columns:
            for row, uri in connection.execute(f"SELECT rowid, {column} FROM {table}").fetchall():
                if is_stale(uri):
                    moved = root + uri.rpartition("/mlflow/artifacts")[2]
                    if table != "experiments":
                        _fetch(path_of(uri), path_of(moved))
                    connection.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", [moved, row])


def _fetch(old: Path | None, new: Path | None) -> None:
    """A copy that imfcast 0.1.0 has run in left its newer artifacts in the original."""
    if old and new and not new.exists() and os.access(old, os.R_OK | os.X_OK):
        shutil.copytree(old, partial := new.with_suffix(PARTIAL_SUFFIX), dirs_exist_ok=True)
        partial.rename(new)


def purge_runs(workspace: Workspace, run_ids: Sequence[str]) -> None:
    """Remove these runs' rows. `mlflow gc` would also empty the user's bin of experiments, and leave the datasets."""
    if not run_ids:
        return
    with _opened(workspace.mlflow_database) as connection:
        runs = [(run_id,) for run_id in run_ids]
        for table in ("metrics", "latest_metrics", "params", "tags", "runs"):
            connection.executemany(f"DELETE FROM {table} WHERE run_uuid = ?", runs)
        connection.executemany("DELETE FROM inputs WHERE ? IN (source_id, destination_id)", runs)
        connection.execute("DELETE FROM input_tags WHERE input_uuid NOT IN (SELECT input_uuid FROM inputs)")
        connection.execute("DELETE FROM datasets WHERE dataset_uuid NOT IN (SELECT source_id FROM inputs)")


@cache
def allow_percent_in_install_path() -> None:
    """MLflow hands alembic its own folder unescaped, where a % is taken for a reference to another option."""
    if "%" not in mlflow.__file__:
        return
    from alembic.config import Config

    set_option = Config.set_main_option

    def set_escaped(self: Config, name: str, value: str) -> None:
        set_option(self, name, value.replace("%", "%%") if name == "script_location" else value)

    Config.set_main_option = set_escaped  # type: ignore[method-assign]
