"""The command line, as a user meets it: in a process of its own, on a new workspace."""

import io
import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pandas as pd
import psutil
import pyarrow.parquet as pq
import pytest
from synthetic import QUICK, QUICK_FLAGS, random_walk

import imfcast

BARS = random_walk(420)


@pytest.fixture
def home(tmp_path):
    return tmp_path / "工作 区"


@pytest.fixture
def start(tmp_path, home):
    BARS.to_csv(tmp_path / "walk.csv")

    def launch(*arguments, **variables):
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("PREFECT_", "MLFLOW_"))
        }
        return subprocess.Popen(
            [sys.executable, "-m", "imfcast", *arguments],
            cwd=tmp_path,
            env=inherited | {"IMFCAST_HOME": str(home), "HOME": str(tmp_path / "home")} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    return launch


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["forecast", "absent.csv"], "no file or folder"),
        (["forecast", "unclosed.csv"], "close"),
        (["forecast", "short.csv"], "too short a history: 30 bars"),
        (["forecast", "constant.csv"], "constant close"),
        (["forecast", "walk.csv", "--set", "netwrk.hidden=3"], "no setting netwrk"),
        (["forecast", "600519.SH", "--horizon", "400"], "less than or equal to 20"),
        (["forecast", "walk.csv", "--out", "table.xlsx"], ".csv or .parquet"),
        (["forecast", "walk.csv", "--out", "walk.csv"], "is one of the inputs"),
        (["forecast", "walk.csv", "--config", "absent.toml"], "Cannot read the config"),
        (["forecast", "000001"], "000001.SH for the index"),
        (["forecast"], "No series"),
        (["backtest", "walk.csv"], "needs 500"),
        (["reproduce", "pca-gru"], "'pca-lstm' or 'pca-iceemdan-lstm'"),
        (["reproduce", "pca-lstm", "--data", "walk.csv"], "where the paper has 836"),
        (["tune", "walk.csv", "--model", "naive"], "no networks to tune"),
    ],
)
def test_bad_input_gets_exit_2_and_one_line_before_any_server(start, home, tmp_path, arguments, words):
    for name, bars in {
        "unclosed": BARS.drop(columns="close"),
        "short": BARS[:30],
        "constant": BARS * 0 + 7,
    }.items():
        bars.to_csv(tmp_path / f"{name}.csv")
    process = start(*arguments)
    out, err = process.communicate()
    assert (process.returncode, out, err.count("\n")) == (2, "", 1), err
    assert words in err
    assert not (home / "prefect").exists()


def test_with_no_series_the_watchlist_is_the_one_that_init_wrote(start, tmp_path):
    BARS[:30].to_csv(tmp_path / "short.csv")
    start("init", "short.csv").communicate()
    assert "short has too short a history" in start("forecast").communicate()[1]


def test_help_imports_nothing_heavy(start):
    out, err = start("--help", PYTHONPROFILEIMPORTTIME="1").communicate()
    assert all(
        name in out for name in ("forecast", "backtest", "reproduce", "decompose", "tune", "daily", "serve")
    )
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pydantic", "torch", "prefect", "mlflow"}


def test_two_first_runs_at_once_both_succeed_quietly_and_keep_every_record(start, home, tmp_path):
    dead_proxy = {"HTTP_PROXY": "http://127.0.0.1:9", "http_proxy": "http://127.0.0.1:9"}
    plain = start("forecast", "walk.csv", *QUICK_FLAGS, "--out", "table.csv", **dead_proxy)
    as_json = start("forecast", "walk.csv", *QUICK_FLAGS, "--json")
    (text, progress), (document, _) = plain.communicate(), as_json.communicate()
    assert (plain.returncode, as_json.returncode) == (0, 0), progress

    expected = imfcast.forecast(imfcast.read_bars(tmp_path / "walk.csv"), settings=imfcast.Settings(**QUICK))
    assert [row["hi80"] for row in json.loads(document)] == pytest.approx(expected.hi80.tolist(), rel=1e-12)
    written = pd.read_csv(io.StringIO((tmp_path / "table.csv").read_text("utf-8-sig")))
    assert written.hi80.tolist() == pytest.approx(expected.hi80.tolist(), rel=1e-12)
    for row in expected.itertuples():
        assert f"{row.date:%Y-%m-%d}" in text
        assert f"{row.lo80:.2f} - {row.hi80:.2f}" in text
    assert "never trained on or was selected on" in text
    assert str(home / "runs") in text
    assert all(
        line[0].isupper() and "|" not in line and "arning" not in line for line in progress.splitlines()
    )
    assert {path.name for path in tmp_path.iterdir()} == {"walk.csv", "table.csv", home.name}

    with closing(sqlite3.connect(home / "prefect/prefect.db")) as database:
        assert database.execute("select state_type from flow_run").fetchall() == [("COMPLETED",)] * 2
        names = [
            name for (name,) in database.execute("select name from task_run where state_type = 'COMPLETED'")
        ]
        assert database.execute("select count(*) from task_run").fetchone() == (len(names),)
    assert sum(name.startswith("ingest") for name in names) == 2
    assert sum(name.startswith("train imf") for name in names) >= 3


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_leaves_no_process_and_no_damaged_file(start, home):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job passes on "ignore"
    process = start("backtest", "walk.csv", *QUICK_FLAGS, "--set=backtest.refit_every=1")
    assert any(line.startswith("Training") for line in process.stderr)
    family = psutil.Process(process.pid).children(recursive=True)
    assert family
    for member in (process, *family):  # as a terminal does
        member.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=120)
    assert process.returncode == 130
    assert "Traceback" not in err
    assert not psutil.wait_procs(family, timeout=10)[1]
    assert not list(home.rglob("*.partial"))
    assert all(pq.read_table(path).num_columns for path in home.rglob("*.parquet"))
    with closing(sqlite3.connect(home / "prefect/prefect.db")) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]


def test_ctrl_c_ends_a_run_whose_task_never_returns():
    script = (
        "import signal, threading; from concurrent.futures import ThreadPoolExecutor\n"
        "from imfcast.cli.running import exit_soon_after_ctrl_c\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler); exit_soon_after_ctrl_c(0.1)\n"
        "with ThreadPoolExecutor() as pool: pool.submit(threading.Event().wait); signal.raise_signal(signal.SIGINT)"
    )
    assert subprocess.run([sys.executable, "-c", script], timeout=60, check=False).returncode == 130


def test_the_users_own_prefect_profile_is_respected(start, tmp_path):
    (tmp_path / "home/.prefect").mkdir(parents=True)
    profile = 'active = "team"\n[profiles.team]\nPREFECT_API_URL = "http://127.0.0.1:9/api"\n'
    (tmp_path / "home/.prefect/profiles.toml").write_text(profile)
    process = start("forecast", "walk.csv", PREFECT_CLIENT_MAX_RETRIES="0")
    _, err = process.communicate()
    assert process.returncode == 1
    assert "http://127.0.0.1:9/api does not answer" in err
