"""A chart as SVG.

The marks stretch with the page, while the labels are placed by percentages and keep their size. So one drawing
reads well on a phone and on a desk, and needs no script.
"""

from collections.abc import Iterator

import numpy as np
from markupsafe import Markup

from imfcast.arrays import Floats, Ints
from imfcast.reports.axes import UNITS, Scale, scale_of, x_ticks
from imfcast.reports.charts import Band, Bars, Candles, Chart, Dots, Level, Line, Mark, Panel
from imfcast.reports.terms import Language, phrase, spoken

_LABEL_HEIGHT, _GAP, _AXIS_HEIGHT = 22, 8, 16  # pixels
_LONGEST_TICK = 12  # characters


def height_of(chart: Chart) -> int:
    return (
        sum(panel.height + _GAP + _LABEL_HEIGHT * bool(panel.label) for panel in chart.panels) + _AXIS_HEIGHT
    )


def drawing(chart: Chart, language: Language) -> Markup:
    """The inside of an <svg> that is `height_of(chart)` high, and has room to its left for the labels."""
    parts, top, count = [], 0, len(chart.x)
    for panel in chart.panels:
        if panel.label:
            top += _LABEL_HEIGHT
            label = spoken(phrase(panel.label, panel.note, between=" · "), language)
            parts.append(Markup('<text class="label" y="{}">{}</text>').format(top - 6, label))
        parts += map(Markup, _panel(panel, top, count, chart.divide))
        top += panel.height + _GAP
    for number, (at, label) in enumerate(x_ticks(chart.x)):
        tick = Markup('<text class="x{}" x="{:.1%}" y="{}">{}</text>')
        parts.append(
            tick.format(" minor" * (number % 2), (at + 0.5) / count, top + 10, label[:_LONGEST_TICK])
        )
    return Markup("").join(parts)


def sparkline(values: Floats) -> Markup:
    path = _line(values, scale_of(values))
    return Markup(
        f'<svg class="spark" viewBox="0 0 {len(values)} {UNITS}" preserveAspectRatio="none"><path d="{path}"/></svg>'
    )


def _panel(panel: Panel, top: int, count: int, divide: int | None) -> Iterator[str]:
    """Numbers and our own class names only, so nothing here needs escaping."""
    scale = scale_of(np.concatenate([*map(_extent, panel.marks), np.array(panel.reach)]))
    ticks = scale.ticks(max(5, panel.height // 28), panel.form.endswith("%"))
    for share, label in ticks:
        yield f'<text class="y" x="-8" y="{top + share * panel.height + 4:.0f}">{label}</text>'
    yield (
        f'<svg y="{top}" height="{panel.height}" viewBox="-.5 0 {count} {UNITS}" preserveAspectRatio="none">'
    )
    if divide is not None:
        yield f'<path class="future" d="M{divide + 0.5} 0H{count}V{UNITS}H{divide + 0.5}z"/>'
    yield _path("grid", "".join(f"M-.5 {share * UNITS:.0f}h{count}" for share, _ in ticks))
    for mark in panel.marks:
        yield _mark(mark, scale, count)
    yield "</svg>"


def _extent(mark: Mark) -> Floats:
    match mark:
        case Band():
            return np.concatenate([mark.low, mark.high])
        case Candles():
            return mark.prices.ravel()
        case Level():
            return np.array([mark.value])
        case Bars():
            return np.append(mark.values, 0.0)
    return mark.values


def _mark(mark: Mark, scale: Scale, count: int) -> str:
    match mark:
        case Line():
            return _path(f"line {mark.style}", _line(mark.values, scale))
        case Dots():
            at = np.flatnonzero(np.isfinite(mark.values))
            dots = "".join(f"M{x} {y}h.001" for x, y in zip(at, scale(mark.values[at]).tolist(), strict=True))
            return _path(f"dots {mark.style}", dots)
        case Bars():
            at = np.flatnonzero(np.isfinite(mark.values))
            return _path(f"bars {mark.style}", _boxes(at, scale(np.zeros(len(at))), scale(mark.values[at])))
        case Band():
            outlines = (
                f"M{at[0]} {_steps(scale(mark.high[at]), 1)}V{_steps(scale(mark.low[at[::-1]]), -1)}z"
                for at in _runs(mark.low + mark.high)
            )
            return _path(f"band {mark.style}", "".join(outlines))
        case Candles():
            opens, closes = mark.prices[:, 0], mark.prices[:, 3]
            days = {"up": closes > opens, "down": closes < opens, "grey": closes == opens}
            return "".join(
                _candles(np.flatnonzero(at), mark.prices, scale, tone) for tone, at in days.items()
            )
    return _path("line grey dashed thin", f"M-.5 {scale(np.array([mark.value]))[0]}h{count}")


def _path(classes: str, outline: str) -> str:
    return f'<path class="{classes}" d="{outline}"/>' if outline else ""


def _runs(values: Floats) -> list[Ints]:
    """The positions of each unbroken stretch of finite values."""
    known = np.flatnonzero(np.isfinite(values))
    return np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if known.size else []


def _steps(heights: Ints, direction: int) -> str:
    moves = " ".join(f"{direction} {rise}" for rise in np.diff(heights).tolist()).replace(" -", "-")
    return f"{heights[0]}l{moves or '.001 0'}"


def _line(values: Floats, scale: Scale) -> str:
    return "".join(f"M{at[0]} {_steps(scale(values[at]), 1)}" for at in _runs(values))


def _boxes(at: Ints, starts: Ints, ends: Ints) -> str:
    corners = zip(at.tolist(), starts.tolist(), ends.tolist(), strict=True)
    return "".join(f"M{x - 0.3:.1f} {start}h.6V{end}h-.6z" for x, start, end in corners)


def _candles(at: Ints, prices: Floats, scale: Scale, tone: str) -> str:
    opens, highs, lows, closes = scale(prices[at]).T
    wicks = "".join(
        f"M{x} {a}V{b}" for x, a, b in zip(at.tolist(), highs.tolist(), lows.tolist(), strict=True)
    )
    return _path(f"candles {tone}", wicks + _boxes(at, opens, closes))
