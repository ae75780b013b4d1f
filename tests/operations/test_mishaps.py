"""kill -9, a full disk and two runs at once lose and duplicate nothing."""

import multiprocessing
import os
import signal
from pathlib import Path

import pandas as pd
import pytest

import imfcast
from imfcast.distribution.table import QUANTILE_COLUMNS
from operations.desk import FIRST, OUTCOME, A, B, at, bars_of, name_of

pytest.importorskip("resource", reason="needs POSIX signals and resource limits")
from operations import mishaps

OPTIONS = {"model": "pca-lstm", "daily": {"retrain_every": 1}}
NAME = name_of(A, "pca-lstm")
# In the order of an evening, so that each run gets a little further than the one before.
STAGES = [
    "imfcast.operations.record:Record.settle",
    "imfcast.models.training:train",
    "imfcast.tracking.models:_log_pyfunc",
    "mlflow:MlflowClient.create_model_version",
    "imfcast.tracking.registry:promote",
    "imfcast.operations.record:Record.publish",
    "imfcast.operations.daily_run:write_history",
    "mlflow:MlflowClient.log_artifacts",
    "imfcast.operations.notification:send",
]


@pytest.fixture
def start(desk, prefect_api, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))  # for the preloading
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["operations.mishaps"])

    def start(day, stage=None, mishap=None):
        arguments = (dict(os.environ), prefect_api, desk.settings(**OPTIONS), at(day), stage, mishap)
        process = processes.Process(target=mishaps.evening, args=arguments)
        process.start()
        return process

    return start


def exit_code(process):
    process.join(240)
    return process.exitcode


def assert_two_whole_evenings(desk, inbox, before):
    record = desk.record()
    assert list(record["version"]) == [f"{NAME}/1"] * 2 + [f"{NAME}/2"] * 2
    pd.testing.assert_frame_equal(record.head(2).drop(columns=OUTCOME), before.drop(columns=OUTCOME))
    assert record["actual"].dropna().tolist() == [bars_of(A)["close"].iloc[FIRST + 1]]
    direct = imfcast.forecast({A: bars_of(A).iloc[: FIRST + 2]}, settings=desk.settings(**OPTIONS))
    assert record[QUANTILE_COLUMNS].tail(2).to_numpy() == pytest.approx(direct[QUANTILE_COLUMNS], rel=1e-9)
    assert (len(desk.client.search_model_versions()), desk.aliases(NAME)) == (2, {"champion": 2})
    assert len(desk.runs("imfcast-daily")) == 2
    assert not desk.runs("imfcast-daily", "RUNNING") + desk.runs("imfcast-models", "RUNNING")
    assert sum("new forecasts" in message["title"] for message in inbox.messages) == 2


def test_a_kill_at_any_stage_is_made_good_by_the_next_run(desk, inbox, start):
    before = desk.evening(FIRST, A, **OPTIONS).published
    desk.export(FIRST + 1, A)
    for stage in STAGES:
        mishap = mishaps.kill_inside_the_transaction if stage.endswith("publish") else mishaps.kill
        assert exit_code(start(FIRST + 1, stage, mishap)) == -signal.SIGKILL, stage
        assert len(desk.record()) == (2 if STAGES.index(stage) <= 5 else 4), stage
    assert not desk.evening(FIRST + 1, **OPTIONS).failures
    assert_two_whole_evenings(desk, inbox, before)


def test_a_full_disk_fails_the_run_and_is_made_good_by_the_next(desk, inbox, start):
    before = desk.evening(FIRST, A, **OPTIONS).published
    desk.export(FIRST + 1, A)
    for stage in (STAGES[0], STAGES[3], STAGES[5], STAGES[6]):
        assert exit_code(start(FIRST + 1, stage, mishaps.fill_disk)) == 1, stage
        assert "FAILED" in inbox.messages[-1]["title"]
    inbox.messages[1:] = []  # it could not note that it had sent these
    assert not desk.evening(FIRST + 1, **OPTIONS).failures
    assert_two_whole_evenings(desk, inbox, before)


def test_two_runs_at_once_do_the_work_once(desk, inbox, start):
    before = desk.evening(FIRST, A, **OPTIONS).published
    desk.export(FIRST + 1, A)
    assert list(map(exit_code, [start(FIRST + 1), start(FIRST + 1)])) == [0, 0]
    assert_two_whole_evenings(desk, inbox, before)


def test_an_interrupted_first_evening_keeps_what_it_has_done(desk, start):
    desk.export(FIRST, A, B)
    assert exit_code(start(FIRST, "imfcast.tracking.registry:register", mishaps.kill)) == -signal.SIGKILL
    assert exit_code(start(FIRST, "imfcast.models.training:train", mishaps.kill)) == 0
    assert set(desk.record()["symbol"]) == {A, B}
