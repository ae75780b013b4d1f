"""Finding a Prefect server for a run, or starting one on the workspace's database."""

import os
import secrets
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from imfcast.errors import ServiceError
from imfcast.workspace.files import atomic
from imfcast.workspace.home import Workspace

_STARTUP_SECONDS = 300


def is_healthy(api_url: str, timeout: float = 2) -> bool:
    try:
        with urllib.request.urlopen(f"{api_url}/health", timeout=timeout):
            return True
    except OSError:
        return False


def users_api_url() -> str | None:
    """The server that the user's environment, Prefect profile or prefect.toml names."""
    sources = [os.environ.get("PREFECT_PROFILES_PATH", ""), f"{os.environ['PREFECT_HOME']}/profiles.toml"]
    if url := os.environ.get("PREFECT_API_URL"):
        return url
    if not any(Path(source).is_file() for source in (*sources, "prefect.toml", "pyproject.toml", ".env")):
        return None  # known without waiting for Prefect to import
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


@contextmanager
def local_server(
    workspace: Workspace, port: int = 0, temporary: bool = True
) -> Iterator[tuple[str, Callable[[], None]]]:
    """The API's URL at once, and a function that waits until it answers, so that the caller can work meanwhile."""
    database, stamp = workspace.prefect / "prefect.db", workspace.prefect / "schema-version.txt"
    log = workspace.prefect / "server.log"
    with ExitStack() as exits:
        # Two servers that create or migrate one database at the same time both fail.
        creating = exits.enter_context(ExitStack())
        creating.enter_context(FileLock(workspace.prefect / "create.lock"))
        current = database.exists() and stamp.exists() and stamp.read_text() == version("prefect")
        if current:
            creating.close()
        elif not stamp.exists():  # whatever is there was cut short while it was being made
            for leftover in workspace.prefect.glob("prefect.db*"):
                leftover.unlink()
        process = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                "imfcast.deployments.prefect_process",
                str(port),
                "temporary" if temporary else "full",
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=exits.enter_context(log.open("w")),
            cwd=workspace.prefect,
            env=_server_environment(workspace, migrate=not current, temporary=temporary),
        )
        exits.enter_context(process)
        assert process.stdout is not None
        url = f"http://127.0.0.1:{process.stdout.readline().decode().strip() or port}/api"

        def wait() -> None:
            deadline = time.monotonic() + _STARTUP_SECONDS
            while process.poll() is not None or not is_healthy(url, 5):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise ServiceError(f"Prefect's server did not start. {log} says why.")
                time.sleep(0.05)
            if not current:
                with atomic(stamp) as scratch:
                    scratch.write_text(version("prefect"))
            creating.close()

        yield url, wait


def _server_environment(workspace: Workspace, migrate: bool, temporary: bool) -> dict[str, str]:
    return os.environ | {
        "PREFECT_HOME": str(workspace.prefect),
        "PREFECT_PROFILES_PATH": str(workspace.prefect / "profiles.toml"),
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": str(migrate),
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": str(not temporary),
        "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
        "PREFECT_SERVER_DATABASE_CONNECTION_TIMEOUT": "60",
        "PREFECT_SERVER_UI_ENABLED": str(not temporary),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(workspace.prefect / "ui"),
        # By default any web page may call it. No page has this origin.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"http://{secrets.token_hex(8)}.invalid",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "50",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "0.2",
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    }
