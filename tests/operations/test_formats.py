"""What imfcast 0.1 stored must stay readable. Its own code wrote format1/, which is never regenerated."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from imfcast.data.load import from_frame
from imfcast.distribution.table import QUANTILE_COLUMNS
from imfcast.errors import DataError
from imfcast.operations import record_format
from imfcast.operations.live_scores import history_of
from imfcast.operations.record import Record, as_text
from imfcast.operations.replay import replay
from imfcast.operations.scoring import follow
from imfcast.tracking import registry
from imfcast.tracking.pyfunc import _load_pyfunc
from imfcast.tracking.store import Store
from imfcast.workspace.records import fingerprint
from operations.desk import DAYS, FIRST, A, Desk, at, bars_of, name_of

FOLDER = Path(__file__).parent / "format1"
SETTINGS = Desk(FOLDER).settings(network={"hidden": 2})


def series_until(day):
    return from_frame(bars_of(A).iloc[: day + 1], A, SETTINGS.data)


def format1(folder, *edits):
    with closing(sqlite3.connect(folder / "forecasts.db")) as database:
        database.executescript(";".join([(FOLDER / "record.sql").read_text(), *edits]))
    return folder / "forecasts.db"


def stored(path):
    with closing(sqlite3.connect(path)) as database:
        return pd.read_sql("SELECT rowid, * FROM forecasts", database), record_format.format_of(database)


@pytest.fixture
def record(tmp_path):
    return Record(format1(tmp_path))


def test_migrating_format_1_keeps_every_value_and_note(tmp_path):
    path = format1(tmp_path)
    before, _ = stored(path)
    record = Record(path)
    after, found = stored(path)
    pd.testing.assert_frame_equal(after[before.columns], before, check_exact=True)
    assert (found, record.recall("identity")) == (2, "4fb03ea071b44f79977e5dd2be110fe6")
    assert as_text(record.rows())["actual_date"].fillna("").tolist() == ["2024-01-26", "", "", ""]


def test_a_migration_that_is_cut_short_leaves_format_1(tmp_path, monkeypatch):
    path = format1(tmp_path)
    before, _ = stored(path)
    monkeypatch.setattr(
        record_format, "_FROM_FORMAT_1", record_format._FROM_FORMAT_1 + "; SELECT disk_full()"
    )
    with pytest.raises(Exception, match="disk_full"):
        Record(path)
    after, found = stored(path)
    assert found == 1
    pd.testing.assert_frame_equal(after, before)


def test_a_record_of_format_1_is_scored_and_added_to(record):
    follow(record, series_until(FIRST + 3), record.unsettled(), at(FIRST + 3))
    rows = record.rows()
    assert rows["actual"].tolist() == bars_of(A)["close"][rows["date"]].tolist()
    assert rows["issued"].iloc[0] == at(FIRST)
    assert history_of(rows).scores["n"].tolist() == [2, 2]
    record.publish(pd.concat([rows, rows.assign(model="other")]))
    assert record.size() == (8, 8, 0)
    with pytest.raises(DataError, match="kept no bars"):
        replay(record, A, DAYS[FIRST].date())


def test_a_wrong_close_that_format_1_took_for_good_is_corrected(tmp_path):
    edits = (
        "UPDATE forecasts SET actual = 429.4 WHERE actual IS NOT NULL",
        "UPDATE forecasts SET reference = 429.4 WHERE origin = '2024-01-26'",
    )
    record = Record(format1(tmp_path, *edits))
    follow(record, series_until(FIRST + 1), record.unsettled(), at(FIRST + 1, 21))
    assert record.replaced_outcomes()[["old", "new"]].to_numpy().tolist() == [[429.4, 42.94]]
    assert record.to_reissue()["origin"].tolist() == [DAYS[FIRST + 1]]


def test_a_forecast_of_format_1_from_a_bar_dated_in_the_future_is_superseded(tmp_path):
    record = Record(
        format1(tmp_path, "UPDATE forecasts SET origin = '2024-06-26' WHERE origin = '2024-01-26'")
    )
    assert record.rows()["superseded"].notna().tolist() == [False, False, True, True]
    assert set(history_of(record.rows()).latest["origin"]) == {DAYS[FIRST]}


def test_a_model_of_format_1_gives_the_forecast_that_it_gave_then(record):
    table = _load_pyfunc(FOLDER / "model").predict(bars_of(A).iloc[: FIRST + 2])
    then = record.rows().tail(2)
    assert table[QUANTILE_COLUMNS].to_numpy() == pytest.approx(then[QUANTILE_COLUMNS].to_numpy(), rel=1e-6)


def test_a_champion_of_imfcast_0_1_serves_on_without_retraining_whatever_it_left_in_the_cache(desk, record):
    name, store = name_of(A), Store(desk.workspace)
    experiment = store.experiment("imfcast-models")
    with store.run(experiment, name) as run_id:
        logged = store.client.create_logged_model(experiment, "model", run_id)
    shutil.copytree(FOLDER / "model", desk.root / "model" / "data" / "fitted")
    store.client.log_model_artifacts(logged.model_id, str(desk.root / "model"))
    texts = {"seen_bars.json": (FOLDER / "seen_bars.json").read_text()}
    registry.promote(store, registry.register(store, name, logged.model_uri, texts, {"fit": "7fa89bd1"}))
    (desk.workspace.cache / "champions").mkdir(parents=True)
    shutil.copy(
        FOLDER / "champion.parquet", desk.workspace.cache / "champions" / f"{fingerprint(name)}.parquet"
    )

    evening = desk.evening(FIRST + 1, A, network={"hidden": 2})
    assert (evening.trained, evening.failures, set(evening.published["version"])) == ({}, {}, {f"{name}/1"})
    then = record.rows().tail(2)[QUANTILE_COLUMNS].to_numpy()
    assert evening.published[QUANTILE_COLUMNS].to_numpy() == pytest.approx(then, rel=1e-6)
    stages = list((evening.report.parent / "stages").iterdir())
    assert {path.stem for path in stages} == {
        "bars",
        "features",
        "principal_components",
        "imfs",
        "component_forecasts",
    }
    assert pd.read_parquet(evening.report.parent / "stages" / "bars.parquet")[
        "close"
    ].tolist() == pytest.approx(bars_of(A)["close"].iloc[FIRST - 19 : FIRST + 2].tolist())
    assert sum(path.stat().st_size for path in stages) < 60_000
