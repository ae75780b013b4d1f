"""Making sure that Ctrl-C ends a run."""

import os
import signal
import threading
import time
from types import FrameType


def exit_soon_after_ctrl_c(grace_seconds: float = 10) -> None:
    """Ctrl-C unwinds the run as usual, and ends the process outright if that takes too long.

    A task may be minutes from its end, or wait for ever on a lock that the interrupt left held. Nothing is lost by
    not waiting: files are replaced whole, and the servers stop when this process does.
    """
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return  # a shell's background job, which is meant to ignore it
    pressed = threading.Event()

    def interrupt(_: int, __: FrameType | None) -> None:
        pressed.set()
        raise KeyboardInterrupt

    def watch() -> None:
        pressed.wait()
        time.sleep(grace_seconds)
        os._exit(130)

    threading.Thread(target=watch, daemon=True).start()
    signal.signal(signal.SIGINT, interrupt)
