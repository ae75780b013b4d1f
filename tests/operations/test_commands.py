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
from operations.desk import DAYS, FIRST, A, B, bars_of, run_imfcast, times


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
    text = re.sub(r"(?m)^# (\w\S* = )", r"\1", workspace.config.read_text("utf-8"))
    workspace.config.write_text(text, "utf-8")
    switched_on = load_settings(workspace.config)
    assert (switched_on.project, switched_on.recipe()) == ("my-team", written.recipe())
    assert (switched_on.holdings, switched_on.universe) == ({"600519.SH": 100}, "csi300")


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
    assert Record(record_path(workspace, None)).size() == (0, 0, 0)


def test_daily_holds_a_wild_last_bar_back_says_why_and_publishes_once_it_is_corrected(
    desk, inbox, prefect_api
):
    def daily(*arguments):
        environment = os.environ | {"PREFECT_API_URL": prefect_api}
        return run_imfcast(environment, desk.root, "daily", "exports", "--set=model=range", *arguments)

    day, close = DAYS[FIRST + 1], bars_of(A)["close"].iloc[FIRST + 1]
    desk.evening(FIRST, A, B, model="range")
    desk.export(FIRST + 1, B)
    desk.export(FIRST + 1, A, change=times(FIRST + 1, 10))
    (desk.folder / "broken.csv").write_text("no,bars\n")
    done = daily("--json", "--out=new.csv", "--set=language=zh")
    assert done.returncode == 2
    assert re.search(rf"{A} is held back: .*{day:%Y-%m-%d}", done.stderr)
    assert "broken.csv failed" in done.stderr
    assert "Traceback" not in done.stderr
    assert [(row["symbol"], row["live"]) for row in json.loads(done.stdout)] == [(B, False)] * 5
    assert len((desk.root / "new.csv").read_text("utf-8").splitlines()) == 6
    assert re.search(f"{A} 已暂缓发布：.*{day:%Y-%m-%d}", inbox.messages[-1]["message"])
    assert desk.record().query("symbol == @A")["actual"].isna().tolist() == [True, True]

    shown = run_imfcast(os.environ, desk.root, "history").stdout
    assert f"! {A} is held back" in shown
    assert re.search(rf"{B} +range +close +too few to judge \(1 of 60 days\)", shown)
    assert Path(re.search("Report: (.*)", shown)[1]).is_file()
    assert desk.runs("imfcast-history")[0].data.metrics["live.close.step1.n"] == 1

    desk.export(FIRST + 1, A)
    (desk.folder / "broken.csv").unlink()
    done = daily()
    assert (done.returncode, "held back" in done.stdout) == (0, False)
    record = desk.record().query("symbol == @A")
    assert (record["actual"].iloc[0], record["origin"].iloc[-1], record["reference"].iloc[-1]) == (
        close,
        day,
        close,
    )
