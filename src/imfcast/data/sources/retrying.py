"""Trying a request again, with a wait that doubles."""

import time
from collections.abc import Callable
from typing import TypeVar

from imfcast.data.settings import DataSettings
from imfcast.data.sources.source import TransientError
from imfcast.errors import ServiceError

T = TypeVar("T")

# A service that has used up its retries gets one try for each later request until it answers, and
# none for a while if its failures are slow: 300 timeouts in a row would take all night.
_SLOW_SECONDS = 5
_REST_SECONDS = 120
_down: dict[str, tuple[float, str]] = {}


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
