"""Finding a Prefect server for a run, or starting one on the workspace's database."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from imfcast.errors import ServiceError
from imfcast.servers.child_server import child_server
from imfcast.workspace.files import atomic
from imfcast.workspace.home import Workspace


def users_api_url() -> str | None:
    """The server that the user's environment, Prefect profile or prefect.toml names."""
    sources = [os.environ.get("PREFECT_PROFILES_PATH", ""), f"{os.environ['PREFECT_HOME']}/profiles.toml"]
    if url := os.environ.get("PREFECT_API_URL"):
        return url
    if not any(Path(source).is_file() for source in (*sources, "prefect.toml", "pyproject.toml", ".env")):
        return None  # known without waiting for Prefect to import
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


def require_server(url: str) -> None:
    """`url` is the one that Prefect's settings name."""
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise ServiceError(
                f"Your Prefect server at {url} does not answer ({error}). Start it, or unset "
                "PREFECT_API_URL in your environment or Prefect profile."
            )


@contextmanager
def local_server(
    workspace: Workspace, port: int = 0, temporary: bool = True
) -> Iterator[tuple[str, Callable[[], None]]]:
    """The API's URL at once, and a function that waits until it answers, so that the caller can work meanwhile."""
    database, stamp = workspace.prefect / "prefect.db", workspace.prefect / "schema-version.txt"
    with ExitStack() as exits:
        # Two servers that create or migrate one database at the same time both fail.
        creating = exits.enter_context(ExitStack())
        creating.enter_context(FileLock(workspace.prefect / "create.lock"))
        current = database.exists() and stamp.exists() and stamp.read_text() == version("prefect")
        if current:
            creating.close()
        elif not database.exists() or (stamp.exists() and not stamp.read_text()):
            stamp.write_text("")  # says that the database is being made: one that was cut short holds nothing
            for leftover in workspace.prefect.glob("prefect.db*"):
                leftover.unlink()
        environment = _server_environment(workspace, migrate=not current, temporary=temporary)
        kind = "temporary" if temporary else "prefect"
        server = exits.enter_context(child_server(kind, port, workspace.prefect, environment))

        def wait() -> None:
            server.wait("/api/health")
            if not current:
                with atomic(stamp) as scratch:
                    scratch.write_text(version("prefect"))
            creating.close()

        yield f"{server.url}/api", wait


def _server_environment(workspace: Workspace, migrate: bool, temporary: bool) -> dict[str, str]:
    return os.environ | {
        "PREFECT_HOME": str(workspace.prefect),
        "PREFECT_PROFILES_PATH": str(workspace.prefect / "profiles.toml"),
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": str(migrate),
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": str(not temporary),
        # It would be skipped on a new database, where an old one's memo is left.
        "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
        "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
        "PREFECT_SERVER_DATABASE_CONNECTION_TIMEOUT": "60",
        "PREFECT_SERVER_UI_ENABLED": str(not temporary),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(workspace.prefect / "ui"),
        "PREFECT_SERVER_UI_API_URL": "/api",
        # A task has three events, so a batch is full when the last task ends. The interval is cut to whole
        # seconds, and less than one would keep a core busy.
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "3",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "3",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    }
