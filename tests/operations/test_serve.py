"""One `imfcast serve`, installed outside the checkout, used as a person would. The last tests stop it."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest
from loopback.market import walk
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from imfcast.servers.access import Addresses, served
from operations.desk import IMFCAST, A, B, Desk, eventually, run_imfcast

CHECKOUT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Serving:
    desk: Desk
    environment: dict
    process: psutil.Popen
    prefect: str
    mlflow: str
    greeting: str

    @property
    def login(self):
        return "imfcast", self.environment.get(
            "IMFCAST_SERVE_PASSWORD"
        ) or self.desk.workspace.password.read_text()

    def link(self, name):
        return re.search(f"{name}: +(.*)", self.greeting)[1]

    def ask(self, path, method="POST", **body):
        response = httpx.request(method, f"{self.prefect}/api/{path}", json=body, auth=self.login, timeout=60)
        return json.loads(response.raise_for_status().text or "null")

    def deployment(self, name):
        return self.ask("deployments/filter", deployments={"name": {"any_": [name]}})[0]

    def runs(self, flow, *states):
        state = {"state": {"type": {"any_": states}}}
        return self.ask("flow_runs/filter", flows={"name": {"any_": [f"imfcast-{flow}"]}}, flow_runs=state)

    def finished(self, flow):
        runs = self.runs(flow, "COMPLETED", "FAILED", "CRASHED")
        assert all(run["state_type"] == "COMPLETED" for run in runs), [run["state"] for run in runs]
        return runs


def install(folder):
    source = folder / "source"
    for name in ("src", "flows", "tasks", "deployments"):
        shutil.copytree(CHECKOUT / name, source / name, ignore=shutil.ignore_patterns("*.egg-info"))
    for path in [CHECKOUT / "pyproject.toml", CHECKOUT / "setup.py", *CHECKOUT.glob("README*")]:
        shutil.copy(path, source)
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", folder / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)
    shutil.rmtree(source)
    return folder / "site"


def export_until_last_week(path):
    walk(pd.bdate_range(end=pd.Timestamp.now().normalize() - pd.Timedelta(days=7), periods=300)).to_csv(path)


@pytest.fixture(scope="module")
def serving(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("serve") / "my 工作")
    desk.folder.mkdir(parents=True)
    (desk.root / "current").mkdir()
    environment = {name: value for name, value in os.environ.items() if "AUTH" not in name} | {
        "PYTHONPATH": str(install(desk.root)),
        "IMFCAST_HOME": str(desk.workspace.root),
    }
    for symbol in (A, B):
        export_until_last_week(desk.folder / f"{symbol}.csv")
    # Where it is noon now, so that there is time left today for another try at the late bars.
    zone = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"
    pairs = ["model=range", "project=team", "daily.schedule=* * * * *", f"daily.timezone={zone}"]
    pairs += ["serve.prefect_port=0", "serve.mlflow_port=0"]
    first = str(desk.folder / f"{A}.csv")
    run_imfcast(
        environment, desk.root, "init", first, *(f"--set={pair}" for pair in pairs)
    ).check_returncode()
    with started(desk, environment) as found:
        yield found


@contextmanager
def started(desk, environment):
    output = desk.root / "output.txt"
    with output.open("w") as file:
        process = psutil.Popen([*IMFCAST, "serve"], env=environment, cwd=desk.root / "current", stdout=file)
    try:
        eventually(lambda: "Ctrl-C" in output.read_text() or process.poll() is not None)
        addresses = re.findall(r"http://127\.0\.0\.1:\d+", output.read_text())
        yield Serving(desk, environment, process, *addresses, output.read_text())
    finally:
        for member in [*process.children(recursive=True), process] if process.poll() is None else ():
            member.kill()
        process.wait()


@pytest.fixture
def stranger(browser):
    """A page in a new profile."""
    page = browser.new_page(viewport={"width": 1280, "height": 1000})
    page.set_default_timeout(90_000)
    page.route(lambda url: not url.startswith("http://127.0.0.1"), lambda route: route.abort())
    yield page
    page.close()


@pytest.fixture
def page(stranger, serving):
    stranger.goto(serving.link("Prefect"))
    return stranger


def test_it_catches_up_and_then_the_schedule_publishes_the_watchlist_as_it_now_is(serving):
    assert "being made up for" in serving.greeting
    eventually(lambda: any(run["name"].startswith("catching up") for run in serving.finished("daily")))
    assert set(serving.desk.record("team")["symbol"]) == {A}
    config = serving.desk.workspace.config
    config.write_text(config.read_text("utf-8").replace(A, B), "utf-8")
    eventually(lambda: B in set(serving.desk.record("team")["symbol"]))

    deployment = serving.deployment("team-daily")
    retries = [run for run in serving.runs("daily", "SCHEDULED") if run["name"].startswith("another try")]
    schedule = f"deployments/{deployment['id']}/schedules/{deployment['schedules'][0]['id']}"
    serving.ask(schedule, "PATCH", active=False)
    assert retries
    assert all(run["parameters"]["config"] == str(config) for run in retries)
    eventually(lambda: any(run["auto_scheduled"] for run in serving.finished("daily")))

    assert (deployment["entrypoint"], deployment["path"]) == ("imfcast.flows.daily.daily", None)
    code = "import imfcast.deployments as d; print(d.__file__)"
    found = subprocess.check_output([sys.executable, "-Xutf8", "-c", code], env=serving.environment).decode()
    assert Path(found.strip()).is_relative_to(serving.desk.root)
    assert {"prefect.yaml", "imfcast.service"} <= set(os.listdir(Path(found.strip()).parent))  # noqa: PTH208


def test_the_printed_link_takes_a_new_browser_to_the_runs_and_the_registry(serving, stranger):
    assert stranger.request.get(serving.mlflow).status == stranger.request.get(serving.prefect).status == 401
    stranger.goto(serving.link("MLflow"))
    stranger.get_by_role("link", name="evening").first.wait_for()
    assert "token" not in stranger.url
    stranger.get_by_role("link", name="Model registry").click()
    stranger.get_by_text(f"team.{A}.range").first.wait_for()


@pytest.mark.parametrize("name", ["forecast", "backtest", "reproduce", "tune"])
def test_every_field_of_a_form_is_described(serving, name):
    definitions = serving.deployment(f"team-{name}")["parameter_openapi_schema"]["definitions"]
    fields = {
        f"{model}.{key}": field for model, d in definitions.items() for key, field in d["properties"].items()
    }
    assert ("Settings.horizon" in fields) == (name in ("forecast", "backtest"))
    assert [key for key, field in fields.items() if not field.get("description")] == []


def test_the_backtests_form_is_short_takes_models_with_commas_and_its_table_fits(serving, page):
    deployment = serving.deployment("team-backtest")["id"]
    page.goto(f"{serving.prefect}/v2/deployments/deployment/{deployment}/run")
    assert page.get_by_text("Models or variants to compare").bounding_box()["y"] < 700
    assert page.get_by_role("button", name="Submit").bounding_box()["y"] < 2200
    page.locator("textarea").nth(1).fill("garch,range")
    page.locator("textarea").nth(2).fill("close,high")
    page.get_by_role("button", name="Submit").click()
    page.wait_for_url(lambda url: not url.endswith("/run"))
    (run,) = eventually(lambda: serving.finished("backtest"))
    names = {found.info.run_name for found in serving.desk.runs("team/imfcast-backtest")}
    assert names == {f"{A} {model}" for model in ("garch", "range", "naive")}  # in the config's project

    for artifact in serving.ask("artifacts/filter", flow_runs={"id": {"any_": [run["id"]]}}):
        page.goto(f"{serving.prefect}/v2/artifacts/artifact/{artifact['id']}")
        shown = page.get_by_test_id("markdown-display")
        shown.locator("table, img, a").first.wait_for()
        assert shown.evaluate("box => box.scrollWidth <= box.clientWidth"), artifact["key"]
        assert "base64" not in page.inner_text("main")
    # The settings that the form hides are still checked.
    with pytest.raises(httpx.HTTPStatusError, match="409"):
        serving.ask(f"deployments/{deployment}/create_flow_run", parameters={"settings": {"seed": -1}})


def test_a_run_from_the_form_shows_its_table_and_chart_and_links_to_mlflow(serving, page):
    page.goto(f"{serving.prefect}/v2/deployments/deployment/{serving.deployment('team-forecast')['id']}/run")
    expect(page.get_by_text("Trading days to forecast.")).to_be_visible(timeout=90_000)
    page.get_by_role("spinbutton", name="Horizon").fill("3")
    page.get_by_role("button", name="Submit").click()
    page.wait_for_url(lambda url: not url.endswith("/run"), timeout=30_000)
    (run,) = eventually(lambda: serving.finished("forecast"))
    assert run["parameters"]["settings"]["horizon"] == 3

    found = serving.ask("artifacts/filter", flow_runs={"id": {"any_": [run["id"]]}})
    pages = {a["key"].split("-")[-1]: f"{serving.prefect}/v2/artifacts/artifact/{a['id']}" for a in found}
    page.goto(pages["table"])
    expect(page.get_by_role("cell", name=A)).to_have_count(3, timeout=90_000)
    page.goto(pages["chart"])
    page.wait_for_function(
        "[...document.images].some(i => i.src.startsWith('data:') && i.naturalWidth > 300)"
    )
    page.goto(pages["mlflow"])
    page.goto(page.get_by_role("link", name="The run in MLflow").get_attribute("href"))
    assert page.url.startswith(serving.mlflow)
    page.get_by_text(f"{A} range").first.wait_for()


def test_a_run_from_another_terminal_shows_in_both_uis_and_mlflow_compares_two(serving, page):
    before, file = len(serving.finished("forecast")), str(serving.desk.folder / f"{A}.csv")
    flags = ["--model=naive", "--set=project=team", "--name=from the terminal"]
    run_imfcast(serving.environment, serving.desk.root, "forecast", file, *flags).check_returncode()
    assert len(serving.finished("forecast")) == before + 1
    assert not (serving.desk.workspace.prefect / "temporary-server.log").exists()

    new, old = serving.desk.runs("team/imfcast-forecast")
    page.goto(f"{serving.mlflow}/#/experiments/{new.info.experiment_id}/runs?workflowType=machine_learning")
    page.get_by_text("from the terminal").first.wait_for()
    ids = f'runs=["{new.info.run_id}","{old.info.run_id}"]&experiments=["{new.info.experiment_id}"]'
    page.goto(f"{serving.mlflow}/#/compare-runs?{ids}")
    page.get_by_text("Comparing 2 Runs").first.wait_for()
    page.get_by_role("row").filter(has_text="naive").filter(has_text="range").first.wait_for(state="attached")
    page.get_by_text("close.step1.coverage80").first.wait_for(state="attached")


def test_a_page_from_another_origin_cannot_drive_either_server(serving, page):
    create = {
        f"{serving.prefect}/api/flows/": '{"name": "intruder"}',
        f"{serving.mlflow}/api/2.0/mlflow/experiments/create": '{"name": "intruder"}',
    }
    for url, body in create.items():
        for headers in ({"Origin": "http://localhost:8000"}, {"Origin": "null"}, {"Host": "rebound.invalid"}):
            assert httpx.post(url, content=body, headers=headers, auth=serving.login).status_code == 403
    # Each server's own page is another origin to the other.
    for home, (url, body) in zip(
        (f"{serving.mlflow}/health", f"{serving.prefect}/api/health"), create.items(), strict=True
    ):
        page.goto(home)
        page.evaluate("([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body})", [url, body])
    assert not serving.ask("flows/filter", flows={"name": {"any_": ["intruder"]}})
    assert serving.desk.client.get_experiment_by_name("intruder") is None
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"{serving.prefect.replace('http', 'ws')}/api/events/in", origin="http://localhost:8000")


def test_a_busy_port_and_a_second_serve_get_their_remedy(serving, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        elsewhere = serving.environment | {"IMFCAST_HOME": str(tmp_path)}
        done = run_imfcast(
            elsewhere, tmp_path, "serve", "--set=serve.prefect_port=0", f"--set=serve.mlflow_port={port}"
        )
    assert done.returncode == 2
    assert re.search(f"Port {port} is busy.*serve.mlflow_port=PORT", done.stderr)
    done = run_imfcast(serving.environment, tmp_path, "serve")
    assert done.returncode == 2
    assert "already runs" in done.stderr


def test_sigterm_stops_all_that_it_started(serving):
    children = serving.process.children(recursive=True)
    assert len(children) >= 2
    assert served(serving.desk.workspace) == Addresses(
        f"{serving.prefect}/api", serving.mlflow, serving.link("Prefect").partition("=")[2]
    )
    serving.process.terminate()
    assert serving.process.wait(120) == 0
    assert psutil.wait_procs(children, 10)[1] == []
    assert served(serving.desk.workspace) == Addresses()
    assert not list((serving.desk.root / "current").iterdir())


def test_started_again_it_notifies_of_a_killed_evening_and_of_its_servers_death(serving, inbox):
    config = serving.desk.workspace.config
    config.write_text(config.read_text("utf-8").replace("* * * * *", "0 0 1 1 *"), "utf-8")
    variables = {"IMFCAST_NOTIFY": os.environ["IMFCAST_NOTIFY"], "IMFCAST_SERVE_PASSWORD": "my own: 密码"}

    def said(words):
        return [found["message"] for found in inbox.messages if words in found["message"]]

    def children(word):
        return [child for child in again.process.children() if word in child.cmdline()]

    with started(serving.desk, serving.environment | variables) as again:
        assert "密码" not in again.greeting
        old = httpx.post(f"{again.prefect}/api/flows/filter", auth=serving.login)
        assert old.status_code == 401
        servers = again.process.children()
        again.ask(f"deployments/{again.deployment('team-daily')['id']}/create_flow_run")
        eventually(lambda: set(again.process.children()) - set(servers)).pop().kill()
        eventually(lambda: said("The evening's run was cut short"))

        children("prefect")[0].kill()
        assert again.process.wait(120) == 1
    (message,) = said("imfcast serve has stopped")
    assert str(serving.desk.workspace.prefect / "prefect-server.log") in message
