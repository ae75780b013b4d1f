"""Finding a Prefect server for a run, or starting one on the workspace's database."""

import gc
import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from imfcast.errors import ServiceError
from imfcast.servers.access import USER, is_same_server, password_of, served, token_of
from imfcast.servers.child_server import child_server
from imfcast.servers.environment import configure
from imfcast.servers.prefect_database import made_by, prepared
from imfcast.workspace.home import Workspace, open_workspace

# How many events the server records together; a task has three. A large batch halves its work.
_BATCH = "300"


class PrefectSession(ExitStack):
    """One command's use of the user's server, or of `imfcast serve`'s, or of a temporary one."""

    current: ClassVar[ContextVar["PrefectSession"]] = ContextVar("PrefectSession")

    def start_early(self) -> None:
        """Become the `current` one. The server starts while the input is checked, unless it has to migrate."""
        self.current.set(self)
        with suppress(Exception):  # `flows` meets the same trouble, and reports it
            if made_by(open_workspace().prefect_database) == version("prefect"):
                _ = self._server

    @cached_property
    def _server(self) -> tuple[str, str | None, Callable[[], None] | None]:
        configure(workspace := open_workspace())
        running = served(workspace)
        if url := users_api_url() or running.prefect_api:
            return url, running.token if is_same_server(url, running.prefect_api) else None, None
        url, wait = self.enter_context(local_server(workspace))
        return url, token_of(password_of(workspace)), wait

    def flows(self, module: str) -> ModuleType:
        """The module under imfcast.flows, once Prefect is pointed at the server."""
        url, token, wait = self._server
        gc.disable()  # collections take a quarter of the imports' time, and find nothing
        flows = importlib.import_module(f"imfcast.flows.{module}")
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogHandler

        from imfcast.tracking.store import Store

        # A new one is made while Prefect makes its own. The run reports any trouble.
        with suppress(Exception):
            Store(open_workspace())
        gc.freeze()
        gc.enable()
        self.enter_context(connected(url, token, wait))
        self.callback(APILogHandler().flush)
        self.callback(EventsWorker.drain_all, 5)
        return flows


@contextmanager
def connected(url: str, token: str | None, wait: Callable[[], None] | None) -> Iterator[None]:
    """Use this server once it answers. Prefect hands these settings on to its subprocesses and to Dask's workers."""
    from prefect.client.orchestration import get_client
    from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

    login: dict[Any, str] = {PREFECT_API_AUTH_STRING: f"{USER}:{token}"} if token else {}
    with temporary_settings({PREFECT_API_URL: url, **login}):
        if wait:
            wait()
        else:
            with get_client(sync_client=True) as client:
                if error := client.api_healthcheck():
                    raise ServiceError(
                        f"Your Prefect server at {url} does not answer ({error}). Start it, or unset "
                        "PREFECT_API_URL in your environment or Prefect profile."
                    )
        yield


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
    workspace: Workspace,
    port: int = 0,
    temporary: bool = True,
    died: Callable[[Path], None] | None = None,
) -> Iterator[tuple[str, Callable[[], None]]]:
    """The API's URL at once, and a function that waits until it answers, so that the caller can work meanwhile."""
    with ExitStack() as exits:
        starting = exits.enter_context(ExitStack())
        migrate = starting.enter_context(prepared(workspace.prefect_database))
        kind = "temporary" if temporary else "prefect"
        variables = _variables(workspace, migrate, temporary)
        server = exits.enter_context(
            child_server(kind, port, workspace.prefect, password_of(workspace), variables)
        )

        def wait() -> None:
            server.wait("/api/health")
            starting.close()
            if died:
                exits.enter_context(server.watched(died))

        yield f"{server.url}/api", wait


def _variables(workspace: Workspace, migrate: bool, temporary: bool) -> dict[str, str]:
    return {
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
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": _BATCH,
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": _BATCH,
        # It is cut to whole seconds, and less than one would keep a core busy.
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    }
