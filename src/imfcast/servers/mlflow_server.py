"""MLflow's UI on the store that the runs use."""

import os
from contextlib import AbstractContextManager

from mlflow.server import constants

from imfcast.servers.child_server import ChildServer, child_server
from imfcast.tracking.store import Store


def mlflow_server(store: Store, port: int) -> AbstractContextManager[ChildServer]:
    """One process, where `mlflow server` would start sixteen."""
    folder = store.workspace.mlflow
    folder.mkdir(exist_ok=True)
    settings = {
        constants.BACKEND_STORE_URI_ENV_VAR: store.uri,
        constants.REGISTRY_STORE_URI_ENV_VAR: os.environ.get("MLFLOW_REGISTRY_URI") or store.uri,
        constants.ARTIFACT_ROOT_ENV_VAR: (folder / "artifacts").as_uri(),
        "MLFLOW_TRACKING_URI": store.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    return child_server("mlflow", port, folder, os.environ | settings)
