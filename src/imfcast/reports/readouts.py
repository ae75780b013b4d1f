"""A chart's legend, and the values that the pointer reads from it."""

import math
from collections.abc import Iterator

from imfcast.arrays import Floats
from imfcast.errors import Notice
from imfcast.reports.axes import labels_of
from imfcast.reports.charts import Band, Candles, Chart, Level, Mark
from imfcast.reports.terms import Language, Text, phrase, spoken, target_title


def legend_of(chart: Chart) -> list[tuple[Text, str]]:
    """Each name once, with the classes of its swatch."""
    entries: dict[Text, str] = {}
    for mark in (mark for panel in chart.panels for mark in panel.marks):
        if isinstance(mark, Candles):
            entries |= {Notice("Rose", "上涨"): "bars up", Notice("Fell", "下跌"): "bars down"}
        elif not isinstance(mark, Level) and mark.name:
            entries.setdefault(mark.name, f"{type(mark).__name__.lower()} {mark.style}")
    return list(entries.items())


def readouts_of(chart: Chart, language: Language) -> list[list[str]]:
    """The x labels, then a row for each series: its name, its classes, and its values between bars."""
    rows = [labels_of(chart.x)]
    for panel in chart.panels:
        for name, style, values in (row for mark in panel.marks for row in _rows(mark, panel.form)):
            rows.append([spoken(phrase(panel.label, name), language), style, "|".join(values).rstrip("|")])
    return rows


def _written(values: Floats, form: str) -> list[str]:
    return [format(value, form) if math.isfinite(value) else "" for value in values.tolist()]


def _rows(mark: Mark, form: str) -> Iterator[tuple[Text, str, list[str]]]:
    if isinstance(mark, Candles):
        for target, values in zip(("open", "high", "low", "close"), mark.prices.T, strict=True):
            yield target_title(target), "grey", _written(values, form)
    elif isinstance(mark, Band):
        bounds = zip(_written(mark.low, form), _written(mark.high, form), strict=True)
        yield mark.name, mark.style, [f"{low} ~ {high}" if low != high else "" for low, high in bounds]
    elif not isinstance(mark, Level):
        yield mark.name, mark.style, _written(mark.values, form)
