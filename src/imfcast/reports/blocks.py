"""What a page is made of, and how it writes numbers. All text is escaped when it is rendered."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from imfcast.arrays import Floats
from imfcast.errors import Notice
from imfcast.evaluation.significance import LEVEL
from imfcast.reports.charts import Chart
from imfcast.reports.terms import Text

# With more symbols than this, each one's part is cut to its essentials, so that the file stays small.
MOST_IN_FULL = 20
_NOTICES_IN_VIEW = 5


@dataclass(frozen=True)
class Cell:
    text: Text
    order: float | None = None  # what it sorts by, if not by its text
    tone: str = ""  # up, down, good, bad or faint; or prose, which may wrap
    member: int | None = None  # the position of the page's member that it leads to
    bar: float | None = None  # the length of a bar behind it, from 0 to 1
    heat: float | None = None  # a shade behind it, from -1 to 1
    spark: Floats | None = None


BLANK = Cell("–", math.nan, "faint")
Column = tuple[Text, Iterable[Cell | Text]]  # a heading, and what stands under it


@dataclass(frozen=True)
class Table:
    header: Sequence[Text]
    rows: Sequence[Sequence[Cell | Text]]
    title: Text = ""
    caption: Text = ""
    words: tuple[int, ...] = (0,)  # the columns that hold words, and so are aligned left
    sortable: bool = False
    minor: tuple[int, ...] = ()  # the columns that a phone leaves out

    @classmethod
    def of(cls, columns: Sequence[Column], title: Text = "", caption: Text = "", **options: Any) -> Self:
        header, cells = zip(*columns, strict=True)
        return cls(header, list(zip(*cells, strict=True)), title, caption, **options)


@dataclass(frozen=True)
class Card:
    label: Text
    value: Text
    detail: Text = ""
    tone: str = ""


@dataclass(frozen=True)
class Cards:
    cards: Sequence[Card]


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Callout:
    headline: Text
    lines: Sequence[Text]
    tone: str = ""  # good or bad


@dataclass(frozen=True)
class Section:
    title: Text
    blocks: Sequence["Block"]
    folded: bool = False


@dataclass(frozen=True)
class Columns:
    """Side by side, where the window is wide enough."""

    blocks: Sequence["Block"]


Block = Table | Cards | Paragraph | Callout | Section | Columns | Chart


@dataclass(frozen=True)
class Page:
    title: Text
    subtitle: Text
    blocks: Sequence[Block]
    members: Sequence["Page"] = ()  # shown one at a time, in place of this page


def noted(notices: Iterable[Notice]) -> list[Block]:
    """The first few in view, and the rest a click away."""
    distinct = list(dict.fromkeys(notices))
    shown, rest = distinct[:_NOTICES_IN_VIEW], distinct[_NOTICES_IN_VIEW:]
    blocks: list[Block] = [Callout(Notice("Worth knowing", "提示"), shown, "bad")] if shown else []
    if rest:
        more = Notice(f"{len(rest)} more", f"另有 {len(rest)} 条提示")
        blocks.append(Section(more, [Paragraph(notice) for notice in rest], folded=True))
    return blocks


def price_form(price: float) -> str:
    return f",.{2 if price >= 10 else 3 if price >= 0.1 else 6}f"


def figure(value: float, form: str) -> Cell:
    return Cell(format(value, form), value) if math.isfinite(value) else BLANK


def figures(values: Iterable[float], form: str) -> list[Cell]:
    return [figure(value, form) for value in values]


def hit_rate(share: float, calls: float) -> Cell:
    """With the number of calls that it rests on."""
    return Cell(f"{share:.0%} ({calls:,.0f})", share) if calls > 0 else BLANK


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
