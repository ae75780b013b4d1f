"""What a page is made of. All their text is escaped when it is rendered, so a name stays a name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from imfcast.arrays import Floats
from imfcast.notice import Notice
from imfcast.reports.charts import Chart
from imfcast.reports.language import Text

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


@dataclass(frozen=True)
class Table:
    header: Sequence[Text]
    rows: Sequence[Sequence[Cell | Text]]
    title: Text = ""
    caption: Text = ""
    words: tuple[int, ...] = (0,)  # the columns that hold words, and so are aligned left
    sortable: bool = False
    minor: tuple[int, ...] = ()  # the columns that a phone leaves out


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
