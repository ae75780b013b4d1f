"""Reproductions and searches in MLflow."""

from collections.abc import Mapping, Sequence

from imfcast.data.instrument import Instrument
from imfcast.results import SEARCHED, Reproduction, Tuning
from imfcast.settings.run import Settings
from imfcast.tracking.describe import data_parameters, recipe_parameters
from imfcast.tracking.store import Store

_PAPER_METRICS = ("mae", "mse", "rmse", "rmse_sd", "r2", "mape", "rmse_vs_naive", "hit_rate")


def log_cases(
    store: Store,
    experiment: str,
    tags: Mapping[str, str],
    settings: Settings,
    result: Reproduction,
    series: Instrument,
) -> dict[bool, str]:
    """A run for each case. Returns each experiment's first run, by whether it looked ahead.

    What looked ahead goes to an experiment of its own, and no model is logged, so none can be registered.
    """
    paper, firsts = result.paper, dict[bool, str]()
    experiments = {False: store.experiment(experiment), True: store.experiment(f"{experiment}-looked-ahead")}
    shared = data_parameters([series]) | {"paper": paper.name, "start": paper.start, "end": paper.end}
    for case in result.scores.itertuples():
        labels = {"looked_ahead": case.looked_ahead, "modified": bool(result.modifications)}
        own_tags = {**tags, **{name: str(value).lower() for name, value in labels.items()}}
        own = {key: getattr(case, key) for key in ("model", "series", "split", "seeds")}
        name = f"{settings.name or ''} {series.symbol} {case.model}, {case.series}, {case.split}".strip()
        network = paper.network.model_dump() if case.looked_ahead else {}
        with store.run(experiments[case.looked_ahead], name, own_tags) as run_id:
            store.log(run_id, shared | own | network, {key: getattr(case, key) for key in _PAPER_METRICS})
        firsts.setdefault(case.looked_ahead, run_id)
    return firsts


def log_trials(
    store: Store, experiment: str, parent: str, result: Tuning, pool: Sequence[Instrument]
) -> None:
    best = result.trials.groupby("component")["loss"].min()
    parameters = recipe_parameters(result.settings.recipe()) | data_parameters(pool)
    store.log(parent, parameters, {f"{component}.validation_loss": loss for component, loss in best.items()})
    for trial in result.trials.itertuples():
        with store.run(
            experiment, f"{trial.component} trial {trial.trial}", {"component": trial.component}, parent
        ) as run_id:
            store.log(run_id, {key: getattr(trial, key) for key in SEARCHED}, {"validation_loss": trial.loss})
