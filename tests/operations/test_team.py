"""A team's servers: a work pool, MLflow over HTTP, and a Dask cluster."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from importlib.resources import files

import httpx
import pandas as pd
import psutil
import pytest
from loopback.market import Market
from loopback.tushare import TushareServer
from mlflow import MlflowClient
from prefect.blocks.system import Secret
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.workers.process import ProcessWorker

import imfcast
from imfcast.deployments.worker import daily_on_worker
from imfcast.distribution.table import COLUMNS
from imfcast.errors import SettingsError
from imfcast.settings.loading import to_toml
from operations.desk import FIRST, A, B, bars_of, eventually, free_port, name_of


@contextmanager
def running(*arguments, **options):
    process = psutil.Popen([sys.executable, "-m", *map(str, arguments)], **options)
    try:
        yield process
    finally:
        for member in [*process.children(recursive=True), process]:
            member.kill()
        process.wait()


def answers(url):
    try:
        return httpx.get(url, timeout=30).is_success
    except httpx.TransportError:
        return False


@pytest.fixture(scope="module")
def mlflow_url(tmp_path_factory, template):
    folder, port = tmp_path_factory.mktemp("mlflow-server"), free_port()
    shutil.copy(template.mlflow / "mlflow.db", folder)
    options = ["--backend-store-uri=sqlite:///mlflow.db", "--workers=1", f"--port={port}"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with running("mlflow", "server", *options, cwd=folder, env=environment):
        eventually(lambda: answers(f"http://127.0.0.1:{port}/health"))
        yield f"http://127.0.0.1:{port}"


def test_prefect_yaml_runs_an_evening_on_a_process_worker_against_mlflow_over_http(
    desk, prefect_api, mlflow_url
):
    def prefect(*arguments, **variables):
        environment = os.environ | {"PREFECT_API_URL": prefect_api} | variables
        subprocess.run(
            [sys.executable, "-m", "prefect", *arguments], env=environment, check=True, timeout=240
        )

    shutil.rmtree(desk.workspace.mlflow)
    shutil.copy(files("imfcast.deployments") / "prefect.yaml", desk.root)
    with get_client(sync_client=True) as client, TushareServer(Market({A: bars_of(A)})) as tushare:
        template = ProcessWorker.get_default_base_job_template()
        client.create_work_pool(WorkPoolCreate(name="imfcast", type="process", base_job_template=template))
        Secret(value=tushare.token).save("tushare-token", _sync=True)  # playwright may hold an event loop
        data, daily = tushare.settings | {"source": "tushare"}, {"token_block": "tushare-token"}
        settings = desk.settings(watchlist=[A], model="range", project="pool", data=data, daily=daily)
        desk.workspace.config.write_text(to_toml(settings, only_changes=True))
        prefect("--no-prompt", "deploy", "--all")
        deployment = client.read_deployment_by_name("imfcast-daily/daily")
        assert deployment.schedules[0].schedule.cron == settings.daily.schedule
        run = client.create_flow_run_from_deployment(deployment.id)
        elsewhere = str(desk.root / "not-this-one")
        prefect(
            "worker",
            "start",
            "--pool=imfcast",
            "--run-once",
            MLFLOW_TRACKING_URI=mlflow_url,
            IMFCAST_HOME=elsewhere,
        )
        run = client.read_flow_run(run.id)
        assert run.state.is_completed(), run.state
        assert tushare.token not in repr([run, deployment, client.read_logs()])

    version = f"pool.{name_of(A, 'range')}"
    assert list(desk.record("pool")["version"]) == [f"{version}/1"] * 2
    remote = MlflowClient(mlflow_url, mlflow_url)
    assert remote.get_model_version_by_alias(version, "champion").source.startswith("mlflow-artifacts:")
    (logged,) = remote.search_runs([remote.get_experiment_by_name("pool/imfcast-daily").experiment_id])
    assert logged.info.artifact_uri.startswith("mlflow-artifacts:")
    assert not desk.workspace.mlflow.exists()


@pytest.mark.parametrize("workspace", ["", "relative", "{}/fresh"])
def test_a_worker_insists_on_a_workspace_that_was_set_up(tmp_path, workspace):
    with pytest.raises(SettingsError, match="persistent disk"):
        daily_on_worker.fn(workspace.format(tmp_path))


def test_an_outage_of_mlflow_loses_no_forecast_and_the_next_run_logs_it(desk, mlflow_url, monkeypatch):
    name = name_of(A, "range")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_url)
    desk.evening(FIRST, A, model="range")
    shutil.rmtree(desk.workspace.cache)
    assert desk.evening(FIRST + 1, A, model="range").trained == {}  # downloaded

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{free_port()}")
    evening = desk.evening(FIRST + 2, A, B, model="range")
    assert dict(evening.published[["symbol", "version"]].to_numpy()) == {A: f"{name}/1", B: ""}
    assert list(evening.failures) == ["MLflow"]
    assert "hunter2" not in evening.failure
    assert evening.report.exists()

    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_url)
    again = desk.evening(FIRST + 2, model="range")
    assert again.published.empty
    assert desk.client.get_run(again.mlflow_run).data.metrics["rows"] == len(desk.record()) == 8


def test_a_dask_cluster_with_two_workers_gives_the_numbers_of_threads(desk):
    from distributed import Client

    def deny(folder):
        def audit(event, arguments):
            if event in ("open", "os.mkdir") and str(arguments[0]).startswith(folder):
                raise PermissionError(folder)

        sys.addaudithook(audit)

    address, elsewhere = f"tcp://127.0.0.1:{(port := free_port())}", desk.root / "cluster"
    elsewhere.mkdir()
    without_password = {name: value for name, value in os.environ.items() if "AUTH" not in name}
    options = {"cwd": elsewhere, "env": without_password | {"IMFCAST_HOME": str(elsewhere / "home")}}
    local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    worker = ["dask", "worker", address, "--nthreads=1", "--no-nanny", *local]
    with (
        running("dask", "scheduler", f"--port={port}", *local, **options),
        running(*worker, **options),
        running(*worker, **options),
        Client(address, timeout=120, set_as_default=False) as client,
    ):
        client.wait_for_workers(2, 120)
        client.run(deny, str(desk.workspace.root))
        client.get_task_stream()
        evening = desk.evening(FIRST, A, runner={"kind": "dask", "address": address})
        done = pd.DataFrame(client.get_task_stream())
    assert not evening.failures
    assert done["worker"].nunique() == 2
    assert all(done["key"].str.contains(stage).any() for stage in ("decompose", "train"))
    assert not (elsewhere / "home").exists()
    threads = imfcast.forecast({A: bars_of(A).iloc[: FIRST + 1]}, settings=desk.settings())
    pd.testing.assert_frame_equal(evening.published[COLUMNS], threads, check_exact=True)
