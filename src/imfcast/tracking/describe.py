"""The parameter and metric names that all runs share, so that MLflow's Compare view lines them up."""

import json
import platform
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import pandas as pd

from imfcast import __version__
from imfcast.data.instrument import Instrument
from imfcast.evaluation.scores import METRICS
from imfcast.settings.loading import flattened
from imfcast.settings.recipe import Recipe
from imfcast.workspace.records import fingerprint

_LIBRARIES = (
    "numpy", "pandas", "scipy", "scikit-learn", "ta", "torch", "arch", "statsmodels", "EMD-signal", "numba",
    "lightgbm", "prefect", "mlflow",
)  # fmt: skip


def recipe_parameters(recipe: Recipe) -> dict[str, Any]:
    values = recipe.model_dump(mode="json")
    values["components"] = json.dumps(values["components"])
    return {
        key: json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
        for key, value in flattened(values | {"target": ",".join(recipe.target)}).items()
    }


def data_parameters(pool: Sequence[Instrument]) -> dict[str, Any]:
    return {
        "symbols": ",".join(series.symbol for series in pool),
        "data.source": ",".join(sorted({series.source for series in pool})),
        "data.first": min(series.bars.index[0] for series in pool).date(),
        "data.last": max(series.bars.index[-1] for series in pool).date(),
        "data.fingerprint": fingerprint([series.bars for series in pool]),
    }


def version_tags() -> dict[str, str]:
    versions = {name: version(name) for name in _LIBRARIES}
    versions |= {"imfcast": __version__, "python": platform.python_version()}
    return {f"version.{name}": value for name, value in versions.items()}


def score_metrics(scores: pd.DataFrame) -> dict[str, float]:
    """One model's scores as TARGET.stepN.SCORE, each the median over the symbols."""
    medians = scores.groupby(["target", "step"])[METRICS].median()
    return {
        f"{target}.step{step}.{name}": value
        for (target, step), row in medians.iterrows()
        for name, value in row.items()
    }
