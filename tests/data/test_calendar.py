from dataclasses import replace
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from loopback.market import walk

from imfcast.data.calendar import Schedule, TradingCalendar, calendar_for, last_closed_day, packaged
from imfcast.data.clock import final_by_close, known_at
from imfcast.data.load import from_frame
from imfcast.data.settings import DataSettings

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


def test_2027_has_its_announced_closures():
    days = pd.bdate_range("2027-01-01", "2027-12-31").strftime("%Y-%m-%d")
    dates, estimated = after(packaged("XSHG"), "2026-12-31", len(days) - 18)
    closed = "01-01 02-05 02-08 02-09 02-10 02-11 02-12 04-05 05-03 05-04 05-05 06-09 09-15 10-01 10-04 10-05"
    assert [day[5:] for day in days.difference(dates)] == [*closed.split(), "10-06", "10-07"]
    assert not any(estimated)


def test_later_years_skip_the_fixed_and_the_lunar_holidays_and_are_estimates():
    dates, estimated = after(calendar_for("000300.SH", WEEKDAYS), "2032-12-31", 230)
    assert all(estimated)
    spring, dragon_boat, mid_autumn = {"01-31", "02-01", "02-02"}, "06-01", "09-08"
    assert not {day[5:] for day in dates} & {*spring, dragon_boat, mid_autumn, "05-02", "10-07"}


def test_the_bars_overrule_an_estimate_but_a_suspension_is_no_holiday():
    def real(days, origin, horizon):
        series = from_frame(walk(days), "600519.SH", DataSettings())
        series = replace(
            series, calendar=TradingCalendar((date(2021, 2, 3),), ((date.min, date(2021, 1, 31)),))
        )
        return [
            str(day)[5:] for day in series.sessions_after(np.array([origin], "datetime64[D]"), horizon)[0]
        ]

    assert real(WEEKDAYS[:21], "2021-02-01", 2) == ["02-02", "02-04"]
    assert real(WEEKDAYS[:30], "2021-02-01", 2) == ["02-02", "02-03"]
    assert real(np.delete(WEEKDAYS[:30], [20, 21]), "2021-01-28", 3) == ["01-29", "02-03", "02-04"]
    assert real(np.delete(WEEKDAYS[:30], [18]), "2021-01-27", 1) == ["01-28"]
    assert real(np.delete(WEEKDAYS[:60], range(21, 50)), "2021-02-01", 2) == ["02-02", "02-04"]


def test_a_stored_calendar_fills_in_only_what_the_current_one_estimates():
    stored = TradingCalendar((date(2024, 3, 5), date(2033, 3, 1)), ((date(2024, 1, 1), date(2033, 12, 31)),))
    calendar = packaged("XSHG").completed_by(stored)
    assert after(calendar, "2024-03-04") == (["2024-03-05"], [False])
    assert after(calendar, "2033-02-28") == (["2033-03-02"], [False])


@pytest.mark.parametrize(
    ("symbol", "day", "utc"),
    [
        ("600519.SH", "2024-07-01", "2024-07-01T07:00"),
        ("SPX", "2024-07-01", "2024-07-01T20:00"),
        ("SPX", "2024-12-02", "2024-12-02T21:00"),
        ("0700.HK", "2024-07-01", "2024-07-01T08:00"),
        ("gold", "2024-07-01", "2024-07-02T00:00"),
    ],
)
def test_a_bar_is_known_when_its_own_market_closes(symbol, day, utc):
    assert known_at(symbol, np.array([day], "datetime64[D]")) == np.datetime64(utc)


@pytest.mark.parametrize(
    ("other", "own", "final"),
    [
        *((other, "600519.SH", True) for other in ("000300.SH", "N225", "600519.SH")),
        *((other, "600519.SH", False) for other in ("HSI", "SPX", "GDAXI", "gold")),
        ("600519.SH", "SPX", True),
        ("000300.SH", "mine", True),
        ("gold", "mine", False),
    ],
)
def test_only_a_market_known_to_close_no_later_is_final_by_the_close(other, own, final):
    days = sessions("XSHG")
    other, own = (from_frame(walk(days), symbol, DataSettings()) for symbol in (other, own))
    assert set(final_by_close(other, own, days)) == {final}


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
