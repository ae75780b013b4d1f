"""The two servers of `imfcast serve`: the user's own where there are any, and otherwise the workspace's."""

import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from imfcast.errors import SettingsError
from imfcast.servers.prefect_server import local_server, require_server, users_api_url
from imfcast.settings.run import Settings
from imfcast.workspace.home import Workspace
from imfcast.workspace.serving import Addresses, serving


@contextmanager
def both_servers(workspace: Workspace, settings: Settings) -> Iterator[tuple[Addresses, dict[str, str]]]:
    """Yields, once both answer, the addresses of those that were started, and a link to each UI by its name."""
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

        from imfcast.servers.mlflow_server import mlflow_server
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
        announce(started := Addresses(None if own_api else api, ui.url if ui else None))
        yield (
            started,
            {
                "Prefect": str(get_current_settings().ui_url) if own_api else api.removesuffix("/api"),
                "MLflow": f"{ui.url if ui else store.address or store.uri}/#/experiments",
            },
        )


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
