"""Starting a server process on loopback, and waiting for it."""

import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from imfcast.errors import ServiceError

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
                raise ServiceError(f"A server did not start. {self.log} says why.")
            time.sleep(0.05)


def _answers(url: str) -> bool:
    try:
        with urllib.request.urlopen(url, timeout=5):
            return True
    except OSError:
        return False


@contextmanager
def child_server(kind: str, port: int, folder: Path, environment: dict[str, str]) -> Iterator[ChildServer]:
    """Yields as soon as the port is known. The server stops with the block."""
    log = folder / f"{kind}-server.log"
    command = [sys.executable, "-P", "-m", "imfcast.servers.server_process", kind, str(port)]
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, cwd=folder, env=environment
        ) as process,
    ):
        assert process.stdout is not None
        bound = process.stdout.readline().decode().strip()
        if not bound:
            raise ServiceError(f"A server did not start. {log} says why.")
        yield ChildServer(f"http://127.0.0.1:{bound}", process, log)
