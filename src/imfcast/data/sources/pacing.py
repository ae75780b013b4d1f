"""When a source is called: under its rate limit, across threads and processes, and again after a failure."""

import time
from array import array
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from imfcast.data.settings import DataSettings
from imfcast.data.sources.source import TransientError
from imfcast.errors import ServiceError

# A second more than the service's minute, since a call arrives a little after it is counted here.
WINDOW = 61.0
T = TypeVar("T")

# A service that has used up its retries gets one try for each later request until it answers, and
# none for a while if its failures are slow: 300 timeouts in a row would take all night.
_SLOW_SECONDS = 5
_REST_SECONDS = 120
_down: dict[str, tuple[float, str]] = {}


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


def with_retries(request: Callable[[], T], address: str, settings: DataSettings) -> T:
    attempt = 0
    while True:
        started = time.monotonic()
        resting_until, why = _down.get(address, (started, ""))
        if started < resting_until:
            raise ServiceError(why)
        try:
            answer = request()
        except TransientError as error:
            unreachable = error.patience == 1
            if attempt >= settings.retries or (unreachable and address in _down):
                ended = time.monotonic()
                slow = unreachable and ended - started > _SLOW_SECONDS
                _down[address] = (ended + _REST_SECONDS * slow, str(error))
                raise ServiceError(str(error)) from None
            time.sleep(settings.retry_wait * error.patience * 2**attempt)
            attempt += 1
        else:
            _down.pop(address, None)
            return answer
