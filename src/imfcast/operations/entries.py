"""A row of the track record: as it is issued, and once its day's bar has arrived."""

from datetime import datetime

import numpy as np
import pandas as pd

from imfcast.data.instrument import PRICES, Instrument


def issued(table: pd.DataFrame, series: Instrument, now: datetime, version: str) -> pd.DataFrame:
    """The forecast from the series' last bar, as rows of the record."""
    return table.assign(
        issued=pd.Timestamp(now).tz_convert("UTC"),
        version=version,
        live=[now < series.calendar.opens_at(day.date()) for day in table["date"]],
        previous=series.bars["close"].iloc[-2],
    )


def settled(rows: pd.DataFrame, series: Instrument) -> pd.DataFrame:
    """Those of the symbol's rows whose outcome the bars now tell, with it, as quoted on the origin day."""
    bars = series.bars
    origin, day = bars.index.get_indexer(rows["origin"]), bars.index.get_indexer(rows["date"])
    bridged = bars["bridged"].to_numpy().cumsum()
    known = (origin > 0) & (day > 0) & (bridged[origin] == bridged[day])
    rows, origin, day = rows[known], origin[known], day[known]
    close, factor = bars["close"].to_numpy(), bars["factor"].to_numpy()
    quoted = bars[PRICES].to_numpy()[day, [PRICES.index(target) for target in rows["target"]]]
    # After a dividend, a forward-adjusted export restates all the earlier prices, and a correction only one.
    restated = close[origin - 1] != rows["previous"].to_numpy()
    scale = np.where(restated, rows["reference"].to_numpy() / close[origin], 1.0)
    return rows.assign(actual=quoted * (factor[day] / factor[origin]) * scale)
