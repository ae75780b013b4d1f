"""Which part of a model matters: the model beside itself without that part, and each component beside no change."""

import numpy as np
import pandas as pd

from imfcast.errors import DataError
from imfcast.evaluation.scores import common_days, pinball
from imfcast.evaluation.significance import LEVEL, diebold_mariano, holm
from imfcast.settings.run import WITHOUT

LOSSES = ("raw_rmse", "rmse", "pinball")


def _losses(rows: pd.DataFrame) -> pd.DataFrame:
    """By origin, the mean over the symbols, which move together. Errors are in log returns."""
    errors = np.log(rows[["raw_forecast", "forecast"]].div(rows["actual"], axis=0)) ** 2
    losses = errors.set_axis(LOSSES[:2], axis=1).assign(pinball=pinball(rows))
    return losses.groupby(rows["origin"]).mean()


def ablation(table: pd.DataFrame) -> pd.DataFrame:
    """What each part adds to the model.

    Parameters
    ----------
    table
        What ``backtest(..., ablate=True)`` returns. Its first model is the whole one.

    Returns
    -------
    A row for each part, target and step. `raw_rmse`, `rmse` and `pinball` are the whole model's loss over its loss
    without the part, so under 1 means that the part helps. `raw_rmse` is of the networks' sum before shrinking. Each
    has the Diebold-Mariano test's p-value beside it, with Holm's correction for the whole table; `verdict` says
    whether the part helps or hurts at 5%.

    Examples
    --------
    >>> imfcast.ablation(imfcast.backtest(bars, ablate=True))
    """
    rows, records = common_days(table), []
    if "raw_forecast" not in table or not table["model"].str.startswith(WITHOUT).any():
        raise DataError(
            "The table has no model with a part taken out. Use imfcast.backtest(..., ablate=True)."
        )
    models = table["model"].unique()
    for (target, step), problem in rows.groupby(["target", "step"]):
        whole = _losses(problem[problem["model"] == models[0]])
        for model in (model for model in models if model.startswith(WITHOUT)):
            without = _losses(problem[problem["model"] == model])
            record = {"part": model.removeprefix(WITHOUT), "target": target, "step": step, "days": len(whole)}
            for loss in LOSSES:
                ratio = whole[loss].sum() / without[loss].sum()
                record[loss] = ratio if loss == "pinball" else np.sqrt(ratio)
                _, record[f"{loss}_p"] = diebold_mariano(whole[loss].values, without[loss].values, step)
            records.append(record)
    found, tests = pd.DataFrame(records), [f"{loss}_p" for loss in LOSSES]
    found[tests] = holm(found[tests].to_numpy().ravel()).reshape(-1, len(tests))
    real, ratios = found[tests].to_numpy() < LEVEL, found[list(LOSSES)].to_numpy()
    helps, hurts = (real & (ratios < 1)).any(axis=1), (real & (ratios > 1)).any(axis=1)
    return found.assign(
        verdict=np.select([helps & hurts, helps, hurts], ["mixed", "helps", "hurts"], "no real difference")
    )


def component_scores(forecasts: pd.DataFrame) -> pd.DataFrame:
    """By model, component and step, the RMSE of its change in log price, and of forecasting no change."""
    known = forecasts.dropna(subset="actual")
    squares = pd.DataFrame(
        {"rmse": (known["forecast"] - known["actual"]) ** 2, "no_change_rmse": known["actual"] ** 2}
    )
    groups = squares.groupby([known["model"], known["component"], known["step"]], sort=False)
    scores = np.sqrt(groups.mean()).assign(n=groups.size())
    return scores.assign(rmse_vs_no_change=scores["rmse"] / scores["no_change_rmse"]).reset_index()
