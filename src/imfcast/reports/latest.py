"""An evening's forecasts in one chart."""

import pandas as pd

from imfcast.arrays import Floats
from imfcast.notice import Notice
from imfcast.operations.history import History
from imfcast.reports import terms
from imfcast.reports.charts import Band, Chart, Dots, Level, Mark, Panel
from imfcast.reports.language import Language
from imfcast.reports.rendering import svg_of


def latest_chart(history: History, language: Language) -> str:
    """As an SVG file: one symbol's days, or the next day of each of several symbols."""
    latest = history.latest.sort_values("issued").drop_duplicates(["symbol", "target", "step"], keep="last")
    target = min(latest["target"])  # the close, where it is forecast
    rows = latest[latest["target"] == target].sort_values(["symbol", "step"])
    several = rows["symbol"].nunique() > 1
    rows = rows[rows["step"] == 1] if several else rows

    def moves(column: str) -> Floats:
        values: Floats = (rows[column] / rows["reference"] - 1).to_numpy()
        return values

    marks: tuple[Mark, ...] = (
        *(Band(terms.interval(band), moves(f"lo{band}"), moves(f"hi{band}")) for band in (95, 80)),
        Level(0),
        Dots(terms.FORECAST, moves("forecast")),
    )
    title = Notice(
        f"The latest forecasts of the {target}, as changes from the last close",
        f"最新{terms.TARGETS[target].zh}预测：相对最新收盘价的涨跌幅",
    )
    chart = Chart(title, pd.Index(rows["symbol" if several else "date"]), [Panel(marks, "+.2%")])
    return svg_of(chart, language, rows["symbol"])
