"""The secrets that open a workspace's servers."""

import hashlib
import os
import secrets

from filelock import FileLock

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
