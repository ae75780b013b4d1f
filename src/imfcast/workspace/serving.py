"""How other processes find the `imfcast serve` that runs on a workspace."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from filelock import FileLock, Timeout

from imfcast.errors import SettingsError
from imfcast.workspace.files import write_private
from imfcast.workspace.home import Workspace


@dataclass(frozen=True)
class Addresses:
    """Of the servers that it started. None where it uses the user's own."""

    prefect_api: str | None = None
    mlflow_ui: str | None = None
    token: str = ""  # opens both


def served(workspace: Workspace) -> Addresses:
    try:
        addresses = Addresses(**json.loads((workspace.root / "serve.json").read_bytes()))
        # The file outlives a killed process, and the lock does not.
        with FileLock(workspace.root / "serve.lock", timeout=0):
            return Addresses()
    except FileNotFoundError:
        return Addresses()
    except Timeout:
        return addresses


@contextmanager
def serving(workspace: Workspace) -> Iterator[Callable[[Addresses], None]]:
    """Be the workspace's only `imfcast serve`. Yields the function that makes its addresses known."""
    note = workspace.root / "serve.json"

    def announce(addresses: Addresses) -> None:
        write_private(json.dumps(asdict(addresses)), note)

    try:
        held = FileLock(workspace.root / "serve.lock").acquire(timeout=1)
    except Timeout:
        raise SettingsError(
            f"imfcast serve already runs on {workspace.root}. Stop it, or set IMFCAST_HOME to another folder."
        ) from None
    with held:
        note.unlink(missing_ok=True)
        try:
            yield announce
        finally:
            note.unlink(missing_ok=True)


def is_same_server(url: str, served_url: str | None) -> bool:
    """Whether an address that the user set is that of a server on loopback."""
    return served_url is not None and url.replace("//localhost:", "//127.0.0.1:").rstrip("/") == served_url
