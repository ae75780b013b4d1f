"""What makes a function a flow of imfcast: its options, and a `Run` whose stages are tasks."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from prefect.context import FlowRunContext
from prefect.settings import get_current_settings

from imfcast.data.sources.tushare import require_own_address
from imfcast.runs.run import Run
from imfcast.servers.access import is_same_server, served
from imfcast.settings.loading import load_settings
from imfcast.settings.run import Settings
from imfcast.tasks.stages import TaskSubmitter
from imfcast.tasks.task_runner import ChosenTaskRunner
from imfcast.tracking.describe import version_tags
from imfcast.workspace.cache import Cache
from imfcast.workspace.home import open_workspace

FLOW_OPTIONS: dict[str, Any] = {"persist_result": False, "task_runner": ChosenTaskRunner()}


@contextmanager
def start_run(command: str, settings: Settings, now: datetime | None = None) -> Iterator[Run]:
    """Inside a flow that has FLOW_OPTIONS."""
    workspace, now, context = open_workspace(), now or datetime.now().astimezone(), FlowRunContext.get()
    assert context is not None and isinstance(context.task_runner, ChosenTaskRunner)
    assert context.flow_run is not None
    if context.flow_run.deployment_id:  # started by whoever may use the server
        config = workspace.config if workspace.config.is_file() else None
        require_own_address(settings.data, lambda: load_settings(config).data)
    cache = Cache(workspace.cache)
    tags = version_tags() | {"command": command, "prefect.flow_run": str(context.flow_run.id)}
    workers = context.task_runner.start(settings.runner)
    is_served = is_same_server(get_current_settings().api.url or "", served(workspace).prefect_api)
    with TaskSubmitter(workers, cache, settings.data.retry_wait, is_served) as runner:
        yield Run(command, settings, workspace, now, workspace.new_run_folder(command, now), runner, tags)
    cache.trim(settings.cache_gb * 1e9, time.time())
