"""The search for each component's hyperparameters, judged on the last block of the days that tuning may see."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from imfcast.data.instrument import Instrument
from imfcast.errors import DataError, SettingsError
from imfcast.models.components import examples
from imfcast.models.network import Network, seed_of
from imfcast.models.prices import ComponentModel
from imfcast.models.projection import Projection
from imfcast.panel.components import Components
from imfcast.panel.panel import Panel
from imfcast.pipeline import graph, stages
from imfcast.pipeline.backtesting import days_of, default_test_start
from imfcast.pipeline.plan import Exogenous, Plan, last_day, plan_forecast
from imfcast.pipeline.requirements import bars_needed
from imfcast.pipeline.runner import Runner, Stage, progress
from imfcast.results import SEARCHED, Tuning
from imfcast.settings.recipe import Recipe
from imfcast.settings.run import Settings

if TYPE_CHECKING:
    import optuna

Choices = dict[str, dict[str, float]]  # by component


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
    if not recipe.networks:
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


def _suggest(trial: "optuna.Trial") -> dict[str, float]:
    return {
        "hidden": trial.suggest_int("hidden", 4, 64, log=True),
        "lookback": trial.suggest_int("lookback", 2, 20),
        "dropout": trial.suggest_float("dropout", 0, 0.5),
        "learning_rate": trial.suggest_float("learning_rate", 1e-3, 3e-2, log=True),
        "weight_decay": trial.suggest_float("weight_decay", 1e-3, 3, log=True),
        "batch_size": trial.suggest_int("batch_size", 32, 256, log=True),
    }


def _with_components(recipe: Recipe, changes: Choices) -> Recipe:
    components = recipe.components | {
        name: recipe.components.get(name, {}) | new for name, new in changes.items()
    }
    return recipe.model_copy(update={"components": components})


def _validation_loss(
    model: ComponentModel,
    panel: Panel,
    components: Components,
    day: date,
    pca: Projection,
    job: str,
    network: Network,
) -> float:
    """The mean squared error, in units of volatility, on days that neither trained nor stopped the network."""
    data = model.decomposed(stages.training_set(model, panel, components, day))
    held_out = examples(data.after(data.stop_end), job, model.recipe, pca)
    return float(np.nanmean((network(held_out.inputs) - held_out.targets) ** 2))


_VALIDATE = Stage("validate", _validation_loss, "Scoring on held-out days", lookup=None)


def search(runner: Runner, plans: Sequence[Plan], settings: Settings) -> Tuning:
    """Each round tries one setting for every component, side by side. The first is the present one."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    recipe, budget, cutoff = plans[0].recipe, settings.tune, plans[0].folds[0].cutoff
    deadline = time.monotonic() + 60 * budget.minutes
    samplers = {
        job: optuna.samplers.TPESampler(seed=seed_of(recipe.seed, job, cutoff) % 2**32)
        for job in recipe.networks
    }
    studies = {job: optuna.create_study(sampler=sampler) for job, sampler in samplers.items()}
    records = []
    for number in range(budget.trials):
        asked = {job: study.ask() for job, study in studies.items() if number}
        choices = {job: recipe.network_of(job).model_dump(include=set(SEARCHED)) for job in studies}
        choices |= {job: _suggest(trial) for job, trial in asked.items()}
        # The last round's inputs are held until this is assigned, and so are found again.
        prepared = [
            graph.prepare(runner, replace(p, recipe=_with_components(p.recipe, choices))) for p in plans
        ]
        for job, loss in _losses(runner, prepared).items():
            if asked:
                studies[job].tell(asked[job], loss)
            records.append({"component": job, "trial": number, **choices[job], "loss": loss})
        progress.info("Trial %d of %d done", number + 1, budget.trials)
        if time.monotonic() > deadline:
            progress.info("Stopping, as the %g minutes of tune.minutes are up", budget.minutes)
            break
    found = Tuning(settings, pd.DataFrame(records))
    best = found.best.set_index("component")[list(SEARCHED)].to_dict("index")
    return replace(found, settings=_tuned_settings(settings, plans, best))


def _losses(runner: Runner, candidates: Sequence[graph.Prepared]) -> dict[str, float]:
    """By component, the mean over the symbols."""
    losses: dict[str, list[Any]] = {}
    for prepared in candidates:
        plan, fold = prepared.plan, prepared.plan.folds[0]
        pca, networks = graph.train(runner, prepared, fold)
        for job, network in zip(plan.model.jobs, networks, strict=True):
            inputs = (*prepared.inputs("train"), plan.known_until(fold), pca, job, network)
            losses.setdefault(job, []).append(runner.submit(_VALIDATE, f"{job} {plan.subject}", *inputs))
    return {job: float(np.mean([node.result() for node in nodes])) for job, nodes in losses.items()}


def _tuned_settings(settings: Settings, plans: Sequence[Plan], best: Choices) -> Settings:
    """The settings with the best hyperparameters, and with the last day that any tuning of them has seen."""
    recipe = _with_components(settings.recipe(), best)
    seen = [recipe.training.tuned_until, *(last_day(series) for plan in plans for series in plan.pool)]
    values: dict[str, Any] = settings.model_dump() | recipe.model_dump()
    values["training"]["tuned_until"] = max(filter(None, seen))
    values["variants"].pop(settings.model, None)
    values["backtest"]["models"] = [
        recipe.model if m == settings.model else m for m in settings.backtest.models
    ]
    return Settings.model_validate(values)
