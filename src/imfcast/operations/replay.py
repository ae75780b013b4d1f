"""Recomputing published rows from what the track record kept, with no registry, cache or source."""

from datetime import date

import numpy as np
import pandas as pd

from imfcast.distribution.table import QUANTILE_COLUMNS
from imfcast.errors import DataError
from imfcast.operations.provenance import inputs_of
from imfcast.operations.record import KEY, Record
from imfcast.tracking.pyfunc import forecast_from

TOLERANCE = 1e-6  # the networks' last digits depend on the machine and on the shape of a batch
_NUMBERS = [*QUANTILE_COLUMNS, "p_up"]


def replay(record: Record, symbol: str, origin: date) -> pd.DataFrame:
    """The symbol's rows from this origin, each with `difference` and `matches`.

    The difference is the largest between a published number and the recomputed one: relative for a price.
    """
    rows = record.rows(symbol)
    chosen = rows[rows["origin"] == pd.Timestamp(origin)]
    if chosen.empty:
        nearest = rows["origin"].iloc[(rows["origin"] - pd.Timestamp(origin)).abs().argmin()]
        raise DataError(
            f"{symbol} has no forecast from the close of {origin}. The nearest is from {nearest:%Y-%m-%d}."
        )
    if not chosen["inputs"].any():
        raise DataError(
            f"The forecast of {symbol} from {origin} was published by imfcast 0.1, which kept no bars with the "
            "record. Only later ones can be replayed."
        )
    parts = []
    for number, published in chosen[chosen["inputs"] > 0].groupby("inputs"):
        stored, pool = inputs_of(record, int(str(number)), origin)
        again = published[KEY].merge(forecast_from(stored, pool, origin), "left", KEY)
        scale = np.where(np.isin(_NUMBERS, QUANTILE_COLUMNS), published[_NUMBERS], 1.0)
        difference = np.abs((again[_NUMBERS].to_numpy() - published[_NUMBERS].to_numpy()) / scale).max(axis=1)
        parts.append(published.assign(difference=difference, matches=difference <= TOLERANCE))
    return pd.concat(parts, ignore_index=True)
