"""Numbers as the reports write them."""

import math

from imfcast.evaluation.significance import LEVEL
from imfcast.notice import Notice
from imfcast.reports.blocks import Cell

BLANK = Cell("–", math.nan, "faint")


def price_form(price: float) -> str:
    return f",.{2 if price >= 10 else 3 if price >= 0.1 else 6}f"


def figure(value: float, form: str) -> Cell:
    return Cell(format(value, form), value) if math.isfinite(value) else BLANK


def change(value: float, digits: int = 2) -> Cell:
    """In the colour of a rise or a fall, unless it rounds to nothing."""
    if not math.isfinite(value):
        return BLANK
    if round(value, digits + 2) == 0:
        return Cell(f"{0:.{digits}%}", 0.0)
    return Cell(f"{value:+.{digits}%}", value, "up" if value > 0 else "down")


def span(low: float, high: float, form: str) -> Cell:
    """Sorts by its width."""
    if not math.isfinite(low):
        return BLANK
    return Cell(Notice(f"{low:{form}} to {high:{form}}", f"{low:{form}} ~ {high:{form}}"), high - low)


def p_value(value: float) -> Cell:
    return Cell("<0.001", value) if value < 0.001 else figure(value, ".3f")


def outcome(ratio: float, adjusted_p: float) -> Cell:
    """What a ratio of errors and its test come to."""
    if not math.isfinite(adjusted_p):
        return BLANK
    if adjusted_p >= LEVEL:
        return Cell(Notice("no real difference", "无显著差异"), 1)
    if ratio < 1:
        return Cell(Notice("better", "显著更好"), 0, "good")
    return Cell(Notice("worse", "显著更差"), 2, "bad")
