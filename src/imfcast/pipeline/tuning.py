"""The search for each component's hyperparameters, judged on the last block of the days that tuning may see."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np

from imfcast.data.instrument import Instrument
from imfcast.errors import DataError, SettingsError
from imfcast.evaluation.walk_forward import default_test_start
from imfcast.models.components import examples
from imfcast.models.network import Network
from imfcast.models.projection import Projection
from imfcast.models.sample import Sample
from imfcast.panel.requirements import bars_needed
from imfcast.pipeline.backtesting import days_of
from imfcast.pipeline.plan import Exogenous, Plan, last_day, plan_forecast
from imfcast.settings.recipe import NetworkSettings, Recipe
from imfcast.settings.run import Settings

if TYPE_CHECKING:
    import optuna

SEARCHED = ("hidden", "lookback", "dropout", "learning_rate", "weight_decay", "batch_size")


def _default_end(pool: Sequence[Instrument], settings: Settings) -> date:
    """The eve of the first day that the backtest with these settings scores, for any of the symbols."""
    if settings.backtest.test_start:
        starts = [settings.backtest.test_start]
    else:
        groups = [pool] if settings.pooled else [[series] for series in pool]
        starts = [default_test_start(days_of(group), bars_needed(settings.recipe())) for group in groups]
    days = days_of(pool)
    eve: date = days[max(int(np.searchsorted(days, np.datetime64(min(starts)))) - 1, 0)].item()
    return eve


def plan_tuning(pool: Sequence[Instrument], settings: Settings, exogenous: Exogenous) -> list[Plan]:
    recipe = settings.recipe()
    if recipe.is_baseline:
        raise SettingsError(
            f"{recipe.model} has no networks to tune. Choose a model such as pca-iceemdan-lstm."
        )
    end = settings.tune.end or _default_end(pool, settings)
    pool = [series.until(end) for series in pool]
    for series in [max(pool, key=lambda s: len(s.bars))] if recipe.pooled else pool:
        if len(series.bars) < bars_needed(recipe):
            raise DataError(
                f"{series.symbol} has {len(series.bars)} bars up to {end}, and tuning needs {bars_needed(recipe)}. "
                "Give a later --end, or leave that series out."
            )
    plans = plan_forecast([series for series in pool if len(series.bars)], settings, exogenous)
    return plans[:1] if recipe.pooled else plans


def suggest(trial: "optuna.Trial") -> dict[str, float]:
    return {
        "hidden": trial.suggest_int("hidden", 4, 64, log=True),
        "lookback": trial.suggest_int("lookback", 2, 20),
        "dropout": trial.suggest_float("dropout", 0, 0.5),
        "learning_rate": trial.suggest_float("learning_rate", 1e-3, 3e-2, log=True),
        "weight_decay": trial.suggest_float("weight_decay", 1e-3, 3, log=True),
        "batch_size": trial.suggest_int("batch_size", 32, 256, log=True),
    }


def searched(settings: NetworkSettings) -> dict[str, float]:
    return {key: getattr(settings, key) for key in SEARCHED}


def with_components(recipe: Recipe, changes: dict[str, dict[str, float]]) -> Recipe:
    components = recipe.components | {
        name: recipe.components.get(name, {}) | new for name, new in changes.items()
    }
    return recipe.model_copy(update={"components": components})


def candidate(sample: Sample, changes: dict[str, dict[str, float]]) -> Sample:
    return replace(sample, recipe=with_components(sample.recipe, changes))


def validation_loss(sample: Sample, projection: Projection, component: str, network: Network) -> float:
    """The mean squared error, in units of volatility, on days that neither trained nor stopped the network."""
    block = [
        (rows, index, projection.inputs(rows)) for rows, index in sample.block(sample.stop_end, sample.cutoff)
    ]
    held_out = examples(block, component, sample.recipe)
    return float(np.nanmean((network(held_out.inputs) - held_out.targets) ** 2))


def tuned_settings(settings: Settings, plans: Sequence[Plan], best: dict[str, dict[str, float]]) -> Settings:
    """The settings with the best hyperparameters, and with the last day that any tuning of them has seen."""
    recipe = with_components(settings.recipe(), best)
    seen = [recipe.training.tuned_until, *(last_day(series) for plan in plans for series in plan.pool)]
    values: dict[str, Any] = settings.model_dump() | recipe.model_dump()
    values["training"]["tuned_until"] = max(filter(None, seen))
    values["variants"].pop(settings.model, None)
    values["backtest"]["models"] = [
        recipe.model if m == settings.model else m for m in settings.backtest.models
    ]
    return Settings.model_validate(values)
