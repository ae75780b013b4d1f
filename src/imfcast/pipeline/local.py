"""Running plans on this process's threads, with no server and no files. The flows run the same pieces."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor

import numpy as np
import pandas as pd

from imfcast.arrays import Floats
from imfcast.data.instrument import Instrument, adjusted
from imfcast.decomposition.windows import decompose_windows
from imfcast.models.combine import combine
from imfcast.models.components import training_jobs
from imfcast.models.fitted import Fitted
from imfcast.models.predict import predict_all
from imfcast.models.projection import fit_projection, training_features
from imfcast.models.sample import Sample
from imfcast.panel.inputs import decomposer_of, markets_of, windows_of, with_extras
from imfcast.panel.rows import Rows, assemble_rows
from imfcast.pipeline.plan import Plan
from imfcast.settings.recipe import Recipe

_Memo = dict[tuple[object, ...], Floats]


def _tails(series: Instrument, recipe: Recipe, start: int, threads: Executor, memo: _Memo) -> Floats:
    windows, decomposer = windows_of(series, recipe, start), decomposer_of(recipe)
    if decomposer is None:
        return windows[:, None]
    key = (series.symbol, decomposer, len(windows))
    if key not in memo:
        batches = np.array_split(windows, len(windows) // decomposer.batch + 1)
        memo[key] = np.concatenate(list(threads.map(lambda b: decompose_windows(b, decomposer), batches)))
    return memo[key]


def prepare(plan: Plan, threads: Executor, memo: _Memo | None = None) -> list[Rows]:
    """Each symbol's rows. `memo` shares decompositions among plans for the same bars."""
    recipe = plan.recipe
    if recipe.is_baseline:
        return [assemble_rows(series, recipe, plan.start(series)) for series in plan.pool]
    from imfcast.panel.indicators import scale_free_indicators

    rows = []
    for series, market in zip(plan.pool, markets_of(plan.pool, recipe), strict=True):
        indicators = scale_free_indicators(adjusted(series.bars), recipe.features.indicators)
        tails = _tails(series, recipe, plan.start(series), threads, {} if memo is None else memo)
        features = with_extras(indicators, series, recipe)
        rows.append(assemble_rows(series, recipe, plan.start(series), features, tails, market))
    return rows


def fit(sample: Sample, threads: Executor) -> Fitted:
    if sample.recipe.is_baseline:
        return combine(sample, None, {})
    import torch

    from imfcast.models.training import train

    projection = fit_projection(training_features(sample))
    callers_threads = torch.get_num_threads()
    try:
        networks = list(threads.map(train, training_jobs(sample, projection)))
    finally:
        torch.set_num_threads(callers_threads)
    return combine(sample, projection, dict(zip(sample.recipe.networks, networks, strict=True)))


def run(plans: Iterable[Plan], threads: Executor) -> Iterator[pd.DataFrame]:
    """The table of each fold of each plan."""
    memo: _Memo = {}
    for plan in plans:
        symbols = {series.symbol for series in plan.pool}
        memo = {key: tails for key, tails in memo.items() if key[0] in symbols}
        rows = prepare(plan, threads, memo)
        for fold in plan.folds:
            yield predict_all(fit(plan.sample(rows, fold), threads), plan.origins(rows, fold), plan.label)
