"""The track record, its outcomes and its scores, with no server."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from loopback.market import split

from imfcast.data.load import from_frame
from imfcast.data.settings import DataSettings
from imfcast.distribution.table import QUANTILE_COLUMNS
from imfcast.errors import DataError, ServiceError
from imfcast.operations.entries import issued, settled
from imfcast.operations.history import ENOUGH, history_of, of_symbols
from imfcast.operations.record import KEY, Record
from operations.desk import DAYS, A, B, at, bars_of

BARS = bars_of(A).iloc[:120]


def series_of(bars, symbol=A):
    return from_frame(bars, symbol, DataSettings())


SERIES = series_of(BARS)


def rows_from(day, now=None, symbol=A, target="close", version="m/1"):
    """Two steps from this bar, with a band of 1% around the last close."""
    reference = BARS["close"].iloc[day]
    table = pd.DataFrame({"step": [1, 2], "date": DAYS[day + 1 : day + 3]}).assign(
        symbol=symbol, model="m", target=target, origin=DAYS[day], date_estimated=False, reference=reference,
        p_up=0.5, actual=np.nan,
        **dict(zip(QUANTILE_COLUMNS, reference * np.array([0.98, 0.99, 0.995, 1, 1.005, 1.01, 1.02]), strict=True)),
    )  # fmt: skip
    return issued(table, SERIES.until(DAYS[day].date()), now or at(day), version)


@pytest.fixture
def record(tmp_path):
    return Record(tmp_path / "forecasts.db")


@given(
    st.lists(st.tuples(st.integers(10, 13), st.sampled_from([A, "it's; --", "名"])), min_size=1, max_size=6)
)
def test_whatever_is_published_again_the_first_issue_stands(issues):
    with TemporaryDirectory() as folder:
        record = Record(Path(folder, "forecasts.db"))
        tables = [rows_from(day, symbol=symbol, version=f"m/{n}") for n, (day, symbol) in enumerate(issues)]
        for table in tables:
            record.publish(table)
        kept = record.rows()
    first = pd.concat(tables).drop_duplicates(KEY).sort_values(KEY, ignore_index=True)
    pd.testing.assert_frame_equal(kept, first[kept.columns], check_dtype=False, check_exact=True)


def test_an_outcome_is_written_once(record):
    record.publish(rows_from(10))
    for actual in (7.0, 8.0):
        record.settle(rows_from(10).head(1).assign(actual=actual))
    assert record.rows()["actual"].fillna(0).tolist() == [7, 0]
    assert record.unsettled()["step"].tolist() == [2]


def test_a_row_is_live_only_until_its_own_days_open():
    opens = at(11, 9, 30)
    assert rows_from(10, opens - timedelta(seconds=1))["live"].tolist() == [True, True]
    assert rows_from(10, opens)["live"].tolist() == [False, True]


@pytest.mark.parametrize("target", ["close", "open", "high", "low"])
@pytest.mark.parametrize(
    "later",
    [BARS, split(BARS, DAYS[52], 2), BARS * [0.8, 0.8, 0.8, 0.8, 1], BARS.iloc[30:]],
    ids=["unchanged", "split", "forward-adjusted again", "shorter"],
)
def test_an_outcome_is_in_the_terms_quoted_on_the_origin_day(later, target):
    found = settled(rows_from(50, target=target), series_of(later))
    assert found["actual"].tolist() == pytest.approx(BARS[target].iloc[51:53].tolist(), abs=0.011)


def test_a_corrected_close_on_the_origin_day_does_not_rescale_the_outcome():
    corrected = BARS.copy()
    corrected.loc[DAYS[50], "close"] = corrected.loc[DAYS[50], "high"]
    assert (
        settled(rows_from(50), series_of(corrected))["actual"].tolist() == BARS["close"].iloc[51:53].tolist()
    )


def test_a_suspended_day_and_a_presumed_split_are_not_scored():
    assert settled(rows_from(50), series_of(BARS.drop(DAYS[51])))["step"].tolist() == [2]
    unstated = split(BARS, DAYS[52], 2).drop(columns="factor")
    assert settled(rows_from(50), series_of(unstated))["step"].tolist() == [1]


def test_history_scores_live_rows_only_and_says_when_they_are_too_few():
    rows = pd.concat([settled(rows_from(day), SERIES) for day in range(10, 10 + ENOUGH)], ignore_index=True)
    assert history_of(rows).verdict(A, "m", "close").en == "no real difference from naive"
    seer = rows.assign(forecast=rows["actual"])
    assert history_of(seer).verdict(A, "m", "close").en == "better than naive"
    one_late = history_of(seer.assign(live=rows.index > 0))
    assert one_late.verdict(A, "m", "close").en == f"too few to judge ({ENOUGH - 1} of {ENOUGH} days)"
    assert one_late.latest["origin"].tolist() == [DAYS[9 + ENOUGH]] * 2


def test_a_symbol_is_found_in_any_spelling_and_an_unknown_one_is_refused():
    rows = pd.concat([rows_from(10), rows_from(10, symbol=B)])
    assert [set(of_symbols(rows, [text])["symbol"]) for text in ("sh600001", "600002")] == [{A}, {B}]
    with pytest.raises(DataError, match=f"no forecast of 600519. It has {A}, {B}"):
        of_symbols(rows, ["600519"])


def test_a_newer_or_a_damaged_record_is_refused_and_left_alone(record):
    with closing(sqlite3.connect(record.path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(DataError, match="newer imfcast"):
        Record(record.path)
    record.path.write_bytes(b"not a database" * 100)
    with pytest.raises(ServiceError, match="damaged"):
        Record(record.path)
    assert record.path.read_bytes() == b"not a database" * 100
