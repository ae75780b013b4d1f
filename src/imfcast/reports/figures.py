"""A chart as a figure for print: plain vector paths and editable text, with axes, at a journal's full width.

The pages' own charts stretch by CSS, which drawing programs and typesetters do not all follow.
"""

import re
import warnings
from functools import cache
from importlib.resources import files
from io import StringIO
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, ScalarFormatter

from imfcast.errors import Notice
from imfcast.reports.axes import labels_of, x_ticks
from imfcast.reports.charts import Band, Bars, Candles, Chart, Dots, Level, Line, Panel
from imfcast.reports.terms import Language, Text, spoken

_WIDTH = 174 / 25.4  # inches
_PIXELS_AN_INCH = 120  # of a panel's height on the page
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "imfcast",  # the same chart gives the same file
    "text.parse_math": False,
    "font.size": 8,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans", "SimHei", "Noto Sans CJK SC"],
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 8,
}
_DASHES = ("-", (0, (5, 1.5)), (0, (4, 1, 1, 1)), (0, (1, 1)))  # so that lines differ in grey too
_RISE, _FALL = Notice("Rose", "上涨"), Notice("Fell", "下跌")


def figure_of(chart: Chart, language: Language) -> str:
    """As SVG. Its title and caption are left to the manuscript, and kept in the file's metadata."""
    heights = [panel.height / _PIXELS_AN_INCH + 0.2 * bool(panel.label) for panel in chart.panels]
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the text is drawn by whatever opens the file
        figure = Figure((_WIDTH, sum(heights) + 0.7), layout="constrained")
        panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        legend: dict[str, Any] = {}
        for axes, panel in zip(panels, chart.panels, strict=True):
            drawn = _draw(axes, panel, chart.divide)
            legend |= {spoken(name, language): artist for name, artist in drawn.items() if name}
            axes.set_title(spoken(panel.label, language), loc="left", pad=2)
        _label_x(panels[-1], chart)
        if legend:
            figure.legend(
                legend.values(), legend, loc="outside upper center", ncols=min(len(legend), 4), frameon=False
            )
        described = {"Title": spoken(chart.title, language), "Description": spoken(chart.caption, language)}
        figure.savefig(text := StringIO(), format="svg", metadata=described | {"Date": None})
    return text.getvalue()


def _draw(axes: Axes, panel: Panel, divide: int | None) -> dict[Text, Any]:
    """Returns what stands for each name in the legend."""
    artists: dict[Text, Any] = {}
    dashes, shades = cycle(_DASHES), cycle((0.15, 0.28, 0.42))
    for mark in panel.marks:
        if isinstance(mark, Level):
            axes.axhline(mark.value, color="0.4", linewidth=0.6, linestyle=":")
        elif isinstance(mark, Candles):
            artists |= _candles(axes, mark)
        else:
            colour = _colours()[mark.style.split()[0]]
            dash = next(dashes) if isinstance(mark, Line) and "ink" not in mark.style else "-"
            shade = next(shades) if isinstance(mark, Band) else 1
            artists[mark.name] = _series(axes, mark, colour, dash, shade)
    if divide is not None:
        axes.axvline(divide + 0.5, color="0.4", linewidth=0.6, linestyle=":")
    axes.update_datalim([(0, value) for value in panel.reach] or np.empty((0, 2)))
    axes.autoscale_view()
    is_share = panel.form.endswith("%")
    axes.yaxis.set_major_formatter(PercentFormatter(1) if is_share else ScalarFormatter(useOffset=False))
    return artists


def _series(axes: Axes, mark: Line | Dots | Bars | Band, colour: str, dash: Any, shade: float) -> Any:
    if isinstance(mark, Band):
        return axes.fill_between(
            range(len(mark.low)), mark.low, mark.high, color=colour, alpha=shade, linewidth=0
        )
    is_thin = "thin" in mark.style
    if isinstance(mark, Bars):
        known = np.flatnonzero(np.isfinite(mark.values))
        return axes.bar(known, mark.values[known], color=colour)
    if isinstance(mark, Dots):
        size = 1.5 if is_thin else 3
        return axes.plot(mark.values, "o", color=colour, markersize=size, markeredgewidth=0)[0]
    width = 0.6 if is_thin else 1.6 if "bold" in mark.style else 1
    return axes.plot(mark.values, color=colour, linewidth=width, linestyle=dash)[0]


def _candles(axes: Axes, mark: Candles) -> dict[Text, Any]:
    """Hollow for a rise and filled for a fall, which reads the same in every market."""
    opens, highs, lows, closes = mark.prices.T
    axes.vlines(range(len(opens)), lows, highs, color="k", linewidth=0.5, zorder=0)
    artists: dict[Text, Any] = {}
    for name, fill, days in ((_RISE, "w", closes >= opens), (_FALL, "k", closes < opens)):
        at = np.flatnonzero(days)
        artists[name] = axes.bar(
            at, (closes - opens)[at], 0.6, opens[at], color=fill, edgecolor="k", linewidth=0.5
        )
    axes.use_sticky_edges = False
    return artists


def _label_x(axes: Axes, chart: Chart) -> None:
    """A page's subtitle says the year, and a figure must say it itself."""
    ticks, labels = x_ticks(chart.x), labels_of(chart.x)
    texts = [label if labels[at].startswith(label) else labels[at] for at, label in ticks]
    axes.set_xticks([at for at, _ in ticks], texts)
    axes.set_xlim(-0.5, len(chart.x) - 0.5)


@cache
def _colours() -> dict[str, str]:
    """Those of the pages."""
    sheet = files("imfcast.reports").joinpath("templates/chart.css").read_text("utf-8")
    return dict(re.findall(r"\.(\w+) \{ color: (#\w+)", sheet))
