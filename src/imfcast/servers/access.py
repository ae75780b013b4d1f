"""How to reach a workspace's servers: their secrets, and the addresses of a running `imfcast serve`."""

import hashlib
import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from filelock import FileLock, Timeout

from imfcast.errors import SettingsError
from imfcast.workspace.files import write_private
from imfcast.workspace.home import Workspace

USER = "imfcast"
VARIABLE = "IMFCAST_SERVE_PASSWORD"


def password_of(workspace: Workspace) -> str:
    """IMFCAST_SERVE_PASSWORD, else the workspace's own, which is made here if need be."""
    if chosen := os.environ.get(VARIABLE):
        return chosen
    with FileLock(workspace.root / "password.lock"):
        if not workspace.password.exists() or not workspace.password.read_text("utf-8-sig").strip():
            write_private(secrets.token_hex(24), workspace.password)
    workspace.password.chmod(0o600)  # a restored backup may have lost its mode
    return workspace.password.read_text("utf-8-sig").strip()


def token_of(password: str) -> str:
    """Stands for the password in links, cookies and serve.json, so that one the user chose is written nowhere."""
    return hashlib.pbkdf2_hmac("sha256", password.encode(), b"imfcast token", 10_000, 24).hex()


def login_link(address: str, token: str, page: str = "") -> str:
    """`page` is a fragment, which a browser keeps when the server sends it on."""
    return f"{address}/?token={token}{page}"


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
