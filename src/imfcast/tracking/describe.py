"""The parameter and metric names that all runs share, so that MLflow's Compare view lines them up."""

import json
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import pandas as pd
from mlflow.entities import Dataset, DatasetInput, InputTag

from imfcast.data.instrument import Instrument
from imfcast.evaluation.scores import METRICS, rival_for, tested
from imfcast.pipeline.digests import digests_of, whole_digest
from imfcast.settings.loading import flattened
from imfcast.settings.market import RankingRecipe
from imfcast.settings.recipe import Recipe

_LIBRARIES = (
    "numpy", "pandas", "scipy", "scikit-learn", "ta", "torch", "arch", "statsmodels", "EMD-signal", "numba",
    "lightgbm", "prefect", "mlflow", "imfcast",
)  # fmt: skip


def recipe_parameters(recipe: Recipe | RankingRecipe) -> dict[str, Any]:
    values = recipe.model_dump(mode="json", exclude={"copies"})
    if isinstance(recipe, Recipe):
        values |= {"components": json.dumps(values["components"]), "target": ",".join(recipe.target)}
    flat = flattened(values).items()
    return {
        key: json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
        for key, value in flat
    }


def data_parameters(pool: Sequence[Instrument]) -> dict[str, Any]:
    return {
        "symbols": ",".join(series.symbol for series in pool),
        "data.source": ",".join(sorted({series.source for series in pool})),
        "data.first": min(series.bars.index[0] for series in pool).date(),
        "data.last": max(series.bars.index[-1] for series in pool).date(),
        "data.fingerprint": whole_digest(digests_of(pool)),
    }


def subject_of(symbols: Sequence[str]) -> str:
    """For the name of a run or a dataset."""
    return symbols[0] if len(symbols) == 1 else f"{symbols[0]} +{len(symbols) - 1}"


def dataset_of(parameters: Mapping[str, Any]) -> DatasetInput:
    """The data that `data_parameters` describe, for MLflow's Dataset column."""
    known = [name for name in ("data.source", "data.first", "data.last") if name in parameters]
    facts = {name: str(parameters[name]) for name in known}
    name = subject_of(str(parameters["symbols"]).split(","))[:200]
    dataset = Dataset(
        name, parameters["data.fingerprint"], "code", json.dumps({"tags": facts}), None, json.dumps(facts)
    )
    return DatasetInput(dataset, [InputTag("mlflow.data.context", "bars")])


def version_tags() -> dict[str, str]:
    versions = {name: version(name) for name in _LIBRARIES}
    versions |= {"python": platform.python_version()}
    return {f"version.{name}": value for name, value in versions.items()}


def score_metrics(scores: pd.DataFrame) -> dict[str, float]:
    """One model's scores as TARGET.stepN.SCORE, each the median over the symbols."""
    medians = scores.groupby(["target", "step"])[METRICS].median()
    return {
        f"{target}.step{step}.{name}": value
        for (target, step), row in medians.iterrows()
        for name, value in row.items()
    }


def headline_metrics(scores: pd.DataFrame, label: str) -> dict[str, float]:
    """What the report leads with for this model, a day ahead, under names that MLflow sorts first.

    With several symbols, ratios are medians and p is the least.
    """
    rows = scores[(scores["step"] == 1) & (scores["target"] == min(scores["target"], default=""))]
    own = rows[rows["model"] == label]
    if own.empty:
        return {}
    rival = rival_for(own["target"].iloc[0])
    ratio, p = tested(own, rival)
    ratios = {
        "rmse_vs_baseline": ratio.median(),
        "p_corrected": p.min(),
        "beats_baseline": own[f"beats_{rival}"].mean(),
        **own[["pinball_vs_garch", "pinball_vs_range", "pinball_vs_naive", "raw_rmse_vs_naive"]].median(),
    }
    return {f"{number}.{name}": value for number, (name, value) in enumerate(ratios.items(), 1)}
