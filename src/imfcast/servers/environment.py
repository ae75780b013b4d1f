"""What Prefect and MLflow must find in the environment before they are imported."""

import os
from pathlib import Path

from imfcast.servers.access import USER, is_same_server, served
from imfcast.workspace.home import Workspace

_LOOPBACK = "127.0.0.1,localhost,::1"
_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}
_DEFAULTS = {
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own patience with a dead server is four minutes a request.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "60",
    # Every log line still reaches Prefect's UI. The terminal gets imfcast's own progress instead.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
    "PREFECT_SILENCE_API_URL_MISCONFIGURATION": "true",
    # The tasks are the parallelism; a thread pool in each would only fight over the cores.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


def configure(workspace: Workspace) -> None:
    """Keep all state in the workspace, and the user's own Prefect profile in force."""
    os.environ.update(_NO_TELEMETRY, IMFCAST_HOME=str(workspace.root))
    if "PREFECT_HOME" not in os.environ:
        os.environ["PREFECT_HOME"] = str(workspace.prefect)
        profiles = Path("~/.prefect/profiles.toml").expanduser()
        if profiles.is_file():
            os.environ.setdefault("PREFECT_PROFILES_PATH", str(profiles))
    workspace.prefect.mkdir(exist_ok=True)
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    running = served(workspace)
    if is_same_server(os.environ.get("MLFLOW_TRACKING_URI", ""), running.mlflow_ui):
        os.environ.update(MLFLOW_TRACKING_USERNAME=USER, MLFLOW_TRACKING_PASSWORD=running.token)
    bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if _LOOPBACK not in (bypassed or "") and bypassed != "*":
        os.environ["NO_PROXY"] = os.environ["no_proxy"] = ",".join(filter(None, [bypassed, _LOOPBACK]))
