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
def graph_of(store):
    """The task runs, as Prefect's UI draws them, of the flow run behind an MLflow run."""
    from prefect.client.orchestration import get_client

    def nodes(run_id):
        flow_run = store.client.get_run(run_id).data.tags["prefect.flow_run"]
        with get_client(sync_client=True) as client:
            found = dict(client.request("GET", f"/flow_runs/{flow_run}/graph-v2").json()["nodes"])
            tasks = client.request(
                "POST", "/task_runs/filter", json={"flow_runs": {"id": {"any_": [flow_run]}}}
            )
        for task in tasks.json():  # repeated edges multiply, until the UI draws none
            parents = [parent["id"] for given in task["task_inputs"].values() for parent in given]
            assert len(parents) == len(set(parents))
        assert {node["state_type"] for node in found.values()} == {"COMPLETED"}
        for node in found.values():
            node["name"] = node["label"].split(" - ")[-1]
            node["stage"] = node["name"].split()[0]
        for node in found.values():
            node["parents"] = [found[parent["id"]] for parent in node["parents"]]
        return list(found.values())

    return nodes


@pytest.fixture
def stages_of(graph_of):
    """How many tasks of each stage were computed, and not found in the store."""
    return lambda run_id: Counter(n["stage"] for n in graph_of(run_id) if not n["name"].endswith("(stored)"))
