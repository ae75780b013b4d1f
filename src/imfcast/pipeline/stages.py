"""The stages of the graph. They take and return values and touch no disk, so they can run on any machine."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from imfcast.arrays import Floats32
from imfcast.decomposition.windows import Decomposer, decompose_windows
from imfcast.evaluation.verdict import held_out_scores
from imfcast.models.model import Fold, Model, TrainingSet
from imfcast.models.projection import Projection
from imfcast.panel.components import Components, Stretch, gathered
from imfcast.panel.panel import Panel
from imfcast.pipeline.runner import Lookup, Node, Stage
from imfcast.workspace.cache import Cache
from imfcast.workspace.records import fingerprint
from imfcast.workspace.window_store import WindowFile


def whole(panel: Panel, components: Components | None) -> Panel:
    return panel.with_inputs({"components": components.by_row(len(panel))}) if components else panel


def training_set(model: Model, panel: Panel, components: Components | None, day: date) -> TrainingSet:
    """Every stage of a fit starts here, so no model is handed anything later than `day`."""
    return model.split(whole(panel, components).known_on(day), day)


def _features(model: Model, panel: Panel) -> Panel:
    return model.features(panel)


def _decompose(
    decomposer: Decomposer, batch: Sequence[Stretch], known: Sequence[Floats32] = ()
) -> Components:
    """`known` has the stored windows of each stretch, and NaN for the others."""
    found = []
    for position, stretch in enumerate(batch):
        shape = (len(stretch.rows), decomposer.settings.imfs + 1, decomposer.days)
        tails = known[position].copy() if known else np.full(shape, np.nan, np.float32)
        if (missing := np.isnan(tails[:, 0, 0])).any():
            tails[missing] = decompose_windows(stretch.windows(decomposer)[missing], decomposer)
        found.append(tails)
    return Components(np.concatenate([stretch.rows for stretch in batch]), np.concatenate(found))


def _stored_windows(cache: Cache, node: Node[Any], arguments: Sequence[Any]) -> Lookup:
    decomposer, batch = arguments
    folder = cache.root / node.stage.name / fingerprint(node.stage.identity, decomposer)
    files = [WindowFile(cache, folder, decomposer, stretch) for stretch in batch]
    known = [file.read() for file in files]

    def keep(components: Components) -> None:
        for file, tails in zip(
            files, np.split(components.tails, np.cumsum([len(k) for k in known])), strict=False
        ):
            file.add(tails)

    if any(np.isnan(tails[:, 0, 0]).any() for tails in known):
        return Lookup(None, keep, (known,))
    return Lookup(_decompose(decomposer, batch, known))


def _project(model: Model, panel: Panel, day: date) -> Projection:
    return model.project(training_set(model, panel, None, day))


def _train(model: Model, panel: Panel, components: Components, day: date, pca: Projection, job: str) -> Any:
    return model.train(job, training_set(model, panel, components, day), pca)


def _combine(
    model: Model,
    panel: Panel,
    components: Components | None,
    day: date,
    pca: Projection | None,
    *results: Any,
) -> Any:
    return model.combine(
        training_set(model, panel, components, day), pca, dict(zip(model.jobs, results, strict=True))
    )


def _score(
    model: Any, panel: Panel, components: Components | None, day: date, fitted: Any, label: str
) -> pd.DataFrame:
    return held_out_scores(model, training_set(model, panel, components, day), fitted, label)


def _predict(
    model: Model, panel: Panel, components: Components | None, fold: Fold, fitted: Any, label: str
) -> pd.DataFrame:
    """Empty for a fold in which no symbol traded."""
    rows = model.tested(panel, fold)
    return model.forecast(fitted, whole(panel, components), rows, label) if rows.size else pd.DataFrame()


features = Stage("features", _features, "Computing features", 2, ("pandas", "ta"))
decompose = Stage(
    "decompose", _decompose, "Decomposing a window for each day", 1, ("EMD-signal",), _stored_windows
)
gather = Stage("gather", gathered, "Decomposing a window for each day", lookup=None)
pca = Stage("pca", _project, "Fitting the PCA", 1, ("scikit-learn",))
train = Stage("train", _train, "Training a network for each component", 1, ("torch", "lightgbm"))
combine = Stage("combine", _combine, "Combining the components", 2, ("scipy", "arch", "statsmodels"))
score = Stage("score", _score, "Scoring on held-out days", 1, ("scipy",))
predict = Stage("predict", _predict, "Forecasting", 1)
