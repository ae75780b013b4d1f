"""The track record, its outcomes and its scores, with no server."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loopback.market import split

from imfcast.data.calendar import TradingCalendar
from imfcast.data.load import from_frame
from imfcast.data.settings import DataSettings
from imfcast.distribution.table import QUANTILE_COLUMNS
from imfcast.errors import DataError, ServiceError
from imfcast.operations.digest import read_digest
from imfcast.operations.kept_bars import keep, kept, last_change
from imfcast.operations.live_scores import ENOUGH, history_of, read_history, spelt_as
from imfcast.operations.provenance import issued
from imfcast.operations.record import KEY, Record
from imfcast.operations.scoring import follow, settled
from operations.desk import DAYS, A, B, at, bars_of

BARS = bars_of(A).iloc[:120]


def series_of(bars, symbol=A):
    return from_frame(bars, symbol, DataSettings())


SERIES = series_of(BARS)


def rows_from(day, now=None, symbol=A, target="close", version="m/1", series=SERIES):
    """Two steps from this bar, with a band of 1% around the last close."""
    reference = series.bars["close"].iloc[day]
    table = pd.DataFrame({"step": [1, 2], "date": DAYS[day + 1 : day + 3]}).assign(
        symbol=symbol, model="m", target=target, origin=DAYS[day], date_estimated=False, reference=reference,
        p_up=0.5, actual=np.nan,
        **dict(zip(QUANTILE_COLUMNS, reference * np.array([0.98, 0.99, 0.995, 1, 1.005, 1.01, 1.02]), strict=True)),
    )  # fmt: skip
    rows = issued(table, series.until(DAYS[day].date()), now or at(day), version)
    return rows.assign(superseded=pd.Series(pd.NaT, rows.index, "datetime64[ns, UTC]"), revision=0)


@pytest.fixture
def record(tmp_path):
    return Record(tmp_path / "forecasts.db")


@settings(max_examples=8)
@given(
    st.lists(st.tuples(st.integers(10, 13), st.sampled_from([A, "it's; --", "名"])), min_size=1, max_size=6)
)
def test_whatever_is_published_again_the_first_issue_stands(issues):
    with TemporaryDirectory() as folder:
        record = Record(Path(folder, "forecasts.db"))
        tables = [rows_from(day, symbol=symbol, version=f"m/{n}") for n, (day, symbol) in enumerate(issues)]
        for table in tables:
            record.publish(table)
        found = record.rows().drop(columns="actual_date")
    first = pd.concat(tables).drop_duplicates(KEY).sort_values(KEY, ignore_index=True)
    pd.testing.assert_frame_equal(found, first[found.columns], check_dtype=False, check_exact=True)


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


def look(record, bars, now):
    """Follow the bars, and return why any of them count as corrected."""
    return follow(record, series_of(bars), record.unsettled(), now)[1]


def evenings(record, bars, days):
    for day in days:
        look(record, bars.iloc[: day + 1], at(day))
        record.publish(rows_from(day, series=series_of(bars)))


def mistyped(day, columns=("open", "high", "low", "close"), by=1.03):
    bars = BARS.copy()
    bars.loc[DAYS[day], list(columns)] = (bars.loc[DAYS[day], list(columns)] * by).round(2)
    return bars


def right_outcomes(rows):
    return pytest.approx(BARS["close"][rows["actual_date"]].tolist(), abs=0.011)


def test_a_corrected_close_is_scored_again_and_the_old_value_its_time_and_its_reason_are_kept(record):
    wrong, right = mistyped(51)["close"].iloc[51], BARS["close"].iloc[51]
    evenings(record, mistyped(51), [50, 51])
    assert record.rows()["actual"].iloc[0] == wrong
    look(record, BARS.iloc[:52], at(51, 21))
    assert record.rows()["actual"].iloc[0] == right
    (replaced,) = record.replaced_outcomes().itertuples()
    assert (replaced.old, replaced.new, replaced.noticed) == (wrong, right, at(51, 21))
    assert replaced.reason == f"{DAYS[51]:%Y-%m-%d}: its close was corrected from {wrong:g} to {right:g}"
    size = record.size()
    assert not look(record, BARS.iloc[:52], at(51, 22))
    assert record.size() == size


def test_a_factor_that_comes_an_hour_late_corrects_the_outcome_and_supersedes_the_forecast(record):
    paid = split(BARS, DAYS[51], 169.98 / 166.12)
    evenings(record, paid.assign(factor=1.0), [50, 51])
    assert record.rows()["actual"].iloc[0] == paid["close"].iloc[51]
    assert "factor" in look(record, paid.iloc[:52], at(51, 20))[DAYS[51]]
    rows = record.rows()
    assert rows["actual"].iloc[0] == pytest.approx(paid["close"].iloc[51] * 169.98 / 166.12)
    assert rows["superseded"].notna().tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("again", "counted"),
    [(at(51, 21), [1, 1]), (at(52, 10), [0, 1]), (at(53, 10), [0, 0])],
    ids=["before the open", "after it", "after both days' opens"],
)
def test_of_a_forecast_that_is_issued_anew_the_latest_live_issue_counts(record, again, counted):
    evenings(record, mistyped(51), [51])
    published = record.rows()
    look(record, BARS.iloc[:52], again)
    assert record.to_reissue()["origin"].tolist() == [DAYS[51]]
    record.publish(rows_from(51, again))
    look(record, BARS.iloc[:54], at(53))
    history = read_history(record, at(53), (), read_digest(record, at(53)))
    rows, unchanged = history.record, published.columns.drop(["actual", "actual_date", "superseded"])
    assert rows.loc[rows["counted"], "revision"].tolist() == counted
    assert rows["actual"].tolist() == right_outcomes(rows)
    pd.testing.assert_frame_equal(
        rows.query("revision == 0")[unchanged].reset_index(drop=True), published[unchanged]
    )
    assert history.scores["n"].tolist() == [1, 1]
    assert "1 forecast(s) were superseded" in history.notices[0].en
    assert record.to_reissue().empty


@pytest.mark.parametrize(
    "export",
    [
        (BARS * [0.9, 0.9, 0.9, 0.9, 1]).round(2),
        (BARS * [0.9999, 0.9999, 0.9999, 0.9999, 1]).round(2),
        BARS - [1.5, 1.5, 1.5, 1.5, 0],
        BARS * [1, 1, 1, 1, 0.01],
        BARS - [0.003, 0.003, 0.003, 0.003, 0],
        BARS.iloc[45:],
    ],
    ids=["restated", "by less than a cent", "by subtracting", "volume in lots", "more decimals", "shorter"],
)
def test_an_export_that_is_only_restated_supersedes_nothing(record, export):
    evenings(record, BARS, range(48, 53))
    assert not look(record, export.loc[: DAYS[54]], at(54))
    rows = record.rows()
    assert rows["superseded"].isna().all()
    assert rows["actual"].tolist() == pytest.approx(BARS["close"][rows["date"]].tolist(), rel=1e-3)


@settings(max_examples=8)
@given(
    st.integers(49, 53),
    st.sampled_from([("high",), ("open", "high", "low", "close")]),
    st.sampled_from([1, 0.8]),
)
def test_one_wrong_bar_is_found_even_in_a_restated_export_and_every_outcome_ends_right(day, columns, scale):
    with TemporaryDirectory() as folder:
        record = Record(Path(folder, "forecasts.db"))
        evenings(record, mistyped(day, columns), range(48, 54))
        restated = (BARS * [scale, scale, scale, scale, 1]).round(2)
        assert list(look(record, restated.iloc[:56], at(55))) == [DAYS[day]]
        rows = record.rows()
    assert set(rows.dropna(subset="superseded")["origin"]) == {DAYS[day]}
    assert rows["actual"].tolist() == pytest.approx(BARS["close"][rows["date"]].tolist(), abs=0.02)


def test_two_corrected_bars_in_a_row_are_no_restatement(record):
    wrong = mistyped(51)
    wrong.iloc[52] = mistyped(52).iloc[52]
    evenings(record, wrong, range(50, 53))
    assert list(look(record, BARS.iloc[:55], at(54))) == list(DAYS[51:53])
    assert record.rows()["actual"].tolist() == right_outcomes(record.rows())


def test_a_withdrawn_bar_loses_its_outcome_but_not_the_forecast_from_it(record):
    evenings(record, BARS, [50, 51])
    assert look(record, BARS.iloc[:54].drop(DAYS[51]), at(53)) == {DAYS[51]: "the bar was withdrawn"}
    rows = record.rows()
    assert rows["actual"].isna().tolist() == [True, False, False, False]
    assert rows["actual"].dropna().tolist() == right_outcomes(rows.dropna(subset="actual"))
    look(record, BARS.iloc[:55], at(54))
    assert record.rows()["actual"].tolist() == right_outcomes(record.rows())


def test_an_older_file_withdraws_nothing(record):
    evenings(record, BARS, [50, 51, 52])
    size = record.size()
    assert not look(record, BARS.iloc[:50], at(53))
    assert record.size() == size


@pytest.mark.parametrize(
    ("origin", "estimated", "real"),
    [
        ("2023-01-19", ["2023-01-20", "2023-01-23"], ["2023-01-20", "2023-01-30"]),
        ("2023-01-10", ["2023-01-12", "2023-01-13"], ["2023-01-11", "2023-01-12"]),
    ],
    ids=["a holiday was missed", "an estimated holiday was none"],
)
def test_a_step_is_scored_on_the_real_session_when_its_estimated_date_proves_wrong(
    record, origin, estimated, real
):
    day = DAYS.get_loc(origin)
    record.publish(rows_from(day).assign(date=pd.to_datetime(estimated), date_estimated=True))
    guess = TradingCalendar(closed=(pd.Timestamp("2023-01-11").date(),))
    follow(record, replace(SERIES, calendar=guess), record.unsettled(), at(119))
    rows = record.rows()
    assert rows["actual"].tolist() == BARS["close"][real].tolist()
    assert (list(rows["date"]), list(rows["actual_date"])) == tuple(
        list(pd.to_datetime(d)) for d in (estimated, real)
    )


def test_a_row_issued_after_the_real_sessions_open_is_not_live():
    rows = rows_from(50, at(51, 12)).assign(date=DAYS[52:54], live=True)
    assert settled(rows, SERIES)["live"].tolist() == [False, True]


@settings(max_examples=8)
@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.integers(8, 14), st.integers(5, 7), st.integers(0, 3)), max_size=5
    )
)
def test_every_kept_table_comes_back_exactly(looks):
    with TemporaryDirectory() as folder:
        record, tables = Record(Path(folder, "forecasts.db")), []
        for first, last, day, change in looks:
            table = BARS.iloc[first:last].copy()
            table.loc[DAYS[day], "high"] = [table["high"][DAYS[day]], np.nan, 1 / 3, 0][change]
            table = (
                table.drop(DAYS[6]) if change == 3 else table.drop(columns="volume") if day == 7 else table
            )
            keep(record, A, table, at(0))
            tables.append((last_change(record, A), table))
        for change, table in tables:
            found = kept(record, A, "", change).table
            pd.testing.assert_frame_equal(
                found, table, check_exact=True, check_index_type=False, check_freq=False
            )


def test_an_evening_keeps_its_new_bar_and_not_the_history(record):
    evenings(record, BARS, range(100, 110))
    sizes = [size for (size,) in record.fetch("SELECT length(content) FROM bar_changes")]
    assert len(sizes) == 10
    assert max(sizes[1:]) < 100


def test_a_suspended_day_and_a_presumed_split_are_not_scored():
    assert settled(rows_from(50), series_of(BARS.drop(DAYS[51]))).dropna(subset="actual")[
        "step"
    ].tolist() == [2]
    unstated = split(BARS, DAYS[52], 2).drop(columns="factor")
    assert settled(rows_from(50), series_of(unstated)).dropna(subset="actual")["step"].tolist() == [1]


def test_history_scores_live_rows_only_and_says_when_they_are_too_few():
    rows = pd.concat([settled(rows_from(day), SERIES) for day in range(10, 10 + ENOUGH)], ignore_index=True)
    assert history_of(rows).verdict(A, "m", "close").en == "no real difference from naive"
    seer = rows.assign(forecast=rows["actual"])
    assert history_of(seer).verdict(A, "m", "close").en == "better than naive"
    one_late = history_of(seer.assign(live=rows.index > 0))
    assert one_late.verdict(A, "m", "close").en == f"too few to judge ({ENOUGH - 1} of {ENOUGH} days)"
    assert one_late.latest["origin"].tolist() == [DAYS[9 + ENOUGH]] * 2


def test_a_symbol_is_found_in_any_spelling_and_an_unknown_one_is_refused():
    assert [spelt_as([A, B], [text]) for text in ("sh600001", "600002")] == [[A], [B]]
    with pytest.raises(DataError, match=f"no forecast of 600519. It has {A}, {B}"):
        spelt_as([A, B], ["600519"])


def test_a_newer_or_a_damaged_record_is_refused_and_left_alone(record):
    with closing(sqlite3.connect(record.path)) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(DataError, match="newer imfcast"):
        Record(record.path)
    record.path.write_bytes(b"not a database" * 100)
    with pytest.raises(ServiceError, match="damaged"):
        Record(record.path)
    assert record.path.read_bytes() == b"not a database" * 100
