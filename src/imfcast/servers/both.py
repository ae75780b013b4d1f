"""The two servers of `imfcast serve`: the user's own where there are any, and otherwise the workspace's."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from imfcast.errors import SettingsError
from imfcast.servers.access import Addresses, login_link, password_of, serving, token_of
from imfcast.servers.child_server import ChildServer, child_server
from imfcast.servers.prefect_server import connected, local_server, users_api_url
from imfcast.settings.run import Settings
from imfcast.workspace.home import Workspace

if TYPE_CHECKING:
    from imfcast.tracking.store import Store


@contextmanager
def both_servers(
    workspace: Workspace, settings: Settings, died: Callable[[Path], None]
) -> Iterator[tuple[Addresses, dict[str, str]]]:
    """Yields, once both answer, the addresses of those that were started, and a link to each UI by its name.

    `died` is called with the log of a Prefect server that was started here, and has ended.
    """
    with ExitStack() as exits:
        announce = exits.enter_context(serving(workspace))
        own_api, token = users_api_url(), token_of(password_of(workspace))
        own_mlflow = os.environ.get("MLFLOW_TRACKING_URI", "").startswith(
            ("http://", "https://", "databricks")
        )
        ports = {"prefect_port": not own_api, "mlflow_port": not own_mlflow}
        _require_free({key: getattr(settings.serve, key) for key, needed in ports.items() if needed})
        api, wait = own_api, None
        if api is None:
            api, wait = exits.enter_context(local_server(workspace, settings.serve.prefect_port, False, died))

        # Imported while Prefect's server starts, and after the environment is set.
        from prefect.settings import get_current_settings

        from imfcast.tracking.store import Store

        store = Store(workspace, settings.project)
        ui = None if own_mlflow else exits.enter_context(mlflow_server(store, settings.serve.mlflow_port))
        exits.enter_context(connected(api, None if own_api else token, wait))
        links = {"Prefect": str(get_current_settings().ui_url), "MLflow": store.address or store.uri}
        if not own_api:
            links["Prefect"] = login_link(api.removesuffix("/api"), token)
        if ui:
            ui.wait("/health")
            links["MLflow"] = login_link(ui.url, token, _runs_page(store, settings))
        elif store.address:
            links["MLflow"] += f"/{_runs_page(store, settings)}"
        announce(started := Addresses(None if own_api else api, ui.url if ui else None, token))
        yield started, links


def mlflow_server(store: "Store", port: int) -> AbstractContextManager[ChildServer]:
    """One guarded process on the store that the runs use, where `mlflow server` would start sixteen."""
    from mlflow.server import constants

    folder, root = store.workspace.mlflow, store.workspace.artifacts.as_uri()
    folder.mkdir(exist_ok=True)
    variables = {
        constants.BACKEND_STORE_URI_ENV_VAR: store.uri,
        constants.REGISTRY_STORE_URI_ENV_VAR: os.environ.get("MLFLOW_REGISTRY_URI") or store.uri,
        constants.ARTIFACT_ROOT_ENV_VAR: root,
        constants.ARTIFACTS_DESTINATION_ENV_VAR: root,
        constants.SERVE_ARTIFACTS_ENV_VAR: "true",
        "IMFCAST_ARTIFACT_ROOT": root,
        "MLFLOW_TRACKING_URI": store.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    return child_server("mlflow", port, folder, password_of(store.workspace), variables)


def _runs_page(store: "Store", settings: Settings) -> str:
    """Of the experiment last used. Only such a page takes a new browser out of MLflow's GenAI view."""
    from imfcast.tracking.store import Tracker

    def latest(store: "Store") -> str:
        own = store.client.search_experiments(filter_string=f"name LIKE '{store.project or ''}%'")
        runs = store.client.search_runs([experiment.experiment_id for experiment in own], max_results=1)
        first = settings.experiment or f"imfcast-{'daily' if settings.watchlist else 'forecast'}"
        return str(runs[0].info.experiment_id) if runs else store.experiment(first)

    return f"#/experiments/{Tracker(lambda: store).attempt(latest) or 0}/runs?workflowType=machine_learning"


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
