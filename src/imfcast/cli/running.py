"""What the commands do around a flow: check the input first, show progress, and end on Ctrl-C."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from datetime import date, datetime
from functools import partial
from types import FrameType
from typing import TYPE_CHECKING, Any

from imfcast.errors import SettingsError
from imfcast.servers.prefect_server import PrefectSession
from imfcast.workspace.home import open_workspace

if TYPE_CHECKING:
    from imfcast.settings.run import Settings


def check_early(
    settings: "Settings", models: Sequence[str], as_of: date | None, plan: Callable[..., object]
) -> None:
    """Raise whatever is wrong with the input, as far as that is known without a server or a data source."""
    from imfcast.data.load import expand, load
    from imfcast.data.symbols import is_code
    from imfcast.pipeline.plan import read_exogenous

    specs = expand(settings.watchlist, settings.data)
    if not specs:
        raise SettingsError("No series was given. Name one, such as sample:sp500, or set the watchlist.")
    recipes = [settings.recipe(model) for model in models]
    if any(recipe.training.device == "cuda" and recipe.networks for recipe in recipes):
        from imfcast.models.training import require_device

        require_device("cuda")
    read = partial(load, store=open_workspace().bars, now=datetime.now().astimezone())
    files = [spec for spec in specs if not is_code(spec)]
    pool = [series for spec in files for series in read(spec, settings.data, as_of=as_of)]
    others = [extra.series for recipe in recipes for extra in recipe.features.extras if extra.series]
    if files == specs and not any(map(is_code, others)):
        read_extra = partial(
            read, settings=settings.data.for_extras, as_of=None if settings.morning else as_of
        )
        plan(pool, settings, read_exogenous(settings, models, read_extra))


def run_flow(name: str, *arguments: object, **options: object) -> Any:
    """The result of a flow, given as MODULE.FUNCTION under imfcast.flows."""
    exit_soon_after_ctrl_c()
    module, function = name.split(".")
    print("Starting Prefect", file=sys.stderr)
    with PrefectSession.current.get() as prefect:
        flow = getattr(prefect.flows(module), function)
        logging.getLogger("imfcast.progress").addHandler(logging.StreamHandler(sys.stderr))
        return flow(*arguments, **options)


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
