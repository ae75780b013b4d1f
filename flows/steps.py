"""The steps that the flows are made of.

ingest -+-> features -> PCA -----------+-> train IMF 1   -+
        |                              +-> ...            +-> combine -> predict
        +-> decompose (a window a day) +-> train residue -+
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import pandas as pd

from imfcast.arrays import Floats
from imfcast.data.instrument import Instrument, adjusted
from imfcast.data.load import expand
from imfcast.evaluation.walk_forward import Fold
from imfcast.flows.context import Run
from imfcast.models.components import training_jobs
from imfcast.models.fitted import Fitted
from imfcast.models.projection import Projection, training_features
from imfcast.models.sample import Sample
from imfcast.panel.inputs import decomposer_of, markets_of, windows_of, with_extras
from imfcast.panel.requirements import slow_method_warning
from imfcast.panel.rows import Rows, assemble_rows
from imfcast.pipeline.plan import Exogenous, Plan, read_exogenous
from imfcast.tasks import stages
from imfcast.tasks.fanout import progress
from imfcast.tasks.ingest import ingest
from imfcast.workspace.window_store import WindowStore

T = TypeVar("T")
Fit = tuple[Plan, list[Rows], Fold]


def batches(run: Run, items: Sequence[T], sizes: Sequence[int]) -> Iterator[Sequence[T]]:
    """Enough items at a time to keep every worker busy, and few enough to bound the memory."""
    first = total = 0
    for position, size in enumerate(sizes, 1):
        total += size
        if total >= 8 * run.fanout.workers or position == len(items):
            yield items[first:position]
            first, total = position, 0


def read_series(run: Run, specs: Sequence[str], own: bool = True) -> list[Instrument]:
    """The series that `specs` name. `own` is false for an extra's, to which --symbol does not apply."""
    data = run.settings.data if own else run.settings.data.for_extras
    as_of = run.settings.last_backtest_day if run.command == "backtest" else run.settings.as_of
    calls = [(Path(spec).name, (spec, data, run.workspace, run.now, as_of)) for spec in expand(specs, data)]
    return [series for found in run.fanout.map(ingest, calls, "Reading bars", here=True) for series in found]


def read_extras(run: Run, models: Sequence[str]) -> Exogenous:
    return read_exogenous(run.settings, models, lambda spec: read_series(run, [spec], own=False))


def prepare(run: Run, plans: Sequence[Plan]) -> list[list[Rows]]:
    """Each plan's rows, a symbol at a time."""
    members = [(plan, series) for plan in plans if not plan.recipe.is_baseline for series in plan.pool]
    calls = ((s.symbol, (adjusted(s.bars), plan.recipe.features.indicators)) for plan, s in members)
    features = iter(run.fanout.stored(stages.compute_features, calls, "Computing features"))
    tails = (t for batch in batches(run, members, [1] * len(members)) for t in _decompose(run, batch))
    return [
        [
            assemble_rows(series, plan.recipe, plan.start(series))
            if plan.recipe.is_baseline
            else assemble_rows(
                series,
                plan.recipe,
                plan.start(series),
                with_extras(next(features), series, plan.recipe),
                next(tails),
                market,
            )
            for series, market in zip(plan.pool, markets_of(plan.pool, plan.recipe), strict=True)
        ]
        for plan in plans
    ]


def _decompose(run: Run, members: Sequence[tuple[Plan, Instrument]]) -> list[Floats]:
    stores: dict[tuple[object, ...], WindowStore] = {}  # shared among the models of one symbol
    sources: list[WindowStore | Floats] = []
    for plan, series in members:
        windows, decomposer = windows_of(series, plan.recipe, plan.start(series)), decomposer_of(plan.recipe)
        key = (series.symbol, decomposer, len(windows))
        if decomposer and key not in stores:
            origins = series.bars.index.to_numpy()[len(series.bars) - len(windows) :]
            stores[key] = WindowStore(run.fanout.cache, decomposer, series.symbol, origins, windows)
            count = sum(map(len, stores[key].missing()))
            cores = run.fanout.workers if run.settings.runner.kind == "dask" else 1  # PyEMD holds the GIL
            if warning := slow_method_warning(plan.recipe, count, cores):
                progress.warning("%s: %s", series.symbol, warning)
        sources.append(stores[key] if decomposer else windows[:, None])
    work = [(str(key[0]), store, index) for key, store in stores.items() for index in store.missing()]
    calls = (
        (f"{symbol}, {len(index)} days", (store.windows[index], store.decomposer))
        for symbol, store, index in work
    )
    results = run.fanout.map(stages.decompose, calls, "Decomposing a window for each day")
    for (_, store, index), tails in zip(work, results, strict=True):
        store.add(index, tails)
    return [source.tails() if isinstance(source, WindowStore) else source for source in sources]


def subject(sample: Sample) -> str:
    symbols = sample.rows[0].symbol if len(sample.rows) == 1 else f"{len(sample.rows)} symbols"
    return f"{symbols} {sample.recipe.model} {sample.cutoff}"


def project(run: Run, samples: Sequence[Sample]) -> list[Projection]:
    calls = ((subject(sample), (training_features(sample),)) for sample in samples)
    return run.fanout.stored(stages.fit_pca, calls, "Fitting the PCA")


def fit(run: Run, samples: Sequence[Sample]) -> list[Fitted]:
    learning = [sample for sample in samples if not sample.recipe.is_baseline]
    projections = project(run, learning)
    jobs = (
        (f"{job.component} {subject(sample)}", (job,))
        for sample, projection in zip(learning, projections, strict=True)
        for job in training_jobs(sample, projection)
    )
    networks = iter(run.fanout.stored(stages.train_network, jobs, "Training a network for each component"))
    projection = iter(projections)
    calls = (
        (
            subject(sample),
            (
                sample,
                None if sample.recipe.is_baseline else next(projection),
                {component: next(networks) for component in sample.recipe.networks},
            ),
        )
        for sample in samples
    )
    return run.fanout.stored(
        stages.combine_networks, calls, "Weighing the components and fitting the intervals"
    )


def predict(run: Run, fits: Sequence[Fit], models: Sequence[Fitted]) -> list[pd.DataFrame]:
    calls = (
        (f"{plan.pool[0].symbol} {plan.label} {fold.cutoff}", (model, plan.origins(rows, fold), plan.label))
        for (plan, rows, fold), model in zip(fits, models, strict=True)
    )
    return run.fanout.stored(stages.predict_origins, calls, "Forecasting")


def walk(run: Run, plans: Sequence[Plan]) -> Iterator[tuple[Fit, Fitted, pd.DataFrame]]:
    """Each fold's model and table. Every stage is stored as it ends, so an interrupted walk resumes."""
    total, done = sum(len(plan.folds) for plan in plans), 0
    for batch in batches(run, plans, [len(plan.pool) for plan in plans]):
        fits = [
            (plan, rows, fold)
            for plan, rows in zip(batch, prepare(run, batch), strict=True)
            for fold in plan.folds
        ]
        for some in batches(run, fits, [len(plan.pool) for plan, _, _ in fits]):
            models = fit(run, [plan.sample(rows, fold) for plan, rows, fold in some])
            yield from zip(some, models, predict(run, some, models), strict=True)
            done += len(some)
            progress.info("%d of %d fits done", done, total)
