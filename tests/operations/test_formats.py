"""What format 1 wrote must stay readable, so format1/ is never regenerated once that format is released.

To make a new format's folder, change FOLDER and run: PYTHONPATH=tests python -m operations.test_formats
"""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest

from imfcast.data.load import from_frame
from imfcast.distribution.table import QUANTILE_COLUMNS
from imfcast.evaluation.held_out import held_out_scores
from imfcast.operations.entries import issued, settled
from imfcast.operations.history import history_of
from imfcast.operations.record import Record
from imfcast.pipeline import local
from imfcast.pipeline.plan import plan_forecast
from imfcast.tracking.model_files import StoredModel, load_model, save_model
from imfcast.tracking.pyfunc import Forecaster
from operations.desk import FIRST, A, Desk, at, bars_of

FOLDER = Path(__file__).parent / "format1"
SETTINGS = Desk(FOLDER).settings(network={"hidden": 2})


def series_until(day):
    return from_frame(bars_of(A).iloc[: day + 1], A, SETTINGS.data)


@pytest.fixture
def record(tmp_path):
    with closing(sqlite3.connect(tmp_path / "forecasts.db")) as database:
        database.executescript((FOLDER / "record.sql").read_text())
    return Record(tmp_path / "forecasts.db")


def test_a_record_of_format_1_is_read_scored_and_added_to(record):
    assert record.size() == (4, 1)
    record.settle(settled(record.unsettled(), series_until(FIRST + 3)))
    rows = record.rows()
    assert rows["actual"].tolist() == bars_of(A)["close"][rows["date"]].tolist()
    assert rows["issued"].iloc[0] == at(FIRST)
    assert history_of(rows).scores["n"].tolist() == [2, 2]
    record.publish(pd.concat([rows, rows.assign(model="other")]))
    assert record.size() == (8, 8)


def test_a_model_of_format_1_gives_the_forecast_that_it_gave_then(record):
    table = Forecaster(load_model(FOLDER / "model")).predict(bars_of(A).iloc[: FIRST + 2])
    then = record.rows().tail(2)
    assert table[QUANTILE_COLUMNS].to_numpy() == pytest.approx(then[QUANTILE_COLUMNS].to_numpy(), rel=1e-6)


def regenerate():
    (plan,) = plan_forecast([series_until(FIRST)], SETTINGS, {})
    with ThreadPoolExecutor(1) as threads:
        sample = plan.sample(local.prepare(plan, threads), plan.folds[0])
        model = local.fit(sample, threads)
    shutil.rmtree(FOLDER, ignore_errors=True)
    scores = held_out_scores(sample, model, plan.label)
    stored = StoredModel(plan.label, model, scores, {})
    save_model(stored, FOLDER / "model")
    with TemporaryDirectory() as scratch:
        record = Record(Path(scratch, "forecasts.db"))
        for day in (FIRST, FIRST + 1):
            series = series_until(day)
            record.publish(issued(Forecaster(stored).predict(series.bars), series, at(day), "model/1"))
            record.settle(settled(record.unsettled(), series))
        with closing(sqlite3.connect(record.path)) as database:
            lines = [*database.iterdump(), "PRAGMA user_version = 1;"]
    (FOLDER / "record.sql").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    regenerate()
