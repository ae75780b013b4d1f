"""The pieces of preparation that a network model needs beyond a baseline's."""

from collections.abc import Sequence

import pandas as pd

from imfcast.arrays import Floats
from imfcast.data.instrument import Instrument, adjusted
from imfcast.data.symbols import is_mainland
from imfcast.decomposition.windows import TAIL, Decomposer, trailing_windows
from imfcast.errors import DataError
from imfcast.panel.exogenous import column_of
from imfcast.panel.requirements import first_decomposed
from imfcast.panel.risk import market_mean
from imfcast.settings.recipe import Recipe


def with_extras(indicators: pd.DataFrame, series: Instrument, recipe: Recipe) -> pd.DataFrame:
    """The indicators, then the extras that were joined to the bars."""
    extras = [column_of(extra) for extra in recipe.features.extras]
    if missing := [column for column in extras if column not in series.bars]:
        raise DataError(f"The bars of {series.symbol} lack the column {missing[0]}. Add that extra input.")
    return pd.concat([indicators, series.bars[extras]], axis=1)


def decomposer_of(recipe: Recipe) -> Decomposer | None:
    method = recipe.architecture.method
    return None if method is None else Decomposer(method, recipe.decomposition)


def windows_of(series: Instrument, recipe: Recipe, start: int) -> Floats:
    """The windows to decompose for the rows from bar `start` on; the last one ends on the last bar."""
    length = TAIL if recipe.architecture.method is None else recipe.decomposition.window
    return trailing_windows(adjusted(series.bars).close.to_numpy(), first_decomposed(recipe, start), length)


def last_window(series: Instrument, recipe: Recipe) -> Floats:
    close = adjusted(series.bars).close.to_numpy()
    return trailing_windows(close, len(close) - 1, recipe.decomposition.window).ravel()


def markets_of(pool: Sequence[Instrument], recipe: Recipe) -> list[pd.DataFrame | None]:
    """For each symbol, its market's mean risk inputs. Only mainland symbols are known to close together."""
    mainland = [series for series in pool if recipe.pooled and is_mainland(series.symbol)]
    mean = market_mean(adjusted(series.bars) for series in mainland) if mainland else None
    return [mean if is_mainland(series.symbol) else None for series in pool]
