"""A workspace with a watchlist of files, on which a test runs evenings at the times that it chooses."""

import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd
from loopback.market import walk
from prefect import flow
from synthetic import QUICK

from imfcast.data.calendar import packaged
from imfcast.flows.daily import work_evening
from imfcast.operations.daily_run import DailyRun
from imfcast.operations.digest import read_digest
from imfcast.operations.live_scores import read_history
from imfcast.operations.record import Record, record_path
from imfcast.pipeline.runner import Runner
from imfcast.reports.digest import message
from imfcast.runs.run import Run
from imfcast.settings.loading import load_settings
from imfcast.settings.run import merged
from imfcast.tasks.context import FLOW_OPTIONS
from imfcast.tracking.store import Store
from imfcast.workspace.cache import Cache
from imfcast.workspace.home import Workspace, open_workspace

IMFCAST = [sys.executable, "-m", "imfcast"]
CLOSED = set(packaged("XSHG").closed)
DAYS = pd.DatetimeIndex(
    [day for day in pd.bdate_range("2022-09-01", "2024-12-31") if day.date() not in CLOSED]
)
FIRST = 340  # the position of the first evening, with enough bars before it for the quick settings
OUTCOME = ["actual", "actual_date"]  # the columns of a published row that are filled in later
A, B, C = "600001.SH", "600002.SH", "600003.SH"


def at(day, hour=19, minute=30):
    day = DAYS[day] if isinstance(day, int) else pd.Timestamp(day)
    return datetime(day.year, day.month, day.day, hour, minute, tzinfo=ZoneInfo("Asia/Shanghai"))


def bars_of(symbol):
    return walk(DAYS, seed=int(symbol[:6]))


def times(day, factor):
    def change(bars):
        bars = bars.copy()
        bars.loc[DAYS[day], ["open", "high", "low", "close"]] *= factor
        return bars

    return change


def name_of(symbol, model="pca-iceemdan-lstm"):
    return f"{symbol}.{model}.close.h2"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, seconds=180):
    """What `check` returns, once that is true."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.3)
    return found


def run_imfcast(environment, folder, *arguments):
    return subprocess.run([*IMFCAST, *arguments], env=environment, cwd=folder, capture_output=True, text=True)


def run_evening(settings, now):
    @flow(name="simulated-evening", **FLOW_OPTIONS)
    def simulated():
        return work_evening(settings, lambda: now)

    return simulated()


def run_plainly(settings, now):
    """The same steps on plain threads, with no Prefect and no report, which is much quicker."""
    workspace = open_workspace()
    with Runner(1, Cache(workspace.cache)) as runner:
        work = DailyRun(Run("daily", settings, workspace, now, workspace.runs, runner, {}), lambda: now)
        work.publish()
    evening = work.finish(partial(message, project=None, language="en"), lambda title, text: None)
    return evening, work.next_try()


def history_at(record, now):
    return read_history(record, now, (), read_digest(record, now))


@dataclass(frozen=True)
class Desk:
    root: Path

    @property
    def workspace(self):
        return Workspace(self.root / "home")

    @property
    def folder(self):
        return self.root / "exports"

    @property
    def client(self):
        return Store(self.workspace).client

    def open(self, template, monkeypatch):
        shutil.copytree(template.mlflow, self.workspace.mlflow)
        monkeypatch.setenv("IMFCAST_HOME", str(self.workspace.root))
        monkeypatch.chdir(self.root)

    def export(self, day, *symbols, change=lambda bars: bars):
        self.folder.mkdir(exist_ok=True)
        for symbol in symbols:
            change(bars_of(symbol).iloc[: day + 1]).to_csv(self.folder / f"{symbol}.csv")

    def settings(self, **changes):
        values = merged(QUICK | {"watchlist": [str(self.folder)], "horizon": 2, "language": "en"}, changes)
        return load_settings(defaults=values)

    def evening(self, day, *symbols, **changes):
        """Export these symbols up to the day, and run its evening."""
        self.export(day, *symbols)
        return run_evening(self.settings(**changes), at(day))

    @property
    def track_record(self):
        return Record(record_path(self.workspace, None))

    def record(self, project=None):
        return Record(record_path(self.workspace, project)).rows()

    def runs(self, experiment, status="FINISHED"):
        found = self.client.get_experiment_by_name(experiment)
        return self.client.search_runs([found.experiment_id], f"attributes.status = '{status}'")

    def aliases(self, name):
        return {
            alias: int(number) for alias, number in self.client.get_registered_model(name).aliases.items()
        }
