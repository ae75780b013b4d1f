"""One connection to baostock for the whole process, on which every request has a deadline.

The SDK keeps a global socket with no timeout, spins if the peer closes it, and prints to stdout. For
the length of a request it is lent a socket that raises instead, and a `print` that does nothing.
"""

import atexit
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pandas as pd

from imfcast.data.sources.source import NotOfferedError, TransientError
from imfcast.errors import ServiceError

Address = tuple[str, int]

_NO_SUCH_SERIES = ("10004011", "10004015")
_WORTH_A_RETRY = ("10001001", "10001005", "10002", "10005")
_CONNECT_SECONDS = 10
_LOGOUT_SECONDS = 2


class _Wire:
    """A socket that remembers its failure, as the SDK swallows it and ends the read as if it were whole."""

    def __init__(self, address: Address, timeout: float) -> None:
        self.address = address
        self.deadline = 0.0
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


def _require_success(result: Any) -> None:
    code, said = result.error_code, " ".join(str(result.error_msg).split())[:200]
    if code in _NO_SUCH_SERIES:
        raise NotOfferedError("baostock does not serve this code. Check it, or set TUSHARE_TOKEN.")
    if code != "0":
        failure = TransientError if code.startswith(_WORTH_A_RETRY) else ServiceError
        raise failure(f"baostock refused the request ({code}: {said}). Try again later.")


def _read(wire: _Wire, seconds: float, method: str, arguments: tuple[str, ...]) -> pd.DataFrame:
    with _sdk_on(wire, seconds) as sdk:
        result, rows = getattr(sdk, method)(*arguments), []
        while result.error_code == "0" and result.next():
            rows.append(result.get_row_data())
        _require_success(result)
        return pd.DataFrame(rows, columns=result.fields)


def query(address: Address, seconds: float, method: str, *arguments: str) -> pd.DataFrame:
    """Every page of one of the SDK's queries, or an error: never a part of them."""
    with _lock:
        try:
            if _open and _open[0].address == address:
                # The server drops a connection that has been idle, which is no outage.
                with suppress(ConnectionError):
                    return _read(_open[0], seconds, method, arguments)
            _hang_up()
            _open.append(_Wire(address, seconds))
            with _sdk_on(_open[0], seconds) as sdk:
                _require_success(sdk.login())
            return _read(_open[0], seconds, method, arguments)
        except NotOfferedError:
            raise
        except BaseException as error:
            _hang_up()
            if not isinstance(error, OSError | ValueError | LookupError):
                raise
            cause = (error.strerror or error) if isinstance(error, OSError) else "the reply was garbled"
            raise TransientError(
                f"baostock did not answer in full ({cause}). Check the network, or try again later."
            ) from None


def _hang_up() -> None:
    while _open:
        _open.pop().close()


@atexit.register
def _log_out() -> None:
    if _open and _lock.acquire(blocking=False):
        with suppress(OSError, ValueError, LookupError), _sdk_on(_open[0], _LOGOUT_SECONDS) as sdk:
            sdk.logout()
        _hang_up()
        _lock.release()
