"""The recent prices, and the forecast's intervals fanning out from the last close."""

import numpy as np
import pandas as pd

from imfcast.arrays import Floats
from imfcast.notice import Notice
from imfcast.reports import terms
from imfcast.reports.cells import price_form
from imfcast.reports.charts import Band, Candles, Chart, Line, Mark, Panel, colour_of, placed
from imfcast.reports.forecast_tables import Row

RECENT_DAYS = 40


def fan_chart(days: pd.Index, prices: Floats, targets: dict[str, list[Row]]) -> Chart:
    """`prices` are closes, or (day, 4) for candles. The intervals are the first target's."""
    leading = next(iter(targets.values()))
    known, steps, reference = len(days), len(leading), leading[0].reference

    def path(rows: list[Row], column: str) -> Floats:
        values = [reference, *(getattr(row, column) for row in rows)]
        return placed(np.array(values), known - 1, known + steps)

    past = placed(prices, 0, known + steps)
    marks: list[Mark] = [Candles(past) if past.ndim > 1 else Line(terms.target_title("close"), past, "ink")]
    for band in (95, 80, 50):
        marks.append(Band(terms.interval(band), path(leading, f"lo{band}"), path(leading, f"hi{band}")))
    for number, (target, rows) in enumerate(targets.items()):
        style = f"{colour_of(number)} {'dashed' if number else 'bold'}"
        marks.append(Line(terms.forecast_of(target), path(rows[:steps], "forecast"), style))
    origin = f"{days[-1]:%Y-%m-%d}"
    title = f"The {steps} trading days after {origin}" if steps > 1 else f"The trading day after {origin}"
    return Chart(
        Notice(title, f"{origin} 之后的 {steps} 个交易日"),
        pd.DatetimeIndex([*days, *(row.date for row in leading)]),
        [Panel(marks, price_form(reference), height=290)],
        divide=known - 1,
    )
