"""Scores of a forecast table, each beside the naive forecast's."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from imfcast.arrays import Floats
from imfcast.data.limits import ticks_per_unit
from imfcast.distribution.quantiles import LEVELS
from imfcast.distribution.table import BANDS, QUANTILE_COLUMNS
from imfcast.errors import DataError
from imfcast.evaluation.significance import (
    LEVEL,
    MIN_DAYS,
    christoffersen,
    diebold_mariano,
    holm,
    kupiec,
    pesaran_timmermann,
)

KEYS = ["symbol", "model", "target", "step"]
# The baselines that the error of a forecast is tested against, each with the suffix of its columns.
_POINT_RIVALS = {"naive": "", "range": "_range", "regression": "_regression"}
PINBALL_RIVALS = ("naive", "range", "garch")
METRICS = [
    "n", "mae", "mse", "rmse", "r2", "mape", "naive_mae", "naive_mse", "naive_rmse", "naive_r2", "naive_mape",
    "rmse_vs_naive", "rmse_vs_range", "hit_rate", "coverage50", "coverage80", "coverage95", "pinball",
    "dm_stat", "dm_p", "dm_stat_range", "dm_p_range", "rmse_vs_regression", "dm_stat_regression", "dm_p_regression",
    "calls", "pt_stat", "pt_p",
    *(f"pinball_{name}_{rival}" for rival in PINBALL_RIVALS for name in ("vs", "p")),
    *(f"{test}_p{band}" for test in ("kupiec", "christoffersen") for band in BANDS),
    "weight", "raw_rmse_vs_naive", "raw_dm_stat", "raw_dm_p", "raw_hit_rate", "raw_calls", "raw_pt_stat", "raw_pt_p",
]  # fmt: skip
# The last close is a poor guess at a high or a low, so skill there is claimed against `range`.
EXTREMES = ("high", "low")
_PROBLEM = ["symbol", "target", "step"]
_NEEDED = ("forecast", "actual", "reference")
_NUMBERS = ["actual", "reference", *QUANTILE_COLUMNS, "raw_forecast", "weight"]
_UNLESS_GIVEN = {"symbol": "series", "model": "model", "target": "close", "step": 1}

Rows: TypeAlias = pd.DataFrame | Mapping[str, Floats]


def rival_for(target: str, model: str = "") -> str:
    """The baseline that skill is claimed against. That baseline itself is measured against naive."""
    return "range" if target in EXTREMES and model not in ("naive", "range") else "naive"


def tested(row: Any, rival: str) -> Any:
    """Of scores or the leaderboard, or a row of either: the RMSE over the rival's, and the corrected p-value."""
    return getattr(row, f"rmse_vs_{rival}"), getattr(row, f"dm_p{_POINT_RIVALS[rival]}_adjusted")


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


def direction_scores(
    forecast: Floats, actual: Floats, reference: Floats, symbol: str = "", step: int = 1
) -> dict[str, float]:
    """The hit rate, number and test of the calls: forecasts of a tick or more, on days when the price moved."""
    tick = np.minimum(1 / ticks_per_unit(symbol), reference / 100)  # a coin may be worth less than a cent
    is_call = (np.abs(forecast - reference) >= tick * (1 - 1e-6)) & ~np.isclose(actual, reference, 1e-9, 0)
    said, rose = forecast > reference, actual > reference
    apart = is_call & (np.arange(len(actual)) % step == 0)  # the test needs moves that do not overlap
    statistic, p_value = pesaran_timmermann(said[apart], rose[apart])
    hit_rate = float(np.mean((said == rose)[is_call])) if is_call.any() else np.nan
    return {"hit_rate": hit_rate, "calls": int(is_call.sum()), "pt_stat": statistic, "pt_p": p_value}


def pinball(rows: Rows) -> Floats:
    """Each row's pinball loss on the log return, averaged over the six bounds and the centre."""
    errors = np.log(
        np.asarray(rows["actual"], float) / np.array([rows[name] for name in QUANTILE_COLUMNS], float)
    ).T
    return np.asarray(np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean(axis=1))


def covered(rows: Any, band: int) -> Any:
    """Whether the band held the price. One that ends on a limit price holds that price."""
    actual = rows["actual"]
    return (actual >= rows[f"lo{band}"] * (1 - 1e-9)) & (actual <= rows[f"hi{band}"] * (1 + 1e-9))


def _completed(table: pd.DataFrame) -> pd.DataFrame:
    """Anyone's table, with the columns that a backtest's has."""
    if missing := [column for column in _NEEDED if column not in getattr(table, "columns", ())]:
        raise DataError(
            f"The table has no column {missing[0]}. It needs forecast, actual and reference, which is the "
            "last close before the forecast."
        )
    table = table.reset_index(drop=not {*table.index.names} & ({*KEYS, "origin", "date"} - {*table}))
    added: dict[str, Any] = {**_UNLESS_GIVEN, **dict.fromkeys(_NUMBERS, np.nan)}
    table = table.assign(**{name: value for name, value in added.items() if name not in table})
    if "origin" not in table:
        table["origin"] = table["date"] if "date" in table else table.groupby(KEYS).cumcount()
    try:
        return table.astype(dict.fromkeys(_NUMBERS, float) | {"step": int})
    except (TypeError, ValueError) as error:
        raise DataError(f"The table's prices and steps must be numbers: {error}.") from None


def common_days(table: pd.DataFrame) -> pd.DataFrame:
    """The rows whose outcome is known and which all of a symbol's models forecast, in date order."""
    table = _completed(table)
    if table.duplicated([*KEYS, "origin"]).any():
        raise DataError(
            "The table has two rows for one model, origin and step. Give each model its own name."
        )
    known = table.dropna(subset=list(_NEEDED))
    models = known.groupby(_PROBLEM)["model"].transform("nunique")
    present = known.groupby([*_PROBLEM, "origin"])["model"].transform("size")
    return known[present == models].sort_values("origin", kind="stable")


def _problems(table: pd.DataFrame) -> Iterator[tuple[tuple[str, str, int], dict[str, dict[str, Floats]]]]:
    """For each symbol, target and step, each model's columns on the same days."""
    rows = common_days(table)
    numbers, names = rows[_NUMBERS].to_numpy().T, rows["model"].to_numpy()
    for problem, at in sorted(rows.groupby(_PROBLEM).indices.items()):
        own = {model: at[names[at] == model] for model in dict.fromkeys(names[at])}
        models = {model: dict(zip(_NUMBERS, numbers[:, own[model]], strict=True)) for model in own}
        yield problem, {model: rows | {"pinball": pinball(rows)} for model, rows in models.items()}


def _squared_errors(rows: Mapping[str, Floats], column: str = "forecast") -> Floats:
    return (rows[column] - rows["actual"]) ** 2


def _ratio(loss: Floats, rival: Floats) -> float:
    return float(loss.sum() / rival.sum()) if rival.any() else np.nan


def _against(loss: Floats, rival: Floats, step: int) -> tuple[float, float, float]:
    """Of squared errors: the ratio of RMSEs, and the Diebold-Mariano statistic and p-value."""
    return _ratio(loss, rival) ** 0.5, *diebold_mariano(loss, rival, step)


def _centre_scores(
    rows: Mapping[str, Floats], column: str, symbol: str, target: str, step: int
) -> dict[str, float]:
    found = _against(_squared_errors(rows, column), _squared_errors(rows, "reference"), step)
    scores = dict(zip(("rmse_vs_naive", "dm_stat", "dm_p"), found, strict=True))
    if target in EXTREMES:  # a high is nearly always above the last close
        return scores
    return scores | direction_scores(rows[column], rows["actual"], rows["reference"], symbol, step)


def _band_scores(rows: Mapping[str, Floats], step: int) -> dict[str, float]:
    scores = {}
    for band in BANDS:
        held = covered(rows, band)[np.isfinite(rows[f"lo{band}"] + rows[f"hi{band}"])]
        if len(held):
            scores[f"coverage{band}"] = float(held.mean())
        if len(misses := ~held[::step]) >= MIN_DAYS:
            scores[f"kupiec_p{band}"] = kupiec(misses, 1 - band / 100)
            scores[f"christoffersen_p{band}"] = christoffersen(misses)
    return scores


def _scores(
    model: str, models: Mapping[str, Mapping[str, Floats]], symbol: str, target: str, step: int
) -> dict[str, float]:
    rows = models[model]
    scores = {
        "n": len(rows["actual"]),
        **point_scores(rows["forecast"], rows["actual"]),
        **{f"naive_{name}": value for name, value in point_scores(rows["reference"], rows["actual"]).items()},
        **_centre_scores(rows, "forecast", symbol, target, step),
        **_band_scores(rows, step),
        "pinball": float(rows["pinball"].mean()),
        "weight": float(rows["weight"].mean()),
    }
    if np.isfinite(rows["raw_forecast"]).all():
        raw = _centre_scores(rows, "raw_forecast", symbol, target, step)
        scores |= {f"raw_{name}": value for name, value in raw.items()}
    for rival in models.keys() & _POINT_RIVALS.keys() - {"naive"}:
        found = _against(_squared_errors(rows), _squared_errors(models[rival]), step)
        scores |= zip((f"rmse_vs_{rival}", f"dm_stat_{rival}", f"dm_p_{rival}"), found, strict=True)
    for rival in models.keys() & PINBALL_RIVALS:
        scores[f"pinball_vs_{rival}"] = _ratio(rows["pinball"], models[rival]["pinball"])
        scores[f"pinball_p_{rival}"] = diebold_mariano(rows["pinball"], models[rival]["pinball"], step)[1]
    return scores


def score(table: pd.DataFrame) -> pd.DataFrame:
    """Score forecasts beside the naive one, with a test for each score.

    Parameters
    ----------
    table
        What `backtest` returns, or anyone's forecasts. Only `forecast`, `actual` and `reference` (the last close
        before the forecast) are needed. Scores whose columns are missing, such as the bands', are left empty.

    Returns
    -------
    A row for each symbol, model, target and step, on the days that all the symbol's models forecast.
    `beats_naive` holds where the Diebold-Mariano test on squared errors is significant at 5% after Holm's
    correction for all the comparisons in the table. docs/backtests.md defines every column.

    Examples
    --------
    >>> imfcast.score(pd.DataFrame({"forecast": mine, "actual": close, "reference": close.shift()}))
    """
    records = []
    for (symbol, target, step), models in _problems(table):
        for model in models:
            keys = dict(zip(KEYS, (symbol, model, target, step), strict=True))
            records.append(keys | _scores(model, models, symbol, target, step))
    scores = pd.DataFrame(records, columns=[*KEYS, *METRICS]).astype(dict.fromkeys(METRICS[1:], float))

    def corrected(test: str, rival: str = "naive") -> Floats:
        return holm(np.where(scores["model"].isin(["naive", rival]), np.nan, scores[test]))

    verdicts: dict[str, Any] = {}
    for rival, suffix in _POINT_RIVALS.items():
        verdicts[f"dm_p{suffix}_adjusted"] = adjusted = corrected(f"dm_p{suffix}", rival)
        verdicts[f"beats_{rival}"] = (adjusted < LEVEL) & (scores[f"dm_stat{suffix}"] < 0)
    verdicts |= {
        f"pinball_p_{rival}_adjusted": corrected(f"pinball_p_{rival}", rival) for rival in PINBALL_RIVALS
    }
    verdicts |= {f"{test}_adjusted": corrected(test) for test in ("pt_p", "raw_dm_p", "raw_pt_p")}
    return pd.concat([scores, pd.DataFrame(verdicts, scores.index)], axis=1)


def pairwise(table: pd.DataFrame) -> pd.DataFrame:
    """The Diebold-Mariano test between each pair of models.

    Parameters
    ----------
    table
        As for `score`.

    Returns
    -------
    A row for each symbol, target, step, `model` and `rival`. A ratio under 1, or a negative statistic, favours
    `model`. `rmse_ratio`, `dm_stat` and `dm_p` are of squared errors; `raw_rmse_ratio` and `raw_dm_p` the same for
    the networks' forecasts before shrinking; `pinball_ratio` and `pinball_p` are of the bands. Each p-value comes
    again as `_adjusted`, with Holm's correction for the whole table.

    Examples
    --------
    >>> imfcast.pairwise(imfcast.backtest(bars, models=["lstm", "pca-iceemdan-lstm"]))
    """
    records = []
    for (symbol, target, step), models in _problems(table):
        for model, rival in combinations(models, 2):
            one, other = models[model], models[rival]
            shrunk = _against(_squared_errors(one), _squared_errors(other), step)
            raw = _against(_squared_errors(one, "raw_forecast"), _squared_errors(other, "raw_forecast"), step)
            bands = (
                _ratio(one["pinball"], other["pinball"]),
                diebold_mariano(one["pinball"], other["pinball"], step)[1],
            )
            records.append((symbol, model, target, step, rival, *shrunk, raw[0], raw[2], *bands))
    found = ["rmse_ratio", "dm_stat", "dm_p", "raw_rmse_ratio", "raw_dm_p", "pinball_ratio", "pinball_p"]
    pairs = pd.DataFrame(records, columns=[*KEYS, "rival", *found])
    for test in ("dm_p", "raw_dm_p", "pinball_p"):
        pairs[f"{test}_adjusted"] = holm(pairs[test].to_numpy(float))
    return pairs
