import shutil
from collections import Counter

import pytest

from imfcast.workspace.home import Workspace


@pytest.fixture
def workspace(tmp_path, monkeypatch, template, prefect_api):
    """A new workspace, with flows pointed at a real Prefect server and an empty current folder."""
    from prefect.settings import PREFECT_API_URL, temporary_settings

    found = Workspace(tmp_path / "工作 区")
    shutil.copytree(template.mlflow, found.mlflow)
    monkeypatch.setenv("IMFCAST_HOME", str(found.root))
    (tmp_path / "current").mkdir()
    monkeypatch.chdir(tmp_path / "current")
    with temporary_settings({PREFECT_API_URL: prefect_api}):
        yield found
    assert not list((tmp_path / "current").iterdir())


@pytest.fixture
def store(workspace):
    from imfcast.tracking.store import Store

    return Store(workspace)


@pytest.fixture
def tasks_of(store):
    """The names of the task runs that Prefect recorded for the flow run behind an MLflow run."""
    from prefect.client.orchestration import get_client

    def names(run_id):
        flow_run = store.client.get_run(run_id).data.tags["prefect.flow_run"]
        with get_client(sync_client=True) as client:
            body = {"flow_runs": {"id": {"any_": [flow_run]}}}
            runs = client.request("POST", "/task_runs/filter", json=body).json()
        assert {run["state_type"] for run in runs} == {"COMPLETED"}
        return [run["name"] for run in runs]

    return names


@pytest.fixture
def stages_of(tasks_of):
    return lambda run_id: Counter(name.split()[0] for name in tasks_of(run_id))
