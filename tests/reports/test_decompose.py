import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from synthetic import QUICK, QUICK_FLAGS, random_walk
from typer.testing import CliRunner

from imfcast import InputError
from imfcast.cli.app import app
from imfcast.data.load import from_frame
from imfcast.data.settings import DataSettings
from imfcast.evaluation.mode_study import mean_period, revisions_of, study_of
from imfcast.reports.decomposition import decomposition_page
from imfcast.settings.recipe import DecompositionSettings

SETTINGS = DecompositionSettings(**QUICK["decomposition"])

FLAGS = [flag for flag in QUICK_FLAGS if "decomposition" in flag]


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("IMFCAST_HOME", str(tmp_path / "home"))
    random_walk(300).to_csv(tmp_path / "WALK.csv")
    return tmp_path / "WALK.csv"


def decompose(*arguments):
    return CliRunner().invoke(app, ["decompose", *map(str, arguments), *FLAGS], catch_exceptions=False)


def series_of(close):
    bars = pd.DataFrame({"close": close}, pd.bdate_range("2015-01-05", periods=len(close), name="date"))
    return from_frame(bars, "WAVES", DataSettings())


def test_two_planted_cycles_come_out_with_their_periods_and_shares():
    days = np.arange(600)
    close = 100 + np.sin(2 * np.pi * days / 9) + 2 * np.sin(2 * np.pi * days / 60)
    summary = study_of(series_of(close), SETTINGS.model_copy(update={"trials": 20})).summary
    fast, slow = (
        summary.loc[summary["period"].between(0.85 * p, 1.15 * p), "variance_share"].sum() for p in (9, 60)
    )
    assert fast > 0.15 and slow > 2 * fast and fast + slow > 0.9
    assert summary["variance_share"].sum() == pytest.approx(1)


def test_a_period_is_twice_the_days_between_crossings():
    assert mean_period(np.sin(2 * np.pi * (np.arange(200) + 2.5) / 20)) == 20
    assert np.isnan(mean_period(np.ones(10)))


def test_a_revision_is_the_change_from_a_days_first_reading_to_a_later_one():
    close = random_walk(200)["close"]
    now, earlier = revisions_of(close, SETTINGS), revisions_of(close[:-5], SETTINGS)
    for readings in (now.first, now.latest):
        assert readings.sum(axis=1).to_numpy() == pytest.approx(
            np.log(close / close.iloc[-1])[-60:].to_numpy()
        )
    day = close.index[-6]
    assert now.first.loc[day, "imf1"] == pytest.approx(earlier.latest.loc[day, "imf1"])
    assert now.first.loc[day, "imf1"] != pytest.approx(now.latest.loc[day, "imf1"], rel=0.01)
    assert list(now.sizes) == [1, 5, 20] and (now.sizes > 0.05).all(axis=None)


def test_a_steady_trend_is_never_revised():
    close = pd.Series(100 * 1.001 ** np.arange(200))
    assert revisions_of(close, SETTINGS).sizes.loc["residue"].to_numpy() == pytest.approx(0, abs=1e-9)


def test_a_short_smooth_series_with_no_imfs_still_gets_a_page():
    html = decomposition_page(study_of(series_of(np.linspace(10, 11, 30)), SETTINGS), "en")
    assert "0 IMFs and a residue" in html and "nan%" not in html


def test_the_command_writes_components_that_add_up_and_say_that_they_looked_ahead(file):
    out = file.with_name("modes.csv")
    said = decompose(
        file, "--start", "2015-03-02", "--end", "2015-12-31", "--out", out, "--set", "language=en"
    )
    table = pd.read_csv(out, index_col="date")
    assert (table.index[0], table.index[-1]) == ("2015-03-02", "2015-12-31") and table["looked_ahead"].all()
    closes = random_walk(300)["close"]["2015-03-02":"2015-12-31"].to_numpy()
    assert table.filter(regex="imf|residue").sum(axis=1).to_numpy() == pytest.approx(closes)
    assert "looked ahead" in said.stdout and "entropy" in said.stdout
    report = Path(said.stdout.partition("Report: ")[2].splitlines()[0])
    assert "have looked ahead" in report.read_text(encoding="utf-8")


def test_json_is_all_that_goes_to_stdout(file):
    rows = json.loads(decompose(file, "--json").stdout)
    assert len(rows) == 300 and rows[0]["date"] == "2015-01-05" and "imf1" in rows[0]


@pytest.mark.parametrize(("flags", "words"), [
    (["--start", "last week"], "is not a clear date. Write it like"),
    (["--start", "2016-01-01", "--end", "2015-06-01"], "Give an earlier --start"),
    (["--start", "2030-01-01"], "has 0 bars in that period"),
    (["--end", "2015-01-20"], "needs 30"),
    (["--out", "modes.xlsx"], "end the name with .csv"),
])  # fmt: skip
def test_bad_input_is_refused_with_its_remedy(file, flags, words):
    with pytest.raises(InputError, match=words):
        decompose(file, *flags)


def test_one_series_must_be_chosen_among_several(file):
    both = file.with_name("both.csv")
    pd.concat([random_walk(50, seed).assign(symbol=name) for seed, name in enumerate(["AAA", "BBB"])]).to_csv(
        both
    )
    with pytest.raises(InputError, match="Choose one with --symbol"):
        decompose(both)
    with pytest.raises(InputError, match="holds 2 files"):
        decompose(file.parent)
    assert "BBB: ICEEMDAN" in decompose(both, "--symbol", "BBB").stdout


def test_a_gbk_console_gets_chinese_whole_and_a_mark_for_what_it_lacks(tmp_path):
    file, home = tmp_path / "茅台🚀.csv", tmp_path / "工作 区"
    random_walk(100).to_csv(file)
    environment = os.environ | {"PYTHONIOENCODING": "gbk", "IMFCAST_HOME": str(home)}
    command = [sys.executable, "-m", "imfcast", "decompose", file, *FLAGS]
    done = subprocess.run(command, env=environment, capture_output=True)
    said = done.stdout.decode("gbk")
    assert done.returncode == 0 and "茅台?: ICEEMDAN" in said and said.count("?") == 1
    assert Path(said.partition("Report: ")[2].splitlines()[0]).is_file()
