"""The papers' diagram, which every command and every call from Python runs.

ingest -+-> features -> pca ---------------+-> train imf1    -+
        |                                  +-> ...            +-> combine -> predict
        +-> decompose (a window a day) ----+-> train residue -+
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeVar

import pandas as pd

from imfcast.decomposition.windows import Decomposer
from imfcast.models.model import Fold, Model
from imfcast.models.projection import Projection
from imfcast.panel.components import Components, Stretch, batches_of
from imfcast.panel.panel import Panel
from imfcast.pipeline import stages
from imfcast.pipeline.plan import AnyPlan, estimate
from imfcast.pipeline.requirements import slow_method_warning
from imfcast.pipeline.runner import Keyed, Node, Runner, Stage, progress
from imfcast.workspace.records import fingerprint

T = TypeVar("T")


@dataclass(frozen=True)
class Prepared:
    plan: AnyPlan
    features: Node[Panel]
    components: Node[Components] | None

    def inputs(self, stage: str) -> tuple[Any, ...]:
        return _keyed(self.plan.model, stage), self.features, self.components

    @property
    def panel(self) -> Panel:
        return stages.whole(self.features.result(), self.components.result() if self.components else None)


@dataclass(frozen=True)
class Fit:
    """The futures of one fold."""

    prepared: Prepared
    fold: Fold
    fitted: Node[Any]
    table: Node[pd.DataFrame]


def prepare(runner: Runner, plan: AnyPlan, subjects: int = 1) -> Prepared:
    """`subjects` is how many symbols or pools run side by side, which keeps the workers busy with fewer tasks."""
    model, panel, name = plan.model, plan.panel(), plan.subject
    inputs = _keyed(model, "features"), Keyed(panel, fingerprint(panel))
    features = runner.submit(
        _stage(stages.features, plan), name, *inputs, after=runner.sources_of(panel.symbols)
    )
    if model.decomposer is None:
        return Prepared(plan, features, None)
    batches = list(batches_of(panel, model.origins(panel), model.decomposer, subjects <= 2 * runner.workers))
    # The batches' own outputs are let go once they are gathered, so the next plan must not ask for them again.
    key = fingerprint(model.decomposer, len(panel), batches)
    if (components := runner.held.get(key)) is None:
        components = runner.held[key] = _decompose(runner, name, model.decomposer, batches, len(panel))
    return Prepared(plan, features, components)


def _decompose(
    runner: Runner, name: str, decomposer: Decomposer, batches: Sequence[Sequence[Stretch]], rows: int
) -> Node[Components]:
    if warning := slow_method_warning(decomposer, sum(len(s.rows) for batch in batches for s in batch)):
        runner.warn(f"{name}: {warning}")
    nodes = []
    for batch in batches:
        symbol, period, read = batch[0].symbol, batch[0].period, runner.sources_of(s.symbol for s in batch)
        nodes.append(runner.submit(stages.decompose, symbol, decomposer, batch, after=read, when=period))
    return nodes[0] if len(nodes) == 1 else runner.submit(stages.gather, name, rows, *nodes)


def train(runner: Runner, prepared: Prepared, fold: Fold) -> tuple[Node[Projection] | None, list[Node[Any]]]:
    plan, day = prepared.plan, prepared.plan.known_until(fold)
    if not plan.model.jobs:
        return None, []
    pca = runner.submit(stages.pca, plan.subject, _keyed(plan.model, "pca"), prepared.features, day, when=day)
    inputs = (*prepared.inputs("train"), day, pca)
    return pca, [
        runner.submit(stages.train, f"{job} {_name(plan)}", *inputs, job, when=fold.cutoff)
        for job in plan.model.jobs
    ]


def fit(runner: Runner, prepared: Prepared, fold: Fold) -> Fit:
    pca, networks = train(runner, prepared, fold)
    inputs = (*prepared.inputs("combine"), prepared.plan.known_until(fold), pca, *networks)
    fitted = runner.submit(stages.combine, _name(prepared.plan), *inputs, when=fold.cutoff)
    return Fit(prepared, fold, fitted, predict(runner, prepared, fold, fitted))


def predict(runner: Runner, prepared: Prepared, fold: Fold, fitted: Any) -> Node[pd.DataFrame]:
    """`fitted` is a fit's future, or a model that was stored."""
    plan = prepared.plan
    inputs = (*prepared.inputs("predict"), fold, fitted, plan.label)
    return runner.submit(_stage(stages.predict, plan), _name(plan), *inputs, when=fold.cutoff)


def score_held_out(runner: Runner, found: Fit) -> Node[pd.DataFrame]:
    plan = found.prepared.plan
    inputs = (*found.prepared.inputs("score"), plan.known_until(found.fold), found.fitted, plan.label)
    return runner.submit(stages.score, _name(plan), *inputs)


def _stage(stage: Stage[T], plan: AnyPlan) -> Stage[T]:
    """A stored model's last day is asked for once, and is computed sooner than it is stored."""
    return stage if plan.refits else replace(stage, lookup=None)


def _keyed(model: Model, stage: str) -> Keyed:
    return Keyed(model, (type(model).__name__, model.identity(stage)))


def _name(plan: AnyPlan) -> str:
    return f"{plan.subject} {plan.label}"


def fits_of(runner: Runner, plans: Sequence[AnyPlan]) -> Iterator[Fit]:
    """Each fold of each plan, submitted when it is asked for. With many folds, one subject runs at a time."""
    shared: list[Prepared] = []  # held, so that the next models of the same symbols find their inputs
    subjects = len({plan.subject for plan in plans})
    for plan in plans:
        shared = [earlier for earlier in shared if earlier.plan.subject == plan.subject]
        shared.append(prepare(runner, plan, subjects if len(plan.folds) == 1 else 1))
        for fold in plan.folds:
            yield fit(runner, shared[-1], fold)


def ahead(runner: Runner, items: Iterable[T], total: int, noun: str) -> Iterator[T]:
    """The items in order. Enough later ones are submitted to keep the workers busy, and few to bound memory."""
    items = iter(items)
    waiting, done = deque(islice(items, 2 * runner.workers)), 0
    while waiting:
        waiting.extend(islice(items, 1))
        yield waiting.popleft()
        done += 1
        if total > 1 and done * 10 // total > (done - 1) * 10 // total:
            progress.info("%d of %d %s done", done, total, noun)


def walk(runner: Runner, plans: Sequence[AnyPlan]) -> Iterator[Fit]:
    """Each fold, once it is done. Every stage is stored as it ends, so an interrupted walk resumes."""
    if warning := estimate(plans, runner.workers):
        runner.warn(warning)
    total = sum(len(plan.folds) for plan in plans)
    for found in ahead(runner, fits_of(runner, plans), total, "fits"):
        found.table.result()
        yield found
