"""The stages of the graph as Prefect tasks."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import httpx
from prefect import State, Task
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import get_client
from prefect.futures import PrefectFuture
from prefect.runtime import flow_run

from imfcast import registry
from imfcast.errors import ServiceError
from imfcast.pipeline.runner import Node, Runner, progress, value_of
from imfcast.tasks.task_runner import LOCAL
from imfcast.workspace.cache import Cache

R = TypeVar("R")
_PATIENCE_SECONDS = 15


class Sealed:
    """A value that neither Prefect nor Dask searches for futures. Dask takes Prefect's own `opaque` apart."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _run_stage(title: str, function: Sealed, plugins: Sealed, inputs: list[Sealed]) -> Sealed:
    registry.plugins.update(plugins.value)  # a Dask worker may never have seen their files
    return Sealed(function.value(*(given.value for given in inputs)))


def _failed_on_the_network(_task: Any, _run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, ServiceError)


@cache
def _task_of(name: str, local: bool, retries: int, retry_wait: float) -> Task[..., Sealed]:
    made = Task(
        _run_stage,
        name,
        task_run_name="{title}",
        tags=[LOCAL] if local else [],
        cache_policy=NO_CACHE,  # Prefect's own cache misses changes of files and code
        persist_result=False,
        retries=retries,
        retry_delay_seconds=retry_wait,
        retry_condition_fn=_failed_on_the_network,
    )
    made.__name__ = name  # type: ignore[attr-defined]  # for Dask's dashboard
    return made


class TaskSubmitter(Runner):
    """Runs each stage as a task on the flow's task runner. Passing the futures on draws the run's graph."""

    def __init__(self, workers: int, store: Cache, retry_wait: float, server_stays: bool) -> None:
        super().__init__(workers, store)
        self._retry_wait, self._server_stays, self._submitted = retry_wait, server_stays, 0
        self._shared: dict[str, PrefectFuture[Sealed]] = {}
        self._sharing = Lock()

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        if not self._server_stays:
            self._wait_for_records()

    def warn(self, message: str) -> None:
        progress.warning("%s", message)

    def execute(self, node: Node[R], inputs: Sequence[Any], after: Sequence[Node[Any]], found: R | None) -> R:
        stage, title = node.stage, f"{node.stage.name} {node.subject}"[:180]
        upstream = {x.task for x in (*inputs, *after) if isinstance(x, Node)}

        def submit(ending: str, function: Callable[..., Any], *given: Any) -> Any:
            self._submitted += 1
            call = title + ending, Sealed(function), Sealed(dict(registry.plugins)), list(given)
            # An edge that is given twice multiplies in Prefect's graph, whose UI then hides them all.
            made = _task_of(stage.name, stage.local, stage.retries, self._retry_wait)
            return made.submit(*call, wait_for=list(upstream - set(given)))

        if found is None:
            given = (
                x.task if isinstance(x, Node) and not x.shares_task else Sealed(value_of(x)) for x in inputs
            )
            node.task = submit(f" {node.when}" if node.when else "", stage.function, *given)
            return node.task.result().value  # type: ignore[no-any-return]
        if node.when is None:
            node.task = submit(" (stored)", lambda output: output, Sealed(found))
        else:  # a task costs more than reading an output, so the stored folds of a subject show as one
            with self._sharing:
                if title not in self._shared:
                    self._shared[title] = submit(" (stored)", lambda: None)
            node.task, node.shares_task = self._shared[title], True
        node.task.wait()
        return found

    def _wait_for_records(self) -> None:
        """Tasks report through a queue of events, and a temporary server that stops too soon loses what is in it."""
        finished = {
            "flow_runs": {"id": {"any_": [str(flow_run.id)]}},
            "task_runs": {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}},
        }
        count, moved_at = -1, time.monotonic()
        with get_client(sync_client=True) as client:
            while count < self._submitted and time.monotonic() - moved_at < _PATIENCE_SECONDS:
                try:
                    latest = client.request("POST", "/task_runs/count", json=finished).json()
                except httpx.HTTPError:
                    return  # the work is done, and must not fail for the sake of its records
                if latest != count:
                    count, moved_at = latest, time.monotonic()
                if count < self._submitted:
                    time.sleep(0.05)
