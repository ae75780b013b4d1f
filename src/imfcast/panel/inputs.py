"""From instruments to a panel, and from its bars to the inputs of the models that forecast prices."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from imfcast.arrays import Floats
from imfcast.data.instrument import PRICES, Instrument
from imfcast.decomposition.windows import trailing_windows
from imfcast.errors import DataError
from imfcast.panel.exogenous import column_of
from imfcast.panel.panel import Panel, panel_of
from imfcast.panel.risk import Risk, coming_breaks
from imfcast.settings.recipe import Recipe


def aligned(pool: Sequence[Instrument], starts: Sequence[int], recipe: Recipe) -> Panel:
    """The panel, with the inputs that come from the calendars: `sessions` and `estimated`, both (row, step)."""
    extras = [column_of(extra) for extra in recipe.extras]
    for series in pool:
        if missing := [column for column in extras if column not in series.bars]:
            raise DataError(
                f"The bars of {series.symbol} lack the column {missing[0]}. Add that extra input."
            )
    panel = panel_of({series.symbol: series.bars for series in pool}, starts, extras)
    sessions = np.empty((len(panel), recipe.horizon), "datetime64[D]")
    estimated = np.empty(sessions.shape, bool)
    for column, series in enumerate(pool):
        rows = np.flatnonzero(panel.column == column)
        sessions[rows], estimated[rows] = series.calendar.next_sessions(panel.origins[rows], recipe.horizon)
    return panel.with_inputs({"sessions": sessions, "estimated": estimated})


def with_network_inputs(panel: Panel, recipe: Recipe) -> Panel:
    """`features` holds the indicators and then the extras, with NaN where one is missing."""
    risk = Risk(panel)
    features = _indicators(risk, recipe.features.indicators)
    for extra in map(column_of, recipe.extras):
        features[extra] = panel.quoted(extra, np.arange(len(panel)))
    inputs = risk.baseline_inputs() | {
        "risk": risk.interval_inputs(recipe.pooled),
        "breaks": coming_breaks(panel.origins, panel.inputs["sessions"]),
        "features": features.to_numpy(float),
    }
    if recipe.architecture.method is None:
        inputs["components"] = _undecomposed(risk, recipe.lead + 1)
    return panel.with_inputs(inputs, {"features": tuple(features.columns)})


def _indicators(risk: Risk, indicators: Sequence[str]) -> pd.DataFrame:
    """By row. `ta` takes one symbol at a time."""
    from imfcast.panel.indicators import scale_free_indicators

    panel, tables = risk.panel, []
    bars = dict(zip(PRICES, (risk.open, risk.high, risk.low, risk.close), strict=True))
    bars["volume"] = panel.adjusted("volume")
    for column, count in enumerate(panel.traded.sum(axis=0)):
        prices = pd.DataFrame({name: values[:count, column] for name, values in bars.items()})
        table = scale_free_indicators(prices.dropna(axis=1), indicators, risk.volatility[:count, column])
        rows = np.flatnonzero(panel.column == column)
        tables.append(table.iloc[panel.bar_number[rows]].set_axis(rows))
    widest = max((table.columns for table in tables), key=len)  # some symbols may lack volume
    return pd.concat(tables).sort_index()[widest]


def _undecomposed(risk: Risk, days: int) -> Floats:
    """(row, 1, day): the log price as its own only component."""
    panel = risk.panel
    tails = np.empty((len(panel), 1, days))
    for column in range(len(panel.symbols)):
        rows = np.flatnonzero(panel.column == column)
        tails[rows, 0] = trailing_windows(risk.close[:, column], panel.bar_number[rows], days)
    return tails
