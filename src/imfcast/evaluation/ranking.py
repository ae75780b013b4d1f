"""Whether a pooled model tells tomorrow's better stocks from the worse, beside a ranking that takes no model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from imfcast.arrays import Ints
from imfcast.data.instrument import Instrument, adjusted
from imfcast.data.symbols import kind_of
from imfcast.evaluation.significance import mean_and_error
from imfcast.models.fitted import Fitted, departures
from imfcast.panel.rows import Rows

LOW_VOLATILITY = "lowest volatility first"
MIN_SYMBOLS = 5
_COLUMNS = [
    "ranking",
    "entry",
    "days",
    "rank_ic",
    "rank_ic_error",
    "top_minus_bottom",
    "top_minus_bottom_error",
]


def signals(model: Fitted, rows: Rows, index: Ints, label: str) -> pd.DataFrame:
    """The networks' sum for the next close. It is taken before shrinking, which keeps the order or erases it."""
    moves = departures(model, rows, index)
    values = {
        label: np.sum([moves[part][:, 0] for part in model.recipe.parts], axis=0),
        LOW_VOLATILITY: -rows.range_means[index, -1],
    }
    table = pd.DataFrame(
        {"symbol": rows.symbol, "origin": rows.origins[index].astype("datetime64[ns]"), **values}
    )
    return table.melt(["symbol", "origin"], var_name="ranking", value_name="signal")


def _returns(series: Instrument) -> pd.DataFrame:
    """A day's return from the origin's close, and from the next open to the one after.

    A stock bought at an open cannot be sold that day, so the second is the first return that can be had.
    """
    prices, days = adjusted(series.bars), series.bars.index
    sessions = series.calendar.next_sessions(days.to_numpy("datetime64[D]"), 2)[0].astype("datetime64[ns]")
    sound = prices[~series.bars["bridged"]]
    first, second = (sound.reindex(sessions[:, step]).set_axis(days) for step in (0, 1))
    returns = {"close": first.close / prices.close - 1, "next open": second.open / first.open - 1}
    table = pd.DataFrame({"symbol": series.symbol, "origin": days.astype("datetime64[ns]"), **returns})
    return table.melt(["symbol", "origin"], var_name="entry", value_name="gain").dropna()


def _one_day(day: pd.DataFrame) -> tuple[float, float]:
    ordered, fifth = day.sort_values("signal")["gain"].to_numpy(), len(day) // 5
    correlation = np.corrcoef(day["signal"].rank(), day["gain"].rank())[0, 1]
    return float(correlation), float(ordered[-fifth:].mean() - ordered[:fifth].mean())


def ranking_scores(found: Sequence[pd.DataFrame], pool: Sequence[Instrument]) -> pd.DataFrame:
    """The daily rank IC, and the top fifth's return less the bottom's, before costs, with standard errors.

    Indices cannot be bought, and are left out.
    """
    tradable = [_returns(series) for series in pool if kind_of(series.symbol) != "index"]
    if not found or len(tradable) < MIN_SYMBOLS:
        return pd.DataFrame(columns=_COLUMNS)
    table = pd.concat(found).drop_duplicates(["symbol", "origin", "ranking"]).merge(pd.concat(tradable))
    records = []
    for (ranking, entry), rows in table.groupby(["ranking", "entry"], sort=False):
        days = [
            _one_day(day)
            for _, day in rows.groupby("origin")
            if len(day) >= MIN_SYMBOLS and day["signal"].nunique() > 1 and day["gain"].nunique() > 1
        ]
        correlations, spreads = np.array(days).reshape(-1, 2).T
        records.append((ranking, entry, len(days), *mean_and_error(correlations), *mean_and_error(spreads)))
    return pd.DataFrame(records, columns=_COLUMNS)
