"""The decisions of an evening, and the guard of the servers, with no server."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from loopback.market import split

from imfcast.data.clock import sessions_behind
from imfcast.data.load import from_frame
from imfcast.distribution.table import QUANTILE_COLUMNS
from imfcast.errors import SettingsError
from imfcast.operations.champion import flaw_in_forecast
from imfcast.operations.schedule import next_due, next_try, was_missed
from imfcast.operations.seen_bars import has_changed, seen_bars
from imfcast.pipeline.plan import plan_forecast
from imfcast.servers.access import Addresses, served, serving
from imfcast.settings.loading import load_settings
from imfcast.settings.operations import DailySettings
from imfcast.tasks.artifacts import markdown_table
from imfcast.workspace.home import Workspace
from operations.desk import DAYS, A, at, bars_of

DAILY, SETTINGS = DailySettings(), load_settings(flags={"model": "range"})
SERIES = from_frame(split(bars_of(A), DAYS[100], 1.3), A, SETTINGS.data)
SEEN = seen_bars(plan_forecast([SERIES.until(DAYS[299].date())], SETTINGS, {})[0])[A]


@given(st.integers(0, 200), st.integers(300, 400))
def test_new_bars_and_a_later_start_are_no_change(first, last):
    bars = SERIES.bars.iloc[first:last]
    assert not has_changed(
        replace(SERIES, bars=bars.assign(factor=bars["factor"] / bars["factor"].iloc[0])), SEEN
    )


@given(
    st.integers(1, 299), st.sampled_from(["open", "high", "low", "close", "volume", "factor", "withdrawn"])
)
def test_any_past_bar_that_differs_is_a_change(day, column):
    bars = SERIES.bars.copy()
    if column == "withdrawn":
        bars = bars.drop(DAYS[day])
    else:
        bars.loc[DAYS[day] :, column] *= 1.001
    assert has_changed(replace(SERIES, bars=bars), SEEN)


@pytest.mark.parametrize(
    ("prices", "flaw"),
    [
        ([7, 8, 9, 10, 11, 12, 13], None),
        ([7, 8, 9, np.nan, 11, 12, 13], "finite"),
        ([-1, 8, 9, 10, 11, 12, 13], "positive"),
        ([9, 8, 9, 10, 11, 12, 13], "out of order"),
        ([10] * 7, "empty"),
        ([7, 8, 9, 20, 21, 22, 23], "impossible"),
    ],
)
def test_a_forecast_is_sane_if_it_is_finite_ordered_and_possible(prices, flaw):
    found = flaw_in_forecast(
        pd.DataFrame([prices], columns=QUANTILE_COLUMNS).assign(reference=10, step=1, p_up=0.5)
    )
    assert found is None if flaw is None else flaw in found


def test_the_default_schedule_is_weekdays_at_half_past_seven_in_shanghai():
    assert next_due(at("2024-03-01", 20), DAILY).isoformat() == "2024-03-04T19:30:00+08:00"


def test_an_evening_was_missed_if_no_run_has_ended_well_since_it_was_due():
    friday = at("2024-03-01")
    assert not was_missed(friday, at("2024-03-04", 19, 0), DAILY)
    assert was_missed(friday, at("2024-03-04", 19, 31), DAILY)
    assert was_missed(at("2024-03-01", 16), at("2024-03-02", 9), DAILY)
    assert was_missed(None, friday, DAILY)


def test_a_late_bar_is_tried_each_hour_until_midnight():
    tries, now = [], at("2024-03-01")
    while now := next_try(now + timedelta(minutes=3), DAILY):
        tries.append(f"{now:%H:%M}")
    assert tries == ["20:30", "21:30", "22:30", "23:30"]
    assert next_try(at("2024-03-04", 9), DAILY) is None
    assert next_try(at("2024-03-01"), DailySettings(retry_minutes=0)) is None


def test_a_bar_is_not_late_before_the_close_or_on_a_holiday():
    series = SERIES.until(at("2024-04-03").date())
    moments = [at("2024-04-05"), at("2024-04-08", 14), at("2024-04-08", 16)]
    assert [sessions_behind(series, now) for now in moments] == [0, 0, 1]


@pytest.mark.parametrize(
    "pair",
    [
        "schedule=19:30",
        "schedule=0 0 30 2 *",
        "timezone=Beijing",
        "timezone=../x",
        "notify_block=json://a:b@c",
    ],
)
def test_a_bad_daily_setting_is_refused_by_name(pair):
    with pytest.raises(SettingsError, match=f"daily.{pair.split('=')[0]}"):
        load_settings(pairs=[f"daily.{pair}"])


def test_the_addresses_of_a_killed_serve_are_not_believed(tmp_path):
    workspace, addresses = Workspace(tmp_path), Addresses("http://127.0.0.1:9/api")
    with serving(workspace) as announce:
        announce(addresses)
        assert served(workspace) == addresses
        left_behind = (tmp_path / "serve.json").read_bytes()
    (tmp_path / "serve.json").write_bytes(left_behind)
    assert served(workspace) == Addresses()


def test_a_name_stays_text_in_a_markdown_table():
    table = markdown_table(pd.DataFrame({"symbol": ["a|b\n![x](y)<i>"], "price": [12.345]}))
    assert table.splitlines()[2:] == [r"| a\|b \!\[x\]\(y\)\<i\> | 12.35 |"]
