"""Forecasts against what happened, from rows of one symbol, target and step in date order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from imfcast.arrays import Floats
from imfcast.notice import Notice
from imfcast.reports import terms
from imfcast.reports.cells import price_form
from imfcast.reports.charts import Band, Chart, Dots, Line, Mark, Panel
from imfcast.reports.language import Text


def returns_chart(
    rows: pd.DataFrame, label: Text = terms.FORECAST, rivals: Sequence[tuple[pd.DataFrame, str]] = ()
) -> Chart:
    """`rivals` are other models' rows for the same days, each with its colour."""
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
