from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imfcast.data.calendar import Schedule, calendar_for, last_closed_day, packaged

WEEKDAYS = pd.bdate_range("2021-01-04", periods=400).to_numpy("datetime64[D]")
# The packaged calendar gains a year with each release, so the tests stand on its last day.
LAST = packaged("XSHG").known[0][1]
NEXT_YEAR = LAST.year + 1


def after(calendar, origin, horizon=1):
    dates, estimated = calendar.next_sessions(np.array([origin], "datetime64[D]"), horizon)
    return [str(day) for day in dates[0]], estimated[0].tolist()


def sessions(exchange):
    return packaged(exchange).next_sessions(WEEKDAYS[:1], 300)[0][0]


@pytest.mark.parametrize(
    ("symbol", "origin", "expected"),
    [
        ("000858.SZ", "2024-02-08", "2024-02-19"),
        ("000001", "2024-09-30", "2024-10-08"),
        ("600519.SH", "2024-10-05", "2024-10-08"),
        ("SP500", "2024-07-03", "2024-07-05"),
        ("^HSI", "2024-06-28", "2024-07-02"),
        ("0700.HK", "2024-12-24", "2024-12-27"),
    ],
)
def test_each_symbol_follows_its_own_exchange(symbol, origin, expected):
    assert after(calendar_for(symbol, WEEKDAYS), origin) == ([expected], [False])


def test_past_the_packaged_calendar_fixed_holidays_are_skipped_and_dates_are_estimates():
    calendar = calendar_for("000300.SH", WEEKDAYS)
    dates, estimated = after(calendar, LAST, 250)
    assert all(estimated)
    assert not {day[5:] for day in dates} & {"01-01", "05-01", "10-01", "10-07"}
    assert after(calendar, "2026-12-30", 2)[0] == ["2026-12-31", "2027-01-04"]


def test_a_users_holidays_complete_their_year_and_spare_foreign_symbols():
    holidays = [date(NEXT_YEAR, 1, day) for day in range(1, 15)]
    calendar = calendar_for("000300.SH", WEEKDAYS, holidays)
    (day,), estimated = after(calendar, LAST)
    assert day > str(holidays[-1]) and estimated == [False]
    assert after(calendar, date(NEXT_YEAR, 12, 31))[1] == [True]
    assert calendar_for("SP500", WEEKDAYS, holidays) == calendar_for("SP500", WEEKDAYS)


def test_the_sources_calendar_outranks_the_others_within_its_span():
    published = Schedule(date(2024, 10, 1), date(2024, 12, 31), (date(2024, 10, 1),))
    calendar = calendar_for("000300.SH", WEEKDAYS, [date(2024, 10, 2)], published)
    assert after(calendar, "2024-09-30")[0] == ["2024-10-02"]
    assert after(calendar, "2024-02-08")[0] == ["2024-02-19"]


@pytest.mark.parametrize("exchange", ["XSHG", "XNYS", "XHKG"])
def test_an_unknown_symbols_market_is_told_from_its_holidays_despite_a_suspension(exchange):
    assert calendar_for("mine", np.delete(sessions(exchange), range(50, 60))) == packaged(exchange)


def test_bars_on_every_weekday_give_plain_weekdays_whatever_follows_the_first_120():
    calendar = calendar_for("mine", WEEKDAYS)
    assert after(calendar, "2026-12-31", 2) == (["2027-01-01", "2027-01-04"], [True, True])
    assert calendar_for("mine", np.concatenate([WEEKDAYS[:120], sessions("XSHG")[130:]])) == calendar


def test_bars_on_every_day_include_weekends():
    assert after(calendar_for("mine", WEEKDAYS[0] + np.arange(50)), "2024-01-05")[0] == ["2024-01-06"]


@given(st.lists(st.dates(date(2020, 1, 1), date(2030, 1, 1)), max_size=5), st.integers(1, 30))
def test_sessions_are_consecutive_and_do_not_depend_on_the_other_origins(origins, horizon):
    calendar = packaged("XSHG")
    dates, estimated = calendar.next_sessions(np.array(origins, "datetime64[D]"), horizon)
    assert dates.shape == estimated.shape == (len(origins), horizon)
    for origin, row, flags in zip(origins, dates, estimated, strict=True):
        assert after(calendar, origin, horizon) == ([str(day) for day in row], flags.tolist())
        assert [calendar.sessions_between(origin, day.item()) for day in row] == list(range(1, horizon + 1))
        assert flags.tolist() == (row > np.datetime64(LAST)).tolist()


def test_a_market_opens_and_closes_in_its_own_time():
    assert packaged("XSHG").opens_at(date(2024, 7, 1)) == datetime(2024, 7, 1, 1, 30, tzinfo=UTC)
    assert packaged("XNYS").opens_at(date(2024, 7, 1)) == datetime(2024, 7, 1, 13, 30, tzinfo=UTC)
    assert last_closed_day(datetime(2024, 7, 2, 6, 59, tzinfo=UTC)) == date(2024, 7, 1)
    assert last_closed_day(datetime(2024, 7, 2, 7, 0, tzinfo=UTC)) == date(2024, 7, 2)
