"""Running a graph of stages: each as soon as its own inputs are ready, unless its output is stored."""

import contextvars
import itertools
import logging
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from queue import PriorityQueue
from typing import Any, Generic, Self, TypeVar
from weakref import WeakValueDictionary

from threadpoolctl import threadpool_limits

from imfcast.errors import ImfcastWarning
from imfcast.workspace.cache import Cache
from imfcast.workspace.records import fingerprint

R = TypeVar("R")

progress = logging.getLogger("imfcast.progress")
progress.setLevel(logging.INFO)
_QUIET_SECONDS = 5
_version_of = cache(version)


@dataclass(frozen=True)
class Lookup:
    """What the store has of a stage's output, and how to keep the rest."""

    found: Any = None
    keep: Callable[[Any], None] = lambda _: None
    known: tuple[Any, ...] = ()  # further arguments, with the part that need not be computed again


def _whole_output(cache: Cache, node: "Node[Any]", arguments: Sequence[Any]) -> Lookup:
    path = cache.root / node.stage.name / f"{node.key}.parquet"
    return Lookup(cache.load(path), partial(cache.save, path))


@dataclass(frozen=True)
class Stage(Generic[R]):
    """A function of values. Raise `version` with any change to the code behind it that changes its output."""

    name: str
    function: Callable[..., R]
    doing: str  # for the progress line
    version: int = 1
    libraries: tuple[str, ...] = ()  # whose releases may change its output
    lookup: Callable[[Cache, "Node[Any]", Sequence[Any]], Lookup] | None = _whole_output  # None: never stored
    local: bool = False  # it needs this machine's files
    retries: int = 0  # after a failure of the network

    @property
    def identity(self) -> list[object]:
        return [self.name, self.version, *map(_version_of, ("numpy", *self.libraries))]


@dataclass(frozen=True)
class Keyed:
    """An input that is known by `key`, and so is not hashed again for each stage that reads it."""

    value: Any
    key: object


class Node(Future[R]):
    """A stage's future output."""

    def __init__(self, stage: Stage[R], subject: str, when: object, key: str) -> None:
        super().__init__()
        self.stage, self.subject, self.when, self.key = stage, subject, when, key
        self.task: Any = None  # the future of the task that shows it, if the runner has tasks
        self.shares_task = False  # with others, so that the task does not hold its output


class Runner:
    """On plain threads. Of the stages that are ready, the first submitted goes first, which frees memory early."""

    def __init__(self, workers: int, cache: Cache | None = None) -> None:
        self.workers, self.cache = workers, cache
        self.sources: dict[str, Node[Any]] = {}  # by symbol, the stage that read it
        self.held = WeakValueDictionary[str, Node[Any]]()  # by key, the nodes that something still holds
        self._ready: PriorityQueue[tuple[float, Callable[[], None]]] = PriorityQueue()
        self._order, self._closed = itertools.count(), False
        self._threads: list[threading.Thread] = []
        self._announced: set[str] = set()
        self._done, self._spoke_at = 0, time.monotonic()

    def __enter__(self) -> Self:
        # BLAS rounds differently on each number of threads, and boosted trees turn that into another model.
        self._blas = threadpool_limits(1, "blas")
        for _ in range(self.workers):
            self._threads.append(
                threading.Thread(target=contextvars.copy_context().run, args=(self._work,), daemon=True)
            )
            self._threads[-1].start()
        return self

    def __exit__(self, *_: object) -> None:
        """The stages that are running end, and are stored. The others never start."""
        self._closed = True
        for _thread in self._threads:
            self._ready.put((-next(self._order) - 1, lambda: None))
        for thread in self._threads:
            thread.join()
        self._blas.restore_original_limits()

    def submit(
        self,
        stage: Stage[R],
        subject: str,
        *inputs: Any,
        after: Sequence[Node[Any]] = (),
        when: object = None,
    ) -> Node[R]:
        """An input is a value, a `Keyed` or a node. `after` are the nodes from whose outputs the values were made.

        `when` tells the subject's folds or periods apart.
        """
        key = fingerprint(stage.identity, [x.key if isinstance(x, Node | Keyed) else x for x in inputs])
        if (node := self.held.get(key)) is not None:
            return node
        node = self.held[key] = Node(stage, subject, when, key)
        # The list is emptied once the stage has run, so that nothing holds its inputs for longer.
        work = (next(self._order), partial(self._run, node, [inputs, after]))
        waiting = [x for x in inputs if isinstance(x, Node)]
        arrivals = itertools.count(0)
        needed = len(waiting)

        def arrived(_: object = None) -> None:
            if next(arrivals) == needed:
                self._ready.put(work)

        for upstream in waiting:
            upstream.add_done_callback(arrived)
        arrived()
        return node

    def sources_of(self, symbols: Iterable[str]) -> list[Node[Any]]:
        return list(dict.fromkeys(self.sources[symbol] for symbol in symbols if symbol in self.sources))

    def warn(self, message: str) -> None:
        warnings.warn(message, ImfcastWarning, stacklevel=2)

    def execute(self, node: Node[R], inputs: Sequence[Any], after: Sequence[Node[Any]], found: R | None) -> R:
        """Compute the node, unless its output was `found`. The nodes among the inputs are done."""
        return node.stage.function(*map(value_of, inputs)) if found is None else found

    def _work(self) -> None:
        while not self._closed:
            self._ready.get()[1]()

    def _run(self, node: Node[Any], arguments: list[Sequence[Any]]) -> None:
        inputs, after = arguments
        arguments.clear()
        if failed := [x.exception() for x in inputs if isinstance(x, Node) and x.exception()]:
            node.set_exception(failed[0])
            return
        try:
            values, lookup = [value_of(x) for x in inputs], Lookup()
            if self.cache and node.stage.lookup:
                lookup = node.stage.lookup(self.cache, node, values)
            if lookup.found is None:
                self._announce(node.stage.doing)
            output = self.execute(node, [*inputs, *lookup.known], after, lookup.found)
            if lookup.found is None:
                lookup.keep(output)
        except BaseException as error:
            node.set_exception(error)
        else:
            self._done += 1
            node.set_result(output)

    def _announce(self, doing: str) -> None:
        is_new = doing not in self._announced
        if is_new or time.monotonic() - self._spoke_at > _QUIET_SECONDS:
            self._announced.add(doing)
            self._spoke_at = time.monotonic()
            progress.info("%s%s", doing, "" if is_new else f": {self._done} tasks done")


def value_of(given: Any) -> Any:
    if isinstance(given, Node):
        return given.result()
    return given.value if isinstance(given, Keyed) else given
