"""The forecast table, which serves live runs, backtests, the track record and reports."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from imfcast.arrays import Floats
from imfcast.data.limits import limit_prices
from imfcast.distribution.quantiles import LEVELS, MEDIAN, Distribution, chance_above_zero
from imfcast.panel.outcomes import Outcomes

BANDS = (50, 80, 95)
# From lowest to highest. `forecast` stands where the median would.
QUANTILE_COLUMNS = ["lo95", "lo80", "lo50", "forecast", "hi50", "hi80", "hi95"]
COLUMNS = [
    "symbol", "model", "target", "origin", "step", "date", "date_estimated", "reference", "forecast",
    "lo95", "lo80", "lo50", "hi50", "hi80", "hi95", "p_up", "actual",
]  # fmt: skip
BACKTEST_COLUMNS = [*COLUMNS, "raw_forecast", "weight"]


def forecast_table(found: Distribution, outcomes: Outcomes, target: str, label: str) -> pd.DataFrame:
    panel, rows, centre = found.panel, found.rows, found.centres[target][..., None]
    horizon, quantiles, reference = centre.shape[1], found.quantiles[target], panel.quoted("close", rows)
    # A band is widened, never narrowed, to hold the centre.
    lower = np.minimum(quantiles[..., :MEDIAN], centre)
    upper = np.maximum(quantiles[..., MEDIAN + 1 :], centre)
    prices = reference[:, None, None] * np.exp(np.concatenate([lower, centre, upper], axis=-1))
    limits = price_limits(found)
    prices = np.fmin(np.fmax(prices, limits[..., :1]), limits[..., 1:])
    columns = {
        **panel.keys(np.repeat(rows, horizon)),
        "model": label,
        "target": target,
        "step": np.tile(np.arange(1, horizon + 1), len(rows)),
        "date": panel.inputs["sessions"][rows].ravel().astype("datetime64[ns]"),
        "date_estimated": panel.inputs["estimated"][rows].ravel(),
        "reference": np.repeat(reference, horizon),
        **dict(zip(QUANTILE_COLUMNS, prices.reshape(-1, len(LEVELS)).T, strict=True)),
        "p_up": chance_above_zero(quantiles).ravel(),
        "actual": outcomes.prices(target).ravel(),
        "raw_forecast": (reference[:, None] * np.exp(found.raw[target])).ravel() if found.raw else np.nan,
        "weight": np.tile(found.weights[target], len(rows)) if found.raw else np.nan,
    }
    return pd.DataFrame({name: columns[name] for name in BACKTEST_COLUMNS})


def price_limits(found: Distribution) -> Floats:
    """(row, step, 2): the lowest and the highest price allowed, or NaN."""
    panel, rows = found.panel, found.rows
    reference, sessions = panel.quoted("close", rows), panel.inputs["sessions"][rows]
    limits = np.empty((*sessions.shape, 2))
    for column in np.unique(panel.column[rows]):
        own = panel.column[rows] == column
        limits[own] = limit_prices(panel.symbols[column], reference[own], sessions[own])
    return limits


def joined(tables: Iterable[pd.DataFrame], columns: list[str] = COLUMNS) -> pd.DataFrame:
    """One table, by symbol, model, target, origin and step. Names keep the order in which they first appear."""
    table = pd.concat([part[columns] for part in tables if len(part)], ignore_index=True)
    ranks = [pd.factorize(table[name])[0] for name in ("target", "model", "symbol")]
    return table.take(np.lexsort([table["step"], table["origin"], *ranks])).reset_index(drop=True)
