"""The forecast table, which serves live runs, backtests, the track record and reports."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

BANDS = (50, 80, 95)
# From lowest to highest. `forecast` stands where the median would.
QUANTILE_COLUMNS = ["lo95", "lo80", "lo50", "forecast", "hi50", "hi80", "hi95"]
COLUMNS = [
    "symbol", "model", "target", "origin", "step", "date", "date_estimated", "reference", "forecast",
    "lo95", "lo80", "lo50", "hi50", "hi80", "hi95", "p_up", "actual",
]  # fmt: skip


def joined(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One table, by symbol, model, target, origin and step. Names keep the order in which they first appear."""
    table = pd.concat([part for part in tables if len(part)], ignore_index=True)
    ranks = [pd.factorize(table[name])[0] for name in ("target", "model", "symbol")]
    return table.take(np.lexsort([table["step"], table["origin"], *ranks])).reset_index(drop=True)
