"""Scores gathered over symbols and over seeds."""

import numpy as np
import pandas as pd

from imfcast.evaluation.scores import PINBALL_RIVALS, common_days, pinball, score
from imfcast.evaluation.significance import confidence_set

_BY = ["target", "step", "model"]
_MEDIANS = [
    "mae", "mse", "rmse", "r2", "mape", "rmse_vs_naive", "rmse_vs_range", "rmse_vs_regression", "pinball",
    *(f"pinball_vs_{rival}" for rival in PINBALL_RIVALS), "weight", "raw_rmse_vs_naive",
]  # fmt: skip
# Shares of all the symbols' days, each with the column that counts those days.
_SHARES = {
    "coverage50": "n",
    "coverage80": "n",
    "coverage95": "n",
    "hit_rate": "calls",
    "raw_hit_rate": "raw_calls",
}
_COVERAGE_TESTS = ["kupiec_p80", "kupiec_p95", "christoffersen_p80", "christoffersen_p95"]
_FEWEST_FOR_A_SET = 3  # models: of two, the Diebold-Mariano test says as much


def leaderboard(table: pd.DataFrame, scores: pd.DataFrame | None = None) -> pd.DataFrame:
    """Each model's scores over all the symbols, best first.

    Parameters
    ----------
    table
        Forecasts, as for `score`. What `score` returned will do too, without the model confidence set.
    scores
        ``score(table)``, if it is at hand.

    Returns
    -------
    A row for each target, step and model. Errors and their ratios are medians over the symbols; coverage and hit
    rates are over all their days. Each `beats_` column counts symbols, and each corrected p-value is the least
    among them. With three models or more, `mcs_p` and `mcs_p_pinball` are the p-values of the model confidence
    set: under 0.05, the model is not among the best.

    Examples
    --------
    >>> imfcast.leaderboard(imfcast.backtest(bars, models=["lstm", "garch", "range"]))
    """
    is_scored = "rmse_vs_naive" in getattr(table, "columns", ())
    scores = table if is_scored else score(table) if scores is None else scores
    groups = scores.assign(**{name: scores[name] * scores[days] for name, days in _SHARES.items()}).groupby(
        _BY
    )
    counts = groups[["n", "calls", "raw_calls"]].sum(min_count=1)
    parts = [
        groups.size().rename("symbols"),
        counts,
        groups[_MEDIANS].median(),
        groups["rmse_vs_naive"].max().rename("worst_rmse_vs_naive"),
        *((groups[name].sum(min_count=1) / counts[days]).rename(name) for name, days in _SHARES.items()),
        groups[[name for name in scores if name.endswith("_adjusted")]].min(),
        groups[_COVERAGE_TESTS].min().mul(groups.size(), axis=0).clip(upper=1),  # Bonferroni's correction
        groups[[name for name in scores if name.startswith("beats_")]].sum(),
    ]
    board = pd.concat(parts, axis=1).assign(mcs_p=np.nan, mcs_p_pinball=np.nan)
    if not is_scored and scores["model"].nunique() >= _FEWEST_FOR_A_SET:
        board[["mcs_p", "mcs_p_pinball"]] = _confidence_sets(common_days(table))
    return board.reset_index().sort_values(["target", "step", "rmse_vs_naive"], ignore_index=True)


def _confidence_sets(rows: pd.DataFrame) -> pd.DataFrame:
    """On each day's mean loss over the symbols, which move together, and which all the models forecast."""
    errors = (rows["forecast"] - rows["actual"]) / rows["reference"]
    losses, sets = rows.assign(mcs_p=errors**2, mcs_p_pinball=pinball(rows)), {}
    for (target, step), problem in losses.groupby(["target", "step"]):
        wide = problem.pivot(index=["origin", "symbol"], columns="model", values=["mcs_p", "mcs_p_pinball"])
        daily = wide[wide["mcs_p"].notna().all(axis=1)].groupby("origin").mean()
        found = {loss: confidence_set(daily[loss].to_numpy(), step) for loss in ("mcs_p", "mcs_p_pinball")}
        sets[target, step] = pd.DataFrame(found, daily["mcs_p"].columns)
    return pd.concat(sets, names=_BY)


def seed_spread(scores_by_seed: dict[int, pd.DataFrame]) -> pd.DataFrame:
    """The mean, standard deviation and range over seeds of each model's median RMSE relative to naive."""
    medians = [scores.groupby(_BY)["rmse_vs_naive"].median() for scores in scores_by_seed.values()]
    spread = pd.concat(medians).groupby(_BY).agg(seeds="size", mean="mean", sd="std", least="min", most="max")
    return spread[np.asarray(spread["seeds"] > 1)].reset_index()
