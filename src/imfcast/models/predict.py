"""A fitted model and some origins to the forecast table."""

from collections.abc import Iterable
from statistics import NormalDist

import numpy as np
import pandas as pd

from imfcast.arrays import Floats, Ints
from imfcast.distribution.table import COLUMNS, QUANTILE_COLUMNS
from imfcast.errors import DataError
from imfcast.models.fitted import Fitted, distributions
from imfcast.models.levels import LEVELS, MEDIAN
from imfcast.panel.rows import Rows

_PROBITS = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
# After a day locked at the limit, the days for which each bound allows it to happen again, outermost first.
_LOCKED_DAYS = np.array([np.inf, np.inf, 2.0])
_LOCK_MARGIN = 1.03  # rounding to the tick makes one limit day's move differ from the next


def predict(model: Fitted, rows: Rows, index: Ints, label: str) -> pd.DataFrame:
    """The table of the origins at `index`, under the model name `label`."""
    if len(index) and rows.origins[index.min()] < np.datetime64(model.cutoff):
        raise DataError(
            f"The model was fitted on bars up to {model.cutoff}, so it has seen what followed "
            f"{rows.origins[index.min()]}. Give it later bars."
        )
    curves, centres = {}, {}
    for target, (centre, quantiles) in distributions(model, rows, index).items():
        if model.baseline.kind == "range":
            quantiles = _allow_for_locks(quantiles, rows.locked[index])
        centres[target], curves[target] = centre, np.sort(quantiles, axis=-1)
    centres, curves = _consistent(centres), _consistent(curves)
    tables = [_table(rows, index, label, t, centres[t], curves[t]) for t in model.recipe.target]
    return pd.concat(tables, ignore_index=True)


def predict_all(model: Fitted, origins: Iterable[tuple[Rows, Ints]], label: str) -> pd.DataFrame:
    """Several symbols' origins in one table, which is empty for a fold in which none of them traded."""
    tables = [predict(model, rows, index, label) for rows, index in origins]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _allow_for_locks(quantiles: Floats, locked: Floats) -> Floats:
    """A locked day has no range, yet is mostly followed by another: the bands reach out to where that ends."""
    steps = np.arange(1, quantiles.shape[1] + 1)[:, None]
    again = locked[:, None, None] * _LOCK_MARGIN * np.minimum(steps, _LOCKED_DAYS)
    lower, upper = quantiles[..., :MEDIAN], quantiles[..., :MEDIAN:-1]
    lower = np.where(again < 0, np.minimum(lower, again), lower)
    upper = np.where(again > 0, np.maximum(upper, again), upper)
    return np.concatenate([lower, quantiles[..., MEDIAN, None], upper[..., ::-1]], axis=-1)


def _consistent(values: dict[str, Floats]) -> dict[str, Floats]:
    """Keep low <= open, close <= high. The close never gives way, so it is the same whatever else is asked."""
    values = dict(values)
    for target, bound in (("high", np.maximum), ("low", np.minimum)):
        if target in values:
            values[target] = bound(values[target], values["close"])
    if "open" in values:
        values["open"] = np.clip(values["open"], values.get("low", -np.inf), values.get("high", np.inf))
    return values


def chance_above_zero(quantiles: Floats) -> Floats:
    """From sorted quantiles, by interpolating between them as if each stretch were normal."""
    upper = np.clip((quantiles <= 0).sum(axis=-1), 1, len(LEVELS) - 1)
    low, high = (np.take_along_axis(quantiles, at[..., None], -1)[..., 0] for at in (upper - 1, upper))
    probit = _PROBITS[upper - 1] - low / np.maximum(high - low, 1e-12) * np.diff(_PROBITS)[upper - 1]
    return np.asarray(np.vectorize(NormalDist().cdf, otypes=[float])(-probit.clip(-3, 3)))


def _table(
    rows: Rows, index: Ints, label: str, target: str, centre: Floats, quantiles: Floats
) -> pd.DataFrame:
    horizon = centre.shape[1]
    # A band is widened, never narrowed, to hold the centre.
    middle = centre[..., None]
    moves = np.concatenate(
        [
            np.minimum(quantiles[..., :MEDIAN], middle),
            middle,
            np.maximum(quantiles[..., MEDIAN + 1 :], middle),
        ],
        -1,
    )
    limits = rows.limits[index]
    prices = np.fmin(
        np.fmax(rows.reference[index, None, None] * np.exp(moves), limits[..., :1]), limits[..., 1:]
    )
    columns = {
        "symbol": rows.symbol,
        "model": label,
        "target": target,
        "origin": np.repeat(rows.origins[index], horizon).astype("datetime64[ns]"),
        "step": np.tile(np.arange(1, horizon + 1), len(index)),
        "date": rows.dates[index].ravel().astype("datetime64[ns]"),
        "date_estimated": rows.estimated[index].ravel(),
        "reference": np.repeat(rows.reference[index], horizon),
        **dict(zip(QUANTILE_COLUMNS, prices.reshape(-1, len(LEVELS)).T, strict=True)),
        "p_up": chance_above_zero(quantiles).ravel(),
        "actual": rows.outcomes.prices[target][index].ravel(),
    }
    return pd.DataFrame({name: columns[name] for name in COLUMNS})
