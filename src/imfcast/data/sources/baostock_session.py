"""One connection to baostock for all of a user's processes, on which every request has a deadline.

baostock bans a second connection, so whoever has one holds a lock, and hangs up as soon as it is idle.
The SDK keeps a global socket with no timeout, spins if the peer closes it, and prints to stdout. For
the length of a request it is lent a socket that raises instead, and a `print` that does nothing.
"""

import atexit
import hashlib
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from imfcast.data.sources.source import QuotaError, TransientError, UnknownCodeError
from imfcast.data.sources.store import Store
from imfcast.errors import ServiceError

Address = tuple[str, int]

_NO_SUCH_SERIES = ("10004011", "10004015")
_EXPIRED, _BANNED = "10001001", "10001011"
_BAN_LASTS = timedelta(hours=6)
_WORTH_A_RETRY = ("10001005", "10002", "10005")
_CONNECT_SECONDS = 10
_LOGOUT_SECONDS = 2
IDLE_SECONDS = 1.0
_TURN_SECONDS = 60  # after which a long download lets another process have the line
_WAIT_SECONDS = 900


@dataclass(frozen=True)
class Ban:
    """What the store remembers of a ban. Logging in during one may prolong it."""

    store: Store
    server: str

    def note(self) -> None:
        self.store.remember(f"banned-{self.server}", str(self.store.now + _BAN_LASTS), _BAN_LASTS)

    def refuse(self) -> None:
        until, in_force = self.store.recall(f"banned-{self.server}")
        if in_force:
            raise QuotaError(
                "baostock has banned this user, as it does for a second connection or too many requests, and is "
                f"not asked again before {until[:16]}. Close any other program that uses it."
            )


class _Wire:
    """A socket that remembers its failure, as the SDK swallows it and ends the read as if it were whole."""

    def __init__(self, address: Address, timeout: float, line: FileLock) -> None:
        self.address, self._line = address, line
        self.opened = self.used = self.deadline = time.monotonic()
        self.failure: OSError | None = None
        self._socket = socket.create_connection(address, min(timeout, _CONNECT_SECONDS))

    @contextmanager
    def _timed(self) -> Iterator[None]:
        try:
            left = self.deadline - time.monotonic()
            if left <= 0:
                raise TimeoutError("timed out")
            self._socket.settimeout(left)
            yield
        except OSError as error:
            self.failure = error
            raise

    def send(self, data: bytes) -> None:
        with self._timed():
            self._socket.sendall(data)

    def recv(self, size: int) -> bytes:
        with self._timed():
            if data := self._socket.recv(size):
                return data
            raise ConnectionError("the connection was closed")

    def close(self) -> None:
        self._socket.close()
        self._line.release()


_lock = threading.Lock()
_open: list[_Wire] = []


@contextmanager
def _lent(owner: object, **values: object) -> Iterator[None]:
    """Set attributes for a while, so that a program's own use of the SDK is left as it was."""
    before = dict(vars(owner))
    for name, value in values.items():
        setattr(owner, name, value)
    try:
        yield
    finally:
        for name in values:
            if name in before:
                setattr(owner, name, before[name])
            else:
                delattr(owner, name)


@contextmanager
def _sdk_on(wire: _Wire, seconds: float) -> Iterator[Any]:
    import baostock
    from baostock.common import context
    from baostock.util import socketutil

    send = socketutil.send_msg

    def send_or_raise(message: str) -> str:
        reply: str | None = send(message)
        if not reply:
            raise wire.failure or ConnectionError("the reply was garbled")
        return reply

    wire.deadline = time.monotonic() + seconds
    with (
        _lent(context, default_socket=wire, user_id="anonymous"),
        _lent(socketutil.SocketUtil, connect=lambda *_: None),
        _lent(socketutil, send_msg=send_or_raise, print=lambda *_: None),
        _lent(sys.modules[baostock.login.__module__], print=lambda *_: None),
    ):
        yield baostock


def _require_success(result: Any, ban: Ban) -> None:
    code, said = result.error_code, " ".join(str(result.error_msg).split())[:200]
    if code == _BANNED:
        ban.note()
        ban.refuse()
    if code == _EXPIRED:
        raise ConnectionError("the session expired")
    if code in _NO_SUCH_SERIES:
        raise UnknownCodeError("baostock does not serve this code. Check it, or set TUSHARE_TOKEN.")
    if code != "0":
        failure = TransientError if code.startswith(_WORTH_A_RETRY) else ServiceError
        raise failure(f"baostock refused the request ({code}: {said}). Try again later.")


def _read(wire: _Wire, seconds: float, method: str, arguments: tuple[str, ...], ban: Ban) -> pd.DataFrame:
    with _sdk_on(wire, seconds) as sdk:
        result, rows = getattr(sdk, method)(*arguments), []
        while result.error_code == "0" and result.next():
            rows.append(result.get_row_data())
        wire.used = time.monotonic()
        _require_success(result, ban)
        return pd.DataFrame(rows, columns=result.fields)


def _line(address: Address) -> FileLock:
    """Wait for the one connection. Its lock is outside the workspace, since a user may have several."""
    name = hashlib.sha256(f"{Path.home()} {address}".encode()).hexdigest()[:12]
    line = FileLock(Path(tempfile.gettempdir(), f"imfcast-baostock-{name}.lock"), thread_local=False)
    try:
        line.acquire(_WAIT_SECONDS)
    except Timeout:
        raise ServiceError(
            "Another imfcast process keeps baostock's one connection. End it, or wait."
        ) from None
    return line


def _log_in(address: Address, seconds: float, ban: Ban) -> None:
    line = _line(address)
    try:
        ban.refuse()
        _open.append(wire := _Wire(address, seconds, line))
    except BaseException:
        line.release()
        raise
    threading.Thread(target=_log_out_when_idle, args=(wire,), daemon=True).start()
    with _sdk_on(wire, seconds) as sdk:
        _require_success(sdk.login(), ban)


def query(address: Address, seconds: float, method: str, *arguments: str, ban: Ban) -> pd.DataFrame:
    """Every page of one of the SDK's queries, or an error: never a part of them."""
    with _lock:
        try:
            if _open and (_open[0].address != address or time.monotonic() - _open[0].opened > _TURN_SECONDS):
                _log_out()
                time.sleep(0.2)  # long enough for a process that polls the lock
            if _open:
                # A session that has expired, or was dropped while idle, is no outage.
                with suppress(ConnectionError):
                    return _read(_open[0], seconds, method, arguments, ban)
                _log_out()
            _log_in(address, seconds, ban)
            return _read(_open[0], seconds, method, arguments, ban)
        except BaseException as error:
            if not isinstance(error, UnknownCodeError):
                _log_out()
            if not isinstance(error, OSError | ValueError | LookupError):
                raise
            cause = (error.strerror or error) if isinstance(error, OSError) else "the reply was garbled"
            raise TransientError(
                f"baostock did not answer in full ({cause}). Check the network, or try again later."
            ) from None


def _log_out() -> None:
    while _open:
        wire = _open.pop()
        try:
            if wire.failure is None:
                with suppress(OSError, ValueError, LookupError), _sdk_on(wire, _LOGOUT_SECONDS) as sdk:
                    sdk.logout()
        finally:
            wire.close()


def _log_out_when_idle(wire: _Wire) -> None:
    while wire in _open:
        time.sleep(IDLE_SECONDS / 4)
        with _lock:
            if wire in _open and time.monotonic() - wire.used > IDLE_SECONDS:
                _log_out()


@atexit.register
def _log_out_at_exit() -> None:
    if _open and _lock.acquire(timeout=_LOGOUT_SECONDS):
        _log_out()
        _lock.release()
