"""Evenings on which a vendor's bars are wrong and then corrected, and replaying what they published."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import imfcast
from imfcast.cli.app import app
from imfcast.distribution.table import QUANTILE_COLUMNS
from imfcast.errors import DataError, ImfcastError
from imfcast.operations.record import record_path
from operations.desk import DAYS, FIRST, A, B, at, bars_of, name_of, run_evening, times

NAME = name_of(A, "range")


def replayed(symbol, day):
    return CliRunner().invoke(app, ["replay", symbol, f"{DAYS[day]:%Y-%m-%d}"], catch_exceptions=False).stdout


def test_a_forecast_from_a_corrected_bar_is_issued_anew_by_a_model_that_never_saw_the_wrong_one(desk, inbox):
    settings = desk.settings(model="range")
    desk.export(FIRST, A, change=times(FIRST, 1.04))
    wrong = run_evening(settings, at(FIRST)).published
    desk.export(FIRST, A)
    again = run_evening(settings, at(FIRST, 21))
    assert again.trained == {f"{NAME}/2": "past bars have changed"}
    right = imfcast.forecast({A: bars_of(A).iloc[: FIRST + 1]}, settings=settings)
    assert again.published[QUANTILE_COLUMNS].to_numpy() == pytest.approx(right[QUANTILE_COLUMNS].to_numpy())
    assert again.published["live"].all()
    assert f"{right['lo80'][0]:.2f}" in inbox.messages[1]["message"]
    first = desk.record().query("revision == 0")
    assert first["forecast"].tolist() == wrong["forecast"].tolist()
    assert (first["superseded"] == at(FIRST, 21)).all()
    assert replayed(A, FIRST).count("matches: 2 rows") == 2


def test_a_wild_bar_in_a_file_of_several_symbols_holds_back_its_own_alone(desk):
    desk.folder.mkdir()
    bars = {A: times(FIRST, 10)(bars_of(A)), B: bars_of(B)}
    pd.concat(own.iloc[: FIRST + 1].assign(symbol=s) for s, own in bars.items()).to_csv(
        desk.folder / "all.csv"
    )
    evening = run_evening(desk.settings(model="range"), at(FIRST))
    assert (list(evening.failures), set(evening.published["symbol"])) == ([A], {B})


def test_a_correction_that_comes_with_the_next_bar_is_issued_anew_from_its_own_day(desk):
    settings = desk.settings(model="range")
    desk.evening(FIRST, A, B, model="range")
    desk.export(FIRST + 1, A, change=times(FIRST + 1, 1.04))
    run_evening(settings, at(FIRST + 1))
    evening = desk.evening(FIRST + 2, A, B, model="range")
    anew = evening.published.query("revision == 1")
    assert list(zip(anew["symbol"], anew["origin"], anew["live"], strict=True)) == [
        (A, DAYS[FIRST + 1], False),
        (A, DAYS[FIRST + 1], True),
    ]
    assert set(anew["reference"]) == {bars_of(A)["close"].iloc[FIRST + 1]}
    scored = desk.record().query("symbol == @A and date <= @DAYS[@FIRST + 2]")
    assert scored["actual"].tolist() == bars_of(A)["close"][scored["date"]].tolist()
    corrections = pd.read_csv(evening.report.parent / "corrections.csv")
    assert corrections["new"].dropna().tolist() == [bars_of(A)["close"].iloc[FIRST + 1]]


def test_a_longer_horizon_adds_no_rows_to_a_published_forecast(desk):
    desk.evening(FIRST, A, model="range")
    longer = desk.evening(FIRST, model="range", horizon=4)
    assert longer.published.empty
    assert "horizon of 4 applies from the next bar" in longer.notices[-1].en
    desk.evening(FIRST, model="range", horizon=4, target="close,open")
    assert desk.record().groupby("target")["step"].max().to_dict() == {"close": 2, "open": 4}


def test_replay_needs_the_record_alone_and_notices_an_edited_row(desk):
    mood = pd.Series(np.random.default_rng(0).standard_normal(len(DAYS)), DAYS.rename("date"), name="mood")
    mood.to_csv(desk.root / "mood.csv")
    options = {
        "model": "pca-lstm",
        "features": {"extras": [{"name": "mood", "file": str(desk.root / "mood.csv")}]},
    }
    desk.evening(FIRST, A, **options)
    desk.export(FIRST + 1, A, change=lambda bars: bars.iloc[5:] * [0.9, 0.9, 0.9, 0.9, 1])
    run_evening(desk.settings(**options), at(FIRST + 1))
    for folder in (desk.folder, desk.workspace.cache, desk.workspace.mlflow):
        shutil.rmtree(folder)
    (desk.root / "mood.csv").unlink()
    assert all("matches: 2 rows" in replayed("sh600001", day) for day in (FIRST, FIRST + 1))
    with pytest.raises(DataError, match=f"The nearest is from {DAYS[FIRST + 1]:%Y-%m-%d}"):
        replayed(A, FIRST + 5)
    with closing(sqlite3.connect(record_path(desk.workspace, None))) as database, database:
        database.execute("UPDATE forecasts SET hi80 = hi80 + 0.01 WHERE step = 2")
    with pytest.raises(ImfcastError, match="differs"):
        replayed(A, FIRST)
