"""From a forecast table to each of its evenings' paths, and the chances of touching a price on them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from imfcast.data.instrument import Instrument
from imfcast.distribution.paths import Paths, PathSampler
from imfcast.errors import SettingsError

TOUCH_CHANCES = (0.5, 0.2, 0.05)


@dataclass(frozen=True)
class Evening:
    """A symbol that did not trade that day has the paths of its last forecast, as if it traded again tomorrow."""

    origin: pd.Timestamp
    paths: dict[str, Paths]
    origins: dict[str, pd.Timestamp]  # by symbol, its last bar


def evenings(
    pool: Sequence[Instrument], table: pd.DataFrame, seed: int, last_only: bool = False
) -> Iterator[Evening]:
    """`table` has one model's forecasts of each symbol, with the close among the targets."""
    if "close" not in set(table["target"]):
        raise SettingsError(
            "Touches and the risk of holdings need a forecast of the close. Add it to target."
        )
    table = table[table["symbol"].isin([series.symbol for series in pool])]
    days = sorted(table["origin"].unique())
    sampler = PathSampler(pool, int(table["step"].max()), days[0].date(), seed)
    latest: dict[str, pd.DataFrame] = {}
    for origin, rows in table.sort_values("step", kind="stable").groupby("origin"):
        latest |= dict(iter(rows.groupby("symbol")))
        if origin == days[-1] or not last_only:
            forecasts = {series.symbol: latest[series.symbol] for series in pool if series.symbol in latest}
            origins = {symbol: own["origin"].iloc[0] for symbol, own in forecasts.items()}
            yield Evening(origin, sampler.sample(origin.date(), forecasts), origins)


def own_evening(series: Instrument, table: pd.DataFrame, seed: int) -> Evening:
    """One symbol's paths, which then do not depend on what else is forecast."""
    return next(evenings([series], table, seed, last_only=True))


def touches(evening: Evening, prices: Mapping[str, Sequence[float]]) -> pd.DataFrame:
    """symbol, origin, step, price, chance."""
    records = [
        (symbol, evening.origins[symbol], step, float(price), chance)
        for symbol, paths in evening.paths.items()
        for price in prices.get(symbol, ())
        for step, chance in enumerate(paths.chance_of_touching(price), 1)
    ]
    return pd.DataFrame(records, columns=["symbol", "origin", "step", "price", "chance"])


def touch_levels(paths: Paths) -> pd.DataFrame:
    """step, chance, below, above: the prices that have each of TOUCH_CHANCES of being touched by that step."""
    steps, tables = np.arange(1, paths.prices.shape[1] + 1), []
    for chance in TOUCH_CHANCES:
        below, above = paths.levels(chance)
        tables.append(pd.DataFrame({"step": steps, "chance": chance, "below": below, "above": above}))
    return pd.concat(tables, ignore_index=True)
