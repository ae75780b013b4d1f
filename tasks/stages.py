"""The stages of the graph as Prefect tasks."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx
from prefect import State, task
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import get_client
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


@dataclass(frozen=True)
class _Call:
    function: Callable[..., Any]
    plugins: dict[str, registry.Plugin]  # a Dask worker may never have seen their files


# Prefect's own cache misses changes of files and code, so the workspace's is used in its place.
@task(cache_policy=NO_CACHE, persist_result=False)
def run_stage(call: Sealed, inputs: list[Sealed]) -> Sealed:
    registry.plugins.update(call.value.plugins)
    return Sealed(call.value.function(*(given.value for given in inputs)))


def _stored(output: R, *_: object) -> R:
    return output


def _failed_on_the_network(_task: Any, _run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, ServiceError)


class TaskSubmitter(Runner):
    """Runs each stage as a task on the flow's task runner. Passing the futures on draws the run's graph."""

    def __init__(self, workers: int, cache: Cache, retry_wait: float, server_stays: bool) -> None:
        super().__init__(workers, cache)
        self._retry_wait, self._server_stays, self._submitted = retry_wait, server_stays, 0

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        if not self._server_stays:
            self._wait_for_records()

    def warn(self, message: str) -> None:
        progress.warning("%s", message)

    def execute(self, node: Node[R], inputs: Sequence[Any], after: Sequence[Node[Any]], found: R | None) -> R:
        stage, function = node.stage, node.stage.function
        name = f"{stage.name} {node.subject}"[:200]
        if found is not None:
            name, function = f"{name} (stored)", _stored
            inputs = [found, *(x for x in inputs if isinstance(x, Node))]
        # As a string, the name would be read as a template, and a file's name may hold braces.
        named = run_stage.with_options(
            name=stage.name,
            task_run_name=lambda: name,
            tags=[LOCAL] if stage.local else [],
            retries=stage.retries,
            retry_delay_seconds=self._retry_wait,
            retry_condition_fn=_failed_on_the_network,
        )
        named.__name__ = stage.name  # type: ignore[attr-defined]  # for Dask's dashboard
        self._submitted += 1
        node.task = named.submit(  # type: ignore[call-overload]
            Sealed(_Call(function, dict(registry.plugins))),
            [x.task if isinstance(x, Node) else Sealed(value_of(x)) for x in inputs],
            wait_for=[upstream.task for upstream in after],
        )
        return node.task.result().value  # type: ignore[no-any-return]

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
