"""Starting a server process on loopback, and waiting for it."""

import os
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from imfcast.errors import ServiceError
from imfcast.servers.access import VARIABLE

_STARTUP_SECONDS = 300


@dataclass(frozen=True)
class ChildServer:
    url: str
    process: subprocess.Popen[bytes]
    log: Path

    def wait(self, health: str) -> None:
        """Return once this path answers."""
        deadline = time.monotonic() + _STARTUP_SECONDS
        while self.process.poll() is not None or not _answers(self.url + health):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise _failure(self.log)
            time.sleep(0.05)

    @contextmanager
    def watched(self, died: Callable[[Path], None]) -> Iterator[None]:
        """If the server ends during the block, `died` is called with its log, on another thread."""
        over = threading.Event()

        def watch() -> None:
            while not over.wait(1):
                if self.process.poll() is not None:
                    return died(self.log)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            over.set()


def _answers(url: str) -> bool:
    try:
        with urllib.request.urlopen(url, timeout=5):
            return True
    except OSError:
        return False


def _failure(log: Path) -> ServiceError:
    lines = log.read_text("utf-8", "replace").splitlines()
    cause = next((line for line in reversed(lines) if "Error" in line.partition(":")[0]), "it gave no answer")
    return ServiceError(
        f"A server did not start ({cause[:200]}). {log} says more. If its database is at fault, move that out of "
        f"{log.parent}, and a new one is made."
    )


@contextmanager
def child_server(
    kind: str, port: int, folder: Path, password: str, variables: dict[str, str]
) -> Iterator[ChildServer]:
    """Yields as soon as the port is known. The server stops with the block."""
    log = folder / f"{kind}-server.log"
    module = "imfcast.servers.server_process"
    command = [sys.executable, "-P", "-m", module, kind, str(port), str(os.getpid())]
    environment = os.environ | variables | {VARIABLE: password}
    environment.pop("PREFECT_SERVER_API_AUTH_STRING", None)  # a request cannot carry a second password
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            cwd=folder,
            env=environment,
        ) as process,
    ):
        try:
            assert process.stdout is not None
            bound = process.stdout.readline().decode().strip()
            if not bound:
                raise _failure(log)
            yield ChildServer(f"http://127.0.0.1:{bound}", process, log)
        finally:
            process.kill()  # SQLite is safe against this, and an orderly stop takes seconds
