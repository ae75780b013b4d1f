"""Tuning and the papers' experiments from Python, with no server and no files written."""

import warnings
from datetime import date

import pandas as pd

from imfcast.api import Bars, exogenous_of, local_runner, local_settings, pool_of, warn_of
from imfcast.errors import ImfcastWarning
from imfcast.papers.catalogue import paper_of, study_period
from imfcast.results import Reproduction, Tuning
from imfcast.runs.reproduction import reproduction_of
from imfcast.runs.tuning import plan_tuning, search
from imfcast.settings.loading import Config, day_of


def tune(
    bars: Bars,
    model: str | None = None,
    trials: int | None = None,
    end: str | date | None = None,
    *,
    settings: Config = None,
) -> Tuning:
    """Search each component's hyperparameters on validation days.

    Parameters
    ----------
    bars, model, settings
        As for `forecast`.
    trials
        For each component; by default 20.
    end
        The last day to see. By default the eve of the default backtest, whose days stay unseen.

    Returns
    -------
    Its ``settings`` hold the best values, ``best`` is a table of them, and ``trials`` has every trial.

    Examples
    --------
    >>> imfcast.backtest(bars, settings=imfcast.tune(bars, trials=10).settings)
    """
    chosen = local_settings(settings, {"model": model, "tune.trials": trials, "tune.end": day_of(end, "end")})
    plans = plan_tuning(pool_of(bars, chosen, chosen.as_of), chosen, exogenous_of(chosen, [chosen.model]))
    warn_of(plans)
    with local_runner(plans, chosen) as runner:
        return search(runner, plans, chosen)


def reproduce(
    paper: str, bars: pd.DataFrame, seeds: int | None = None, *, settings: Config = None
) -> Reproduction:
    """Run a paper's experiment as written, look-ahead included, beside naive and the leak-free model.

    Parameters
    ----------
    paper
        "pca-lstm", whose series is 000858.SZ, or "pca-iceemdan-lstm", whose series is 000300.SH.
    bars
        The series. Other bars or days than the paper's are labelled as a modification.
    seeds
        How many each model is trained with; by default 3.
    settings
        As for `forecast`. Its ``reproduce`` table changes the days and the paper's networks.

    Returns
    -------
    Its ``scores`` and ``predictions`` are tables that say which rows looked ahead, and ``claims`` are the paper's.

    Examples
    --------
    >>> imfcast.report(imfcast.reproduce("pca-lstm", imfcast.read_bars("000858.SZ.csv")))
    """
    chosen = local_settings(settings, {"reproduce.paper": paper, "reproduce.seeds": seeds})
    series = study_period(pool_of(bars, chosen, paper_of(chosen).end), paper_of(chosen))
    from imfcast.models.training import keeping_threads

    with keeping_threads(), local_runner([], chosen) as runner:
        result = reproduction_of(runner, series, chosen)
    for notice in (*result.modifications, *result.notices):
        warnings.warn(notice.en, ImfcastWarning, stacklevel=2)
    return result
