"""The flows' task runner: Prefect's threads or Dask, as the run's settings say."""

import logging
from contextlib import ExitStack
from typing import Any, Self

from joblib import cpu_count
from prefect import Task
from prefect.client.schemas.objects import TaskRunResult
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from imfcast.errors import ServiceError, SettingsError
from imfcast.pipeline.runner import progress
from imfcast.settings.run import RunnerSettings

LOCAL = "local"  # the tag of a task that needs the flow's own machine


class ChosenTaskRunner(TaskRunner[PrefectFuture[Any]]):
    """A flow's task runner is fixed before its parameters are read, so this one is told later what to be."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._exits = ExitStack()
        self._cluster: TaskRunner[Any] | None = None

    def duplicate(self) -> Self:
        return type(self)()

    def __exit__(self, *details: Any) -> None:
        self._exits.__exit__(*details)
        super().__exit__(*details)

    def start(self, settings: RunnerSettings) -> int:
        """Returns how many tasks can run at a time."""
        workers = settings.workers or cpu_count()
        self._threads: TaskRunner[Any] = self._exits.enter_context(ThreadPoolTaskRunner(workers))
        if settings.kind == "threads":
            return workers
        self._cluster = self._exits.enter_context(_dask_runner(settings.address, workers))
        try:
            threads = self._cluster.client.nthreads()  # type: ignore[attr-defined]
        except (OSError, ValueError) as error:
            place = settings.address or "this machine"
            raise ServiceError(
                f"Cannot reach Dask at {place} ({error}). Start it, or correct runner.address."
            ) from None
        if not threads:
            progress.warning("The Dask cluster has no workers yet. Waiting for one.")
        return max(workers, 2 * sum(threads.values()))  # while one task runs, the next is on its way

    def submit(
        self, task: Task[..., Any], parameters: dict[str, Any], wait_for: Any = None, dependencies: Any = None
    ) -> Any:
        if self._cluster is None:
            return self._threads.submit(task, parameters, wait_for, dependencies)
        # A future cannot pass between the threads and Dask. These have ended, so only their edges are left to draw.
        edges: dict[str, Any] = {
            "inputs": {TaskRunResult(id=future.task_run_id) for future in wait_for or ()}
        }
        return (self._threads if LOCAL in task.tags else self._cluster).submit(task, parameters, None, edges)


def _dask_runner(address: str | None, workers: int) -> TaskRunner[Any]:
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise SettingsError(
            'runner.kind is dask, which is not installed. Run pip install ".[dask]".'
        ) from None
    if address:
        return DaskTaskRunner(address=address)
    # By default the dashboard would listen on every interface.
    local = {
        "n_workers": workers,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "security": True,  # a key of its own, or any account on the machine could run code in it
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.ERROR,
    }
    return DaskTaskRunner(cluster_kwargs=local)
