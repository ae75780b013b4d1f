"""What every flow has at hand: its settings, its workers, its folder and MLflow."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from prefect.runtime import flow_run

from imfcast.settings.run import Settings
from imfcast.tasks.fanout import Fanout
from imfcast.tasks.records import wait_for_task_records
from imfcast.tracking.describe import version_tags
from imfcast.tracking.store import Store
from imfcast.workspace.cache import Cache
from imfcast.workspace.home import Workspace, open_workspace


@dataclass(frozen=True)
class Run:
    command: str
    settings: Settings
    workspace: Workspace
    now: datetime
    folder: Path
    fanout: Fanout

    @cached_property
    def store(self) -> Store:
        return Store(self.workspace, self.settings.project)

    @property
    def experiment_name(self) -> str:
        return self.settings.experiment or f"imfcast-{self.command}"

    @cached_property
    def experiment(self) -> str:
        return self.store.experiment(self.experiment_name)

    @cached_property
    def tags(self) -> dict[str, str]:
        return version_tags() | {"command": self.command, "prefect.flow_run": str(flow_run.id)}


@contextmanager
def start_run(command: str, settings: Settings, now: datetime | None = None) -> Iterator[Run]:
    workspace, now = open_workspace(), now or datetime.now().astimezone()
    cache = Cache(workspace.cache)
    with ExitStack() as exits:
        fanout = Fanout(settings.runner, cache, exits)
        exits.callback(wait_for_task_records, fanout)
        yield Run(command, settings, workspace, now, workspace.new_run_folder(command, now), fanout)
    cache.trim(settings.cache_gb * 1e9, time.time())
