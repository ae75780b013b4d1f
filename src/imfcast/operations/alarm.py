"""The notification for an evening that fails as a whole, before or after it can send its own."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from imfcast.errors import ImfcastError
from imfcast.operations import notification
from imfcast.operations.evening import EveningError
from imfcast.operations.status import explained
from imfcast.workspace.files import disk_failure
from imfcast.workspace.home import workspace_root

_SENT = "Any services in IMFCAST_NOTIFY were told of this."


def raise_alarm(text: str) -> None:
    with suppress(ImfcastError):  # the failure itself is what the caller has to report
        notification.send("imfcast: FAILED", text)


@contextmanager
def alarm_on_failure(consequence: str = "") -> Iterator[None]:
    """Such blocks may be nested, and an error is sent once. Neither Prefect nor the disk is needed."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, EveningError) and _SENT not in getattr(error, "__notes__", ()):
            cause = disk_failure(error, workspace_root()) if isinstance(error, OSError) else None
            raise_alarm(f"{consequence} {explained(cause or error)}".strip())
            error.add_note(_SENT)
        raise
