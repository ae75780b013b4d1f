"""The servers, the deployments and the process that runs them, until it is told to stop."""

import asyncio
import os
import signal
import socket
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from typing import Any

from imfcast.deployments.environment import configure
from imfcast.deployments.prefect_server import local_server, require_server, users_api_url
from imfcast.errors import SettingsError
from imfcast.settings.run import Settings
from imfcast.workspace.home import Workspace
from imfcast.workspace.serving import Addresses, serving


def serve(
    workspace: Workspace, settings: Settings, parameters: dict[str, Any], say: Callable[[str], None]
) -> None:
    """`parameters` are the daily flow's."""
    configure(workspace)
    os.environ.setdefault("PREFECT_LOGGING_EXTRA_LOGGERS", "imfcast.progress")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # until the runner takes both over
    with ExitStack() as exits:
        announce = exits.enter_context(serving(workspace))
        own_api = users_api_url()
        own_mlflow = os.environ.get("MLFLOW_TRACKING_URI", "").startswith(
            ("http://", "https://", "databricks")
        )
        ports = {"prefect_port": not own_api, "mlflow_port": not own_mlflow}
        _require_free({key: getattr(settings.serve, key) for key, needed in ports.items() if needed})
        api, wait = own_api, None
        if api is None:
            api, wait = exits.enter_context(local_server(workspace, settings.serve.prefect_port, False))

        # Imported while Prefect's server starts, and after the environment is set.
        from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

        from imfcast.deployments import running
        from imfcast.deployments.mlflow_server import mlflow_server
        from imfcast.operations.schedule import next_due
        from imfcast.tracking.store import Store

        store = Store(workspace, settings.project)
        ui = None if own_mlflow else exits.enter_context(mlflow_server(store, settings.serve.mlflow_port))
        exits.enter_context(temporary_settings({PREFECT_API_URL: api}))
        if wait:
            wait()
        else:
            require_server(api)
        if ui:
            ui.wait("/health")

        def ready(catching_up: bool) -> None:
            announce(Addresses(None if own_api else api, ui.url if ui else None))
            due = next_due(datetime.now().astimezone(), settings.daily)
            say(f"Prefect: {get_current_settings().ui_url if own_api else api.removesuffix('/api')}")
            say(f"MLflow:  {ui.url if ui else store.address or store.uri}/#/experiments")
            if not settings.watchlist:
                say("The watchlist is empty, so nothing is scheduled. `imfcast init SERIES` starts one.")
            else:
                now = "The last evening's run is being made up for now. " * catching_up
                say(f"{now}The next is on {due:%A %Y-%m-%d at %H:%M} ({settings.daily.timezone}).")
            say("Ctrl-C stops.")

        asyncio.run(running.run_deployments(workspace, settings, parameters, not own_api, ready))


def _require_free(ports: dict[str, int]) -> None:
    with ExitStack() as held:
        for key, port in ports.items():
            try:
                held.enter_context(socket.create_server(("127.0.0.1", port)))
            except OSError as error:
                raise SettingsError(
                    f"Port {port} is busy or reserved ({os.strerror(error.errno or 0)}). Stop what uses it, or "
                    f"choose another with --set serve.{key}=PORT."
                ) from None
