"""Whole commands from start to exit, beside a Prefect flow that does nothing."""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from launching import IMFCAST, MARKET, measured

from imfcast.servers.access import USER, Addresses, password_of, serving, token_of
from imfcast.servers.prefect_server import local_server
from imfcast.workspace.home import Workspace

_TRIVIAL = [
    sys.executable,
    "-c",
    "from prefect import flow, task\nflow(lambda: task(lambda: 1)(), name='x')()",
]
_QUIET = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
}
_PAPERS_MODELS = "pca-iceemdan-lstm,iceemdan-lstm,lstm,pca-lstm,pca-elman"


def _side_by_side(command: list[str], folder: Path, **variables: str) -> list[float]:
    pairs = [
        [measured(c, folder, **_QUIET, **variables).seconds for c in (command, _TRIVIAL)] for _ in range(5)
    ]
    return [median(times) for times in zip(*pairs, strict=True)]


def measure() -> dict[str, float]:
    forecast = [*IMFCAST, "forecast", str(MARKET / "000300.SH.csv")]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        figures = {"first": measured([*IMFCAST, "forecast", "sample:sp500"], folder).seconds}
        new = measured(forecast, folder)
        figures |= {"new": new.seconds, "largest_mb": new.largest_mb}
        figures["help"] = median(measured([*IMFCAST, "--help"], folder).seconds for _ in range(5))
        measured(_TRIVIAL, folder, **_QUIET)  # makes its database
        figures["repeat"], figures["trivial"] = _side_by_side(forecast, folder)
        workspace = Workspace(folder / "home")
        with serving(workspace) as announce, local_server(workspace, temporary=False) as (url, wait):
            wait()
            announce(Addresses(url, token=token_of(password_of(workspace))))
            login = f"{USER}:{password_of(workspace)}"
            figures["repeat_served"], figures["trivial_served"] = _side_by_side(
                forecast, folder, PREFECT_API_URL=url, PREFECT_API_AUTH_STRING=login
            )
        backtest = [*IMFCAST, "backtest", str(MARKET / "panel" / "600519.SH.csv"), "--models", _PAPERS_MODELS]
        return figures | {"five_models": measured(backtest, folder).seconds}
