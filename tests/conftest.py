"""Keeps every test away from the real home folder, and finds the optional test material."""

import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

PASSWORD = "of-the-shared-server"
# Set before any test imports Prefect, MLflow or Tushare, which read the home folder on import.
HOME = Path(tempfile.mkdtemp(prefix="imfcast-tests-"))
for name in list(os.environ):
    if name.startswith(("PREFECT_", "MLFLOW_", "IMFCAST_")) or name in ("TUSHARE_TOKEN", "TS_TOKEN"):
        del os.environ[name]
os.environ.update(
    HOME=str(HOME),
    USERPROFILE=str(HOME),
    IMFCAST_HOME=str(HOME / "workspace"),
    # Nothing listens on these ports, so a test that forgets its stand-in server cannot reach the real one.
    IMFCAST_TUSHARE_URL="http://127.0.0.1:9",
    IMFCAST_BAOSTOCK_ADDRESS="127.0.0.1:9",
    PREFECT_API_AUTH_STRING=f"imfcast:{PASSWORD}",
    DO_NOT_TRACK="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_unconfigure():
    shutil.rmtree(HOME, ignore_errors=True)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "market").is_dir():
        pytest.skip("needs the real market data in ../shared, which is not ours to publish")
    return folder


@pytest.fixture(scope="session")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        chromium = playwright.chromium.launch(executable_path=executable, args=flags)
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    """A workspace whose databases exist, since making them takes longer than most tests."""
    from imfcast.tracking.store import tracking_uri
    from imfcast.workspace.home import Workspace

    workspace = Workspace(tmp_path_factory.mktemp("template"))
    workspace.prefect.mkdir()
    workspace.password.write_text(PASSWORD)
    tracking_uri(workspace)
    return workspace


@pytest.fixture(scope="session")
def prefect_api(template):
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    from imfcast.servers.prefect_server import local_server

    with mock.patch("imfcast.servers.prefect_server._BATCH", "3"), local_server(template) as (url, wait):
        wait()
        yield url
        EventsWorker.drain_all(5)
        APILogWorker.drain_all(5)
