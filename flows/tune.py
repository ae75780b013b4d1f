"""A search for each component's hyperparameters."""

import time
from collections.abc import Sequence

import numpy as np
import optuna
import pandas as pd
from prefect import flow

from imfcast.flows import steps
from imfcast.flows.context import Run, start_run
from imfcast.flows.saving import save_tuning
from imfcast.models.components import seed_of, training_jobs
from imfcast.models.projection import Projection
from imfcast.models.sample import Sample
from imfcast.pipeline import tuning
from imfcast.results import Saved, Tuning
from imfcast.settings.run import Settings
from imfcast.tasks import stages
from imfcast.tasks.fanout import progress

Choices = dict[str, dict[str, float]]  # by component


@flow(name="imfcast-tune", persist_result=False)
def tune(settings: Settings) -> tuple[Tuning, Saved]:
    """Search with optuna, on validation days only, and write the best settings as a TOML file."""
    with start_run("tune", settings) as run:
        pool = steps.read_series(run, settings.watchlist)
        plans = tuning.plan_tuning(pool, settings, steps.read_extras(run, [settings.model]))
        samples = [
            plan.sample(rows, plan.folds[0])
            for plan, rows in zip(plans, steps.prepare(run, plans), strict=True)
        ]
        trials = _search(run, samples, steps.project(run, samples))
        winners = trials.loc[trials.groupby("component", sort=False)["loss"].idxmin()].set_index("component")
        result = Tuning(
            tuning.tuned_settings(settings, plans, winners[list(tuning.SEARCHED)].to_dict("index")), trials
        )
        return result, save_tuning(run, result, [series for plan in plans for series in plan.pool])


def _search(run: Run, samples: Sequence[Sample], projections: Sequence[Projection]) -> pd.DataFrame:
    """Each round tries one setting for every component, side by side. The first is the present one."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    recipe, budget = samples[0].recipe, run.settings.tune
    deadline = time.monotonic() + 60 * budget.minutes
    studies = {
        name: optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed_of(recipe.seed, name, samples[0].cutoff) % 2**32)
        )
        for name in recipe.networks
    }
    records = []
    for number in range(budget.trials):
        asked = {name: study.ask() for name, study in studies.items() if number}
        choices = {
            name: tuning.suggest(asked[name]) if asked else tuning.searched(recipe.network_of(name))
            for name in studies
        }
        for name, loss in _losses(run, samples, projections, choices).items():
            if asked:
                studies[name].tell(asked[name], loss)
            records.append({"component": name, "trial": number, **choices[name], "loss": loss})
        progress.info("Trial %d of %d done", number + 1, budget.trials)
        if time.monotonic() > deadline:
            progress.info("Stopping, as the %g minutes of tune.minutes are up", budget.minutes)
            break
    return pd.DataFrame(records)


def _losses(
    run: Run, samples: Sequence[Sample], projections: Sequence[Projection], choices: Choices
) -> dict[str, float]:
    candidates = [
        (tuning.candidate(sample, choices), own) for sample, own in zip(samples, projections, strict=True)
    ]
    calls = ((job.component, (job,)) for pair in candidates for job in training_jobs(*pair))
    networks = iter(run.fanout.stored(stages.train_network, calls, "Training a network for each component"))
    losses = [
        [tuning.validation_loss(*pair, name, next(networks)) for name in choices] for pair in candidates
    ]
    return dict(zip(choices, np.mean(losses, axis=0).tolist(), strict=True))
