"""init, daily and history, as they are typed."""

import json
import os
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from imfcast.cli.app import app
from imfcast.errors import DataError, SettingsError
from imfcast.operations.record import Record, record_path
from imfcast.settings.loading import load_settings
from imfcast.workspace.home import Workspace
from operations.desk import FIRST, A, B, run_imfcast


def typed(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("IMFCAST_HOME", str(tmp_path))
    return Workspace(tmp_path)


def test_init_writes_a_config_whose_every_comment_can_be_switched_on(workspace):
    pairs = ["horizon=3", "network.hidden=8", "daily.keep_days=7", "data.columns.close=结算价"]
    assert "imfcast serve" in typed("init", "sh600519", "sample:sp500", *(f"--set={pair}" for pair in pairs))
    written = load_settings(workspace.config)
    assert written == load_settings(flags={"watchlist": ["sh600519", "sample:sp500"]}, pairs=pairs)
    text = re.sub(r"(?m)^# (\w+ = )", r"\1", workspace.config.read_text("utf-8"))
    workspace.config.write_text(text, "utf-8")
    switched_on = load_settings(workspace.config)
    assert (switched_on.project, switched_on.recipe()) == ("my-team", written.recipe())


def test_init_refuses_a_missing_file_and_keeps_a_config_that_is_there(workspace):
    with pytest.raises(DataError, match="no file"):
        typed("init", "nowhere.csv")
    typed("init", A)
    with pytest.raises(SettingsError, match="--force"):
        typed("init", B)
    assert load_settings(workspace.config).watchlist == (A,)
    typed("init", B, "--force")
    assert load_settings(workspace.config).watchlist == (B,)


def test_daily_and_history_say_how_to_begin(workspace):
    with pytest.raises(SettingsError, match="imfcast init"):
        typed("daily")
    assert "imfcast daily" in typed("history")
    assert json.loads(typed("history", "--json")) == []
    assert Record(record_path(workspace, None)).size() == (0, 0)


def test_daily_publishes_the_good_symbols_and_history_shows_them(desk, prefect_api):
    desk.evening(FIRST, A, model="range")
    desk.export(FIRST + 1, A)
    (desk.folder / "broken.csv").write_text("no,bars\n")
    environment = os.environ | {"PREFECT_API_URL": prefect_api}
    done = run_imfcast(
        environment, desk.root, "daily", "exports", "--set=model=range", "--json", "--out=new.csv"
    )
    assert done.returncode == 2
    assert "broken.csv failed" in done.stderr
    assert "Traceback" not in done.stderr
    assert [row["live"] for row in json.loads(done.stdout)] == [False] * 5
    assert len((desk.root / "new.csv").read_text("utf-8").splitlines()) == 6

    shown = run_imfcast(environment, desk.root, "history", "600001").stdout
    assert re.search(rf"{A} +range +close +too few to judge \(1 of 60 days\)", shown)
    assert Path(re.search("Report: (.*)", shown)[1]).is_file()
    assert desk.runs("imfcast-history")[0].data.metrics["live.close.step1.n"] == 1
