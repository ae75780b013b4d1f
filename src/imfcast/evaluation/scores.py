"""Scores of a forecast table, each beside the naive forecast's."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from imfcast.arrays import Floats
from imfcast.distribution.quantiles import LEVELS
from imfcast.distribution.table import BANDS, QUANTILE_COLUMNS
from imfcast.errors import DataError
from imfcast.evaluation.significance import LEVEL, diebold_mariano, holm

KEYS = ["symbol", "model", "target", "step"]
METRICS = [
    "n", "mae", "mse", "rmse", "r2", "mape", "naive_mae", "naive_mse", "naive_rmse", "naive_r2", "naive_mape",
    "rmse_vs_naive", "rmse_vs_range", "hit_rate", "coverage50", "coverage80", "coverage95", "pinball",
    "dm_stat", "dm_p", "dm_stat_range", "dm_p_range",
]  # fmt: skip
# The last close is a poor guess at a high or a low, so skill there is claimed against `range`.
EXTREMES = ("high", "low")
_PROBLEM = ["symbol", "target", "step"]
_NEEDED = [*KEYS, "origin", "reference", "actual", *QUANTILE_COLUMNS]


def point_scores(forecast: Floats, actual: Floats) -> dict[str, float]:
    """MAE, MSE and RMSE in price units, R squared, and MAPE in percent."""
    errors = forecast - actual
    mse, variance = float(np.mean(errors**2)), float(np.var(actual))
    return {
        "mae": float(np.mean(np.abs(errors))),
        "mse": mse,
        "rmse": mse**0.5,
        "r2": 1 - mse / variance if variance else np.nan,
        "mape": float(100 * np.mean(np.abs(errors / actual))),
    }


def hit_rate(forecast: Floats, actual: Floats, reference: Floats) -> float:
    """The share of right directions, among the days on which a move was both forecast and seen."""
    agreement = np.sign(forecast - reference) * np.sign(actual - reference)
    return float(np.mean(agreement[agreement != 0] > 0)) if agreement.any() else np.nan


def pinball(rows: pd.DataFrame) -> Floats:
    """Each row's pinball loss on the log return, averaged over the six bounds and the centre."""
    errors = np.log(rows[["actual"]].to_numpy(float) / rows[QUANTILE_COLUMNS].to_numpy(float))
    return np.asarray(np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean(axis=1))


def covered(rows: pd.DataFrame, band: int) -> pd.Series:
    """Whether the band held the price. One that ends on a limit price holds that price."""
    return rows["actual"].between(rows[f"lo{band}"] * (1 - 1e-9), rows[f"hi{band}"] * (1 + 1e-9))


def common_days(table: pd.DataFrame) -> pd.DataFrame:
    """The rows whose outcome is known and which all of a symbol's models forecast, in date order."""
    if missing := [column for column in _NEEDED if column not in getattr(table, "columns", ())]:
        raise DataError(f"The table has no column {missing[0]}. Score what imfcast.backtest() returned.")
    if table.duplicated([*KEYS, "origin"]).any():
        raise DataError(
            "The table has two rows for one model, origin and step. Give each model its own name."
        )
    known = table.dropna(subset=["actual"])
    models = known.groupby(_PROBLEM)["model"].transform("nunique")
    present = known.groupby([*_PROBLEM, "origin"])["model"].transform("size")
    return known[present == models].sort_values("origin", kind="stable")


def _squared_errors(rows: pd.DataFrame, column: str = "forecast") -> Floats:
    return np.asarray((rows[column].to_numpy(float) - rows["actual"].to_numpy(float)) ** 2)


def _ratio(loss: Floats, rival: Floats) -> float:
    return float(np.sqrt(loss.sum() / rival.sum())) if rival.any() else np.nan


def _scores(rows: pd.DataFrame, against: pd.DataFrame | None, target: str, step: int) -> dict[str, Any]:
    forecast, actual, reference = (rows[name].to_numpy(float) for name in ("forecast", "actual", "reference"))
    loss, naive = _squared_errors(rows), _squared_errors(rows, "reference")
    scores: dict[str, Any] = {
        "n": len(rows),
        **point_scores(forecast, actual),
        **{f"naive_{name}": value for name, value in point_scores(reference, actual).items()},
        "rmse_vs_naive": _ratio(loss, naive),
        "hit_rate": np.nan if target in EXTREMES else hit_rate(forecast, actual, reference),
        **{f"coverage{band}": covered(rows, band).mean() for band in BANDS},
        "pinball": pinball(rows).mean(),
    }
    scores["dm_stat"], scores["dm_p"] = diebold_mariano(loss, naive, step)
    if against is not None:
        rival = _squared_errors(against)
        scores["rmse_vs_range"] = _ratio(loss, rival)
        scores["dm_stat_range"], scores["dm_p_range"] = diebold_mariano(loss, rival, step)
    return scores


def score(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each symbol, model, target and step, on the days that all the symbol's models forecast.

    `beats_naive` and `beats_range` hold where the Diebold-Mariano test on squared errors is significant at 5%
    after Holm's correction for all the comparisons in the table. docs/backtests.md defines every column.
    """
    records = []
    for (symbol, target, step), problem in common_days(table).groupby(_PROBLEM, sort=True):
        models = dict(iter(problem.groupby("model", sort=False)))
        for model, rows in models.items():
            found = _scores(rows, models.get("range"), target, step)
            records.append({"symbol": symbol, "model": model, "target": target, "step": step, **found})
    return corrected(pd.DataFrame(records, columns=[*KEYS, *METRICS]))


def corrected(scores: pd.DataFrame) -> pd.DataFrame:
    """The scores with their verdicts, corrected for the number of comparisons among these very rows."""
    scores = scores.astype(dict.fromkeys(METRICS[1:], float))
    for rival, suffix in (("naive", ""), ("range", "_range")):
        contested = ~scores["model"].isin(["naive", rival])
        adjusted = holm(scores[f"dm_p{suffix}"].where(contested).to_numpy(float))
        scores[f"dm_p{suffix}_adjusted"] = adjusted
        scores[f"beats_{rival}"] = (adjusted < LEVEL) & (scores[f"dm_stat{suffix}"] < 0)
    return scores


def pairwise(table: pd.DataFrame) -> pd.DataFrame:
    """The Diebold-Mariano test between each pair of models; a negative statistic favours `model`."""
    records = []
    for (symbol, target, step), problem in common_days(table).groupby(_PROBLEM, sort=True):
        losses = {model: _squared_errors(rows) for model, rows in problem.groupby("model", sort=False)}
        for model, rival in combinations(losses, 2):
            test = diebold_mariano(losses[model], losses[rival], step)
            records.append((symbol, model, target, step, rival, _ratio(losses[model], losses[rival]), *test))
    pairs = pd.DataFrame(records, columns=[*KEYS, "rival", "rmse_ratio", "dm_stat", "dm_p"])
    return pairs.assign(dm_p_adjusted=holm(pairs["dm_p"].to_numpy(float)))
