"""The MLflow store: the user's own, or SQLite in the workspace."""

import math
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException
from mlflow.store.entities import PagedList
from sqlalchemy.exc import SQLAlchemyError

from imfcast.tracking.database import allow_percent_in_install_path, open_database
from imfcast.tracking.describe import dataset_of
from imfcast.workspace.home import Workspace

T = TypeVar("T")
Metrics = Mapping[str, float | Mapping[int, float]]
_MAX_PARAMETER = 6000


def tracking_uri(workspace: Workspace) -> str:
    """MLFLOW_TRACKING_URI, else the workspace's database."""
    allow_percent_in_install_path()
    chosen = os.environ.get("MLFLOW_TRACKING_URI")
    if chosen and not (chosen.startswith("sqlite:") and workspace.mlflow_database.exists()):
        return chosen
    own = open_database(workspace)  # which may be the very one that the variable names
    return chosen or own


def every(search: Callable[..., PagedList[T]], *arguments: Any) -> Iterator[T]:
    """What one of the client's searches finds, page after page."""
    yield from (page := search(*arguments))
    while page.token:
        yield from (page := search(*arguments, page_token=page.token))


class Store:
    """Runs are named by id throughout, because MLflow's notion of an active run does not survive threads."""

    def __init__(self, workspace: Workspace, project: str | None = None) -> None:
        self.workspace, self.project = workspace, project
        self.uri = tracking_uri(workspace)
        self.client = MlflowClient(self.uri, os.environ.get("MLFLOW_REGISTRY_URI") or self.uri)

    @property
    def is_remote(self) -> bool:
        return self.uri.startswith(("http://", "https://", "databricks"))

    @property
    def address(self) -> str | None:
        """Where a browser finds the user's own server: its URL, less any password."""
        return re.sub(r"//[^/]*@", "//", self.uri).rstrip("/") if self.uri.startswith("http") else None

    def prefixed(self, name: str) -> str:
        return f"{self.project}/{name}" if self.project else name

    def experiment(self, name: str) -> str:
        """The id of the project's experiment of this name. One that the user has deleted stays deleted."""
        name = self.prefixed(name)
        # A server keeps artifacts in a place of its own; without one, they would land in the current folder.
        location = None if self.is_remote else self.workspace.artifacts.as_uri()
        number, attempt = 1, name
        while True:
            found = self.client.get_experiment_by_name(attempt)
            if found is None:
                try:
                    tags = {"mlflow.experimentKind": "custom_model_development"}
                    return str(self.client.create_experiment(attempt, location, tags))
                except MlflowException as error:
                    if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another run was first
                        raise
            elif found.lifecycle_stage == "active":
                return str(found.experiment_id)
            else:
                number += 1
                attempt = f"{name} ({number})"

    @contextmanager
    def run(
        self, experiment: str, name: str, tags: Mapping[str, str] | None = None, parent: str | None = None
    ) -> Iterator[str]:
        """The id of a new run, which ends as finished or failed with the block."""
        nesting = {"mlflow.parentRunId": parent} if parent else {}
        run_id: str = self.client.create_run(
            experiment, tags={**(tags or {}), **nesting}, run_name=name
        ).info.run_id
        status = "FAILED"
        try:
            yield run_id
            status = "FINISHED"
        finally:
            self.client.set_terminated(run_id, status)

    def log(self, run_id: str, parameters: Mapping[str, Any], metrics: Metrics | None = None) -> None:
        """A metric is one value, or values by step. Those that are not finite are left out.

        Parameters that describe the data are logged as the run's dataset too.
        """
        now = int(time.time() * 1000)
        points = [
            Metric(name, float(value), now, step)
            for name, values in (metrics or {}).items()
            for step, value in (values if isinstance(values, Mapping) else {0: values}).items()
            if math.isfinite(value)
        ]
        texts = [Param(name, str(value)[:_MAX_PARAMETER]) for name, value in parameters.items()]
        self.client.log_batch(run_id, points, texts)
        if "data.fingerprint" in parameters:
            self.client.log_inputs(run_id, [dataset_of(parameters)])


class Tracker:
    """The store, until its first failure. A dead server takes a while to time out, so it is not asked twice."""

    def __init__(self, connect: Callable[[], Store]) -> None:
        self._connect = connect
        self.outage: str | None = None

    def attempt(self, work: Callable[[Store], T]) -> T | None:
        """None if MLflow fails, or has failed. `outage` then says how."""
        if self.outage:
            return None
        try:
            return work(self._connect())
        except (MlflowException, SQLAlchemyError, OSError) as error:
            cause = re.sub(r"//\S*@", "//", " ".join(str(error).split()))  # a URL may hold a password
            self.outage = cause[:200]
            return None
