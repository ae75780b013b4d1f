"""An evening whose Prefect cannot start goes on, or says why not."""

import errno
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import psutil
import pytest
from typer.testing import CliRunner

from imfcast.cli.app import app
from imfcast.errors import DataError, ServiceError, SettingsError
from imfcast.operations import notification
from imfcast.operations.notification import alarm_on_failure
from imfcast.servers.prefect_database import prepared
from imfcast.workspace.home import Workspace


@pytest.fixture
def sent(monkeypatch):
    messages = []
    monkeypatch.setattr(notification, "send", lambda title, text: messages.append(f"{title}: {text}"))
    return messages


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("IMFCAST_HOME", str(tmp_path))
    monkeypatch.setattr("imfcast.cli.running.exit_soon_after_ctrl_c", lambda: None)
    with mock.patch.dict(os.environ):  # the command sets Prefect's variables
        yield Workspace(tmp_path)


@pytest.fixture
def database(tmp_path, template, prefect_api):
    copy = tmp_path / "prefect.db"
    with (
        closing(sqlite3.connect(template.prefect_database)) as live,
        closing(sqlite3.connect(copy)) as target,
    ):
        live.backup(target)
    shutil.copy(template.prefect / "schema-version.txt", tmp_path)
    return copy


def daily(*arguments):
    CliRunner().invoke(app, ["daily", *arguments], catch_exceptions=False)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"no database" * 100,
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:200_000] + b"\xff" * 20_000 + data[220_000:],
    ],
    ids=["overwritten", "emptied", "cut short", "some pages"],
)
def test_a_damaged_database_is_set_aside_and_a_new_one_is_made(database, damage, caplog):
    with prepared(database) as is_new:
        assert not is_new
    database.write_bytes(damaged := damage(database.read_bytes()))
    with prepared(database) as is_new:
        assert is_new
        assert not list(database.parent.glob("prefect.db*"))
    assert database.with_name("damaged.db").read_bytes() == damaged
    assert f"{database} was damaged" in caplog.text


def test_a_full_disk_notifies_with_the_file_and_the_remedy(workspace, sent, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
    with pytest.raises(OSError, match="No space"):
        daily("sample:sp500")
    (message,) = sent
    assert f"FAILED: Cannot use {workspace.prefect_database}: the disk is full. Free some" in message


def test_a_read_only_disk_notifies_with_the_file_and_the_remedy(workspace, sent, monkeypatch):
    def refuse(path, *_, **__):
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    monkeypatch.setattr(Path, "write_text", refuse)
    with pytest.raises(OSError, match="Read-only"):
        daily("sample:sp500")
    (message,) = sent
    assert f"{workspace.prefect / 'schema-version.txt'}: the disk is read-only. Mount it" in message


def test_a_server_that_dies_on_starting_notifies_with_its_log_and_the_cause(workspace, sent):
    os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = "nonsense://"
    with pytest.raises(ServiceError):
        daily("sample:sp500")
    (message,) = sent
    assert "NoSuchModuleError" in message
    assert str(workspace.prefect / "temporary-server.log") in message


@pytest.mark.parametrize("schema", ["current", "older"])
def test_bad_input_leaves_no_server_behind_and_never_cuts_a_migration_short(workspace, database, schema):
    workspace.prefect.mkdir()
    database.rename(workspace.prefect_database)
    stamp = version("prefect") if schema == "current" else "3.0.0"
    (workspace.prefect / "schema-version.txt").write_text(stamp)
    others = set(psutil.Process().children())
    with pytest.raises(DataError, match="no file or folder"):
        CliRunner().invoke(app, ["forecast", "missing.csv"], catch_exceptions=False)
    assert (workspace.prefect / "temporary-server.log").exists() == (schema == "current")
    assert set(psutil.Process().children()) <= others
    assert (workspace.prefect / "schema-version.txt").read_text() == stamp


def test_a_config_that_cannot_be_read_notifies(workspace, sent):
    workspace.config.write_text("watchlist = [")
    with pytest.raises(SettingsError):
        daily()
    (message,) = sent
    assert f"{workspace.config} is not valid TOML" in message


def test_a_failure_is_sent_once_however_many_blocks_it_passes(sent):
    with pytest.raises(KeyError), alarm_on_failure("Outer."), alarm_on_failure():
        raise KeyError("close")
    assert sent == ["imfcast: FAILED: KeyError: 'close'"]


def test_a_server_ends_when_its_parent_is_killed(tmp_path):
    script = (
        "import pathlib, time; from imfcast.servers.child_server import child_server\n"
        "with child_server('temporary', 0, pathlib.Path.cwd(), 'x', {'PREFECT_HOME': '.'}) as server:\n"
        "    print(server.process.pid, flush=True); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE) as parent:
        server = psutil.Process(int(parent.stdout.readline()))
        parent.kill()  # and it is not waited for yet
        assert psutil.wait_procs([server], 30)[1] == []
