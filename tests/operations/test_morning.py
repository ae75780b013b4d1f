"""Mornings around a holiday week."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from loopback.market import walk

import imfcast
from imfcast.cli.views import say_history
from imfcast.data.calendar import packaged
from imfcast.deployments.runner import daily_deployment
from imfcast.distribution.table import QUANTILE_COLUMNS
from imfcast.operations.morning import has_overnight_extra
from imfcast.operations.replay import replay
from imfcast.operations.schedule import is_before_the_auction, next_morning_try
from imfcast.reports.track_record import history_page
from imfcast.settings.operations import DailySettings
from operations.desk import DAYS, A, B, at, bars_of, history_at, run_plainly

EVE = DAYS.get_loc("2024-02-08")  # the next session is on Monday the 19th, when New York is closed
NEW_YORK = walk(
    pd.bdate_range("2022-08-01", "2024-12-31").difference(pd.to_datetime(packaged("XNYS").closed)), 7
)


def settings_for(desk, last_night, **changes):
    NEW_YORK.loc[:last_night].to_csv(desk.root / "SPY.US.csv")
    extras = [{"name": "spy", "series": str(desk.root / "SPY.US.csv")}]
    return desk.settings(model="regression", features={"extras": extras}, **changes)


def test_a_holiday_week_has_one_morning_forecast_which_waits_for_its_file(plain_desk, inbox, capsys):
    desk = plain_desk
    desk.export(EVE, A)
    run_plainly(settings_for(desk, "2024-02-07"), at(EVE))
    holiday, again = run_plainly(settings_for(desk, "2024-02-12", morning=True), at("2024-02-13", 8))
    assert (holiday.published.empty, holiday.failures, again) == (True, {}, None)
    waiting, again = run_plainly(settings_for(desk, "2024-02-15", morning=True), at(EVE + 1, 8))
    assert (waiting.published.empty, waiting.failures, again) == (True, {}, at(EVE + 1, 8, 35))
    assert "Waiting until 09:15 for the extra spy's bar of 2024-02-16" in waiting.notices[-1].en
    assert len(inbox.messages) == 1

    settings = settings_for(desk, "2024-02-16", morning=True)
    morning, again = run_plainly(settings, at(EVE + 1, 9, 14))
    rows = morning.published.sort_values(["target", "step"], ascending=[False, True])
    assert (set(rows["model"]), rows["live"].all(), again) == ({"regression-morning"}, True, None)
    assert list(morning.trained) == [f"{A}.regression-morning.open-close.h2/1"]
    direct = imfcast.forecast({A: bars_of(A).iloc[: EVE + 1]}, settings=settings)
    assert rows[QUANTILE_COLUMNS].to_numpy() == pytest.approx(direct[QUANTILE_COLUMNS].to_numpy())
    move = f"open {direct['forecast'][0] / direct['reference'][0] - 1:+.2%}"
    assert f"morning: {move}" in inbox.messages[-1]["message"]
    history = history_at(desk.track_record, at(EVE + 1, 9, 14))
    say_history(history)
    assert move in "\n".join(capsys.readouterr().out.splitlines()[:8])
    assert "This morning&#39;s forecast" in history_page(history, "en")
    assert replay(desk.track_record, A, DAYS[EVE].date()).groupby("model")["matches"].all().tolist() == [
        True,
        True,
    ]

    desk.export(EVE + 1, A)
    run_plainly(settings_for(desk, "2024-02-16"), at(EVE + 1))
    history = history_at(desk.track_record, at(EVE + 1))
    scores = history.scores.set_index(["model", "target"])["mae"]
    assert scores["regression-morning", "open"] == pytest.approx(
        abs(direct["forecast"][0] - bars_of(A)["open"].iloc[EVE + 1])
    )
    assert ("regression", "close") in scores
    assert history.digest.lines[0].morning is None
    assert "How the morning forecasts did" in history_page(history, "en")


def test_once_the_call_auction_opens_a_missing_file_is_a_failure_and_no_row_is_live(plain_desk):
    plain_desk.export(EVE, A)
    missed, again = run_plainly(settings_for(plain_desk, "2024-02-15", morning=True), at(EVE + 1, 9, 15))
    assert (missed.published.empty, again) == (True, None)
    assert "had no bar of 2024-02-16 by 09:15" in missed.failure
    late, _ = run_plainly(settings_for(plain_desk, "2024-02-16", morning=True), at(EVE + 1, 9, 15))
    assert late.published["live"].tolist() == [False] * 4
    assert not plain_desk.track_record.recall("done")


def test_a_late_file_is_tried_every_five_minutes_up_to_the_auction():
    tries, now = [], at(EVE, 8)
    while now := next_morning_try(now + timedelta(seconds=40), at(EVE, 9, 15)):
        tries.append(now)
    assert (tries[0], tries[-1], set(np.diff(tries))) == (
        at(EVE, 8, 35),
        at(EVE, 9, 15),
        {timedelta(minutes=5)},
    )
    moments = [at(EVE, 8, 0), at(EVE, 8, 50), at(EVE, 9, 15)]
    assert [is_before_the_auction(now, DailySettings()) for now in moments] == [False, True, False]


def test_mornings_are_scheduled_for_an_extra_that_closes_after_shanghai_only(plain_desk):
    plain_desk.export(EVE, B)
    mainland = {"extras": [{"name": "peer", "series": str(plain_desk.folder / f"{B}.csv")}]}
    configs = [
        settings_for(plain_desk, "2024-02-07"),
        plain_desk.settings(features=mainland),
        plain_desk.settings(),
    ]
    assert [has_overnight_extra(own, plain_desk.workspace, at(EVE)) for own in configs] == [
        True,
        False,
        False,
    ]


def test_serves_morning_deployment_runs_the_daily_flow_at_half_past_eight(plain_desk):
    deployment = daily_deployment(plain_desk.settings(project="team"), {"config": None}, morning=True)
    schedule = deployment.schedules[0].schedule
    assert (deployment.name, deployment.parameters) == ("team-morning", {"config": None, "morning": True})
    assert (schedule.cron, schedule.timezone) == ("30 8 * * 1-5", "Asia/Shanghai")
