"""Forecasts as charts: fanning out from the last close, and against what happened."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from imfcast.arrays import Floats
from imfcast.errors import Notice
from imfcast.reports import terms
from imfcast.reports.blocks import price_form
from imfcast.reports.charts import Band, Candles, Chart, Dots, Line, Mark, Panel, colour_of, placed
from imfcast.reports.forecast_tables import Row
from imfcast.reports.terms import Text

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


def returns_chart(
    rows: pd.DataFrame, label: Text = terms.FORECAST, rivals: Sequence[tuple[pd.DataFrame, str]] = ()
) -> Chart:
    """Of one symbol, target and step, by date. `rivals` are other models' rows, each with its colour."""
    name, reference = terms.TARGETS[rows["target"].iloc[0]], rows["reference"].to_numpy(float)

    def moves(column: str, own: pd.DataFrame = rows) -> Floats:
        return np.asarray(own[column].to_numpy(float) / reference - 1)

    actual, size = moves("actual"), " thin" * (len(rows) > 150)
    marks: tuple[Mark, ...] = (
        *(Band(terms.interval(band), moves(f"lo{band}"), moves(f"hi{band}")) for band in (95, 80)),
        *(Line(own["model"].iloc[0], moves("forecast", own), f"{colour} thin") for own, colour in rivals),
        Line(label, moves("forecast")),
        Dots(terms.ACTUAL, actual, f"ink{size}"),
    )
    return Chart(
        Notice(f"The next day's {name.en}, in returns", f"次日{name.zh}：收益率视角"),
        pd.DatetimeIndex(rows["date"]),
        [Panel(marks, "+.2%")],
        Notice(
            "Changes from the close before. With skill, the line would follow the dots.",
            "图中为相对前一日收盘价的涨跌幅。若模型有预测能力，曲线应跟随散点。",
        ),
    )


def prices_chart(rows: pd.DataFrame, label: Text = terms.FORECAST) -> Chart:
    name = terms.TARGETS[rows["target"].iloc[0]]
    low, forecast, high, actual = rows[["lo80", "forecast", "hi80", "actual"]].to_numpy(float).T
    marks: tuple[Mark, ...] = (
        Band(terms.interval(80), low, high),
        Line(label, forecast),
        Line(terms.ACTUAL, actual, "ink thin"),
    )
    return Chart(
        Notice(f"The next day's {name.en}, in prices", f"次日{name.zh}：价格视角"),
        pd.DatetimeIndex(rows["date"]),
        [Panel(marks, price_form(actual[-1]), height=220)],
        Notice(
            "In prices anything looks good: yesterday's close alone would hug the line as well.",
            "从价格上看，任何模型都显得很准：直接照抄前一日收盘价也能同样贴合。",
        ),
    )
