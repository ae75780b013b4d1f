"""The evening on a work pool's worker, which starts in an empty folder with none of imfcast's environment."""

import logging
import os
from pathlib import Path

from prefect import flow
from prefect.logging.handlers import APILogHandler

from imfcast.errors import SettingsError
from imfcast.operations.notification import alarm_on_failure
from imfcast.servers.environment import configure
from imfcast.tasks.task_runner import ChosenTaskRunner
from imfcast.workspace.home import Workspace


@flow(name="imfcast-daily", persist_result=False, task_runner=ChosenTaskRunner())
def daily_on_worker(workspace: str, changes: tuple[str, ...] = (), morning: bool = False) -> None:
    """Publish a forecast for each series that has a new bar, and score the earlier ones.

    Args:
        workspace: A folder on the worker that outlives its runs, in which `imfcast init` has written the config.
        changes: Settings to change, each as key=value.
        morning: Publish the morning's forecasts, which know the night's move of the extra series.
    """
    with alarm_on_failure():
        home = Workspace(Path(workspace))
        # A folder that is made anew for each run would hold no config, and would take the track record with it.
        if not home.root.is_absolute() or not home.config.is_file():
            raise SettingsError(
                f"The workspace {workspace!r} has no config.toml on this worker. Give the full path of a folder on "
                "a persistent disk, and run `imfcast init` with IMFCAST_HOME set to it."
            )
        configure(home)
    logging.getLogger("imfcast.progress").addHandler(APILogHandler())
    from imfcast.flows.daily import daily

    daily.fn(os.fspath(home.config), (), changes, morning)
