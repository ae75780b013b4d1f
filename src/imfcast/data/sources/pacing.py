"""Keeping calls under a rate limit, across all the threads and processes that share a store."""

import time
from array import array
from pathlib import Path

from filelock import FileLock

# A second more than the service's minute, since a call arrives a little after it is counted here.
WINDOW = 61.0


def take_turn(ledger: Path, calls: int, window: float) -> float:
    """Count a call and return 0, or else the seconds until it makes no more than `calls` in `window` seconds."""
    ledger.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{ledger}.lock"):
        now = time.time()
        stamps = array("d")
        written = ledger.read_bytes() if ledger.exists() else b""
        stamps.frombytes(written[: len(written) - len(written) % stamps.itemsize])
        recent = [stamp for stamp in stamps if now - window < stamp <= now]
        if len(recent) >= calls:
            return max(recent[-calls] + window - now, 0.01)
        ledger.write_bytes(array("d", [*recent, now]).tobytes())
        return 0.0


def wait_for_turn(ledger: Path, calls: int) -> None:
    """Return once a call can be made with no more than `calls` in any minute, and count it."""
    while wait := take_turn(ledger, calls, WINDOW):
        time.sleep(wait)
