"""Running many calls of a task side by side, and only those whose result is not stored yet."""

import inspect
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from prefect import Task
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from imfcast.cores import core_count
from imfcast.errors import ServiceError, SettingsError
from imfcast.settings.run import RunnerSettings
from imfcast.workspace.cache import Cache

R = TypeVar("R")
Call = tuple[str, tuple[Any, ...]]  # what it is about, for the task run's name; and the arguments

progress = logging.getLogger("imfcast.progress")
progress.setLevel(logging.INFO)
_QUIET_SECONDS = 5


class Fanout:
    def __init__(self, settings: RunnerSettings, cache: Cache, exits: ExitStack) -> None:
        self.cache, self.workers = cache, settings.workers or core_count()
        self._settings, self._exits = settings, exits
        self._threads: TaskRunner[Any] = exits.enter_context(ThreadPoolTaskRunner(self.workers))
        self._cluster: TaskRunner[Any] | None = None
        self._announced: set[str] = set()
        self._spoke_at = time.monotonic()
        self.submitted = 0

    def map(self, task: Task[..., R], calls: Iterable[Call], doing: str, here: bool = False) -> Iterator[R]:
        """The results in order. `here` keeps the task in this process, whatever the runner."""
        futures = (self.submit(task, call, here) for call in calls)
        for future in self._ahead(futures, doing):
            yield future.result()

    def stored(self, task: Task[..., R], calls: Iterable[Call], doing: str) -> list[R]:
        """Like `map`, but each result is read from the cache if it is there, and saved as soon as it arrives."""
        kind = get_type_hints(task.fn)["return"]
        paths: list[Path] = []
        results: dict[Path, Any] = {}

        def missing() -> Iterator[tuple[Path, PrefectFuture[R]]]:
            for call in calls:
                paths.append(path := self.cache.path(task.name, *call[1]))
                if path not in results:
                    results[path] = self.cache.load(path, kind)
                    if results[path] is None:
                        yield path, self.submit(task, call)

        for path, future in self._ahead(missing(), doing):
            results[path] = future.result()
            self.cache.save(path, results[path])
        return [results[path] for path in paths]

    def submit(self, task: Task[..., R], call: Call, here: bool = False) -> PrefectFuture[R]:
        subject, arguments = call
        parameters = dict(zip(inspect.signature(task.fn).parameters, map(_Sealed, arguments), strict=False))
        # The name is a function, because a string would be read as a template, and a file's name may hold braces.
        named = task.with_options(task_run_name=_constant(f"{task.name} {subject}"[:200]))
        named.fn = _unsealing(task.fn)
        runner = self._threads if here else self._runner()
        self.submitted += 1
        return runner.submit(named, parameters)  # type: ignore[no-any-return]

    def _ahead(self, submissions: Iterator[R], doing: str) -> Iterator[R]:
        """Keep the workers busy, yet hold the arguments of only a few calls in memory."""
        waiting: deque[R] = deque()
        for done, submission in enumerate(submissions):
            self._report(doing, done - len(waiting))
            waiting.append(submission)
            if len(waiting) > 3 * self.workers:
                yield waiting.popleft()
        yield from waiting

    def _report(self, doing: str, done: int) -> None:
        if doing not in self._announced or time.monotonic() - self._spoke_at > _QUIET_SECONDS:
            progress.info("%s%s", doing, f": {done} tasks done" if done else "")
            self._announced.add(doing)
            self._spoke_at = time.monotonic()

    def _runner(self) -> TaskRunner[Any]:
        if self._settings.kind == "threads":
            return self._threads
        if self._cluster is None:
            address = self._settings.address
            cluster = self._exits.enter_context(_dask_runner(address, self.workers))
            try:
                threads = cluster.client.nthreads()  # type: ignore[attr-defined]
            except (OSError, ValueError) as error:
                raise ServiceError(
                    f"Cannot reach Dask at {address or 'this machine'} ({error}). Start it, or correct runner.address."
                ) from None
            if not threads:
                progress.warning("The Dask cluster has no workers yet. Waiting for one.")
            self._cluster, self.workers = cluster, max(self.workers, sum(threads.values()))
        return self._cluster


class _Sealed:
    """An argument that neither Prefect nor Dask searches for futures. Dask takes Prefect's own `quote` apart."""

    def __init__(self, value: object) -> None:
        self.value = value


def _unsealing(function: Callable[..., R]) -> Callable[..., R]:
    @wraps(function)
    def call(*arguments: object) -> R:
        return function(*(a.value if isinstance(a, _Sealed) else a for a in arguments))

    return call


def _constant(text: str) -> Callable[[], str]:
    return lambda: text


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
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.ERROR,
    }
    return DaskTaskRunner(cluster_kwargs=local)
