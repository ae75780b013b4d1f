"""The digest as blocks of a page, and as the text of a notification. The terminal shows the same cells."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from imfcast.notice import Notice
from imfcast.operations.digest import Digest, Line
from imfcast.reports import terms
from imfcast.reports.blocks import Block, Callout, Cell, Table
from imfcast.reports.cells import BLANK, change, figure, price_form, span
from imfcast.reports.forecast_tables import WITHHELD, day_of
from imfcast.reports.language import Language, Text, phrase, spoken

ATTENTION = Notice("Needs attention", "需要关注")
_CALM = Notice("Nothing needs attention.", "没有需要特别关注的情况。")
_CAPTION = Notice(
    "Last band: where the last bar fell in the 80% interval that was forecast for it. Risk: the change in the next "
    "day's interval's width. Click a heading to sort, or a symbol for its charts.",
    "上期区间：最新K线落在此前预测的 80% 区间的何处。风险：次日区间宽度的变化。点击表头排序，点击代码查看图表。",
)
_COLUMNS = {
    "symbol": terms.SYMBOL,
    "day": terms.LAST_BAR,
    "close": Notice("Close", "收盘价"),
    "move": Notice("Move", "涨跌幅"),
    "place": Notice("Last band", "上期区间"),
    "date": Notice("Next", "预测日"),
    "band": terms.interval(80),
    "risk": Notice("Risk", "风险"),
    "flags": Notice("Flags", "标记"),
}
_ON_A_PHONE = ("symbol", "close", "move", "band")


def attention_block(digest: Digest) -> Block:
    return Callout(ATTENTION, digest.attention, "bad") if digest.attention else Callout(_CALM, [])


def digest_table(digest: Digest, pages: Mapping[str, int] = {}) -> Table:
    """`pages` has the position of each symbol's page. A column that is blank throughout is left out."""
    rows = [_cells(line, pages.get(line.symbol)) for line in digest.lines]
    keys = [key for key in _COLUMNS if any(row[key] is not BLANK for row in rows)]
    return Table(
        [_COLUMNS[key] for key in keys],
        [[row[key] for key in keys] for row in rows],
        caption=_CAPTION,
        words=tuple(position for position, key in enumerate(keys) if key in ("symbol", "flags")),
        sortable=True,
        minor=tuple(position for position, key in enumerate(keys) if key not in _ON_A_PHONE),
    )


def digest_frame(digest: Digest, language: Language) -> pd.DataFrame:
    """The same table as plain text, in characters that a GBK console has."""
    table = digest_table(digest)
    rows = [
        ["-" if cell is BLANK else spoken(getattr(cell, "text", ""), language) for cell in row]
        for row in table.rows
    ]
    return pd.DataFrame(rows, columns=[spoken(title, language) for title in table.header])


def _cells(line: Line, page: int | None) -> dict[str, Cell]:
    form, row, place = price_form(line.close), line.coming, line.place
    band = (
        BLANK
        if row is None
        else WITHHELD
        if getattr(row, "withheld", False)
        else span(row.lo80, row.hi80, form)
    )
    if row is not None and row.target != "close":
        band = Cell(phrase(terms.TARGETS[row.target], band.text), band.order)
    tags = phrase(*(flag.kind.tag for flag in line.flags), between=", ")
    return {
        "symbol": Cell(" ".join(filter(None, [line.symbol, line.name])), member=page),
        "day": Cell(f"{line.day:%Y-%m-%d}"),
        "close": figure(line.close, form),
        "move": change(line.move),
        "place": Cell(place, tone="" if place.en == "inside" else "bad") if place else BLANK,
        "date": BLANK if row is None else Cell(day_of(row)[5:]),
        "band": band,
        "risk": figure(line.risk, "+z.0%"),
        "flags": Cell(tags, line.flags[0].urgency, "bad") if line.flags else BLANK,
    }


def message(
    digest: Digest, fresh: Collection[str], failed: bool, project: str | None, language: Language
) -> tuple[str, str]:
    """The title and the text of a notification, with a line for each of the `fresh` symbols."""
    count, outcomes = len(fresh), list[Text]()
    if fresh:
        outcomes.append(Notice(f"new forecasts for {count} symbol(s)", f"{count} 个代码的新预测"))
    if failed:
        outcomes.append(Notice("FAILED", "运行失败"))
    title = phrase(
        f"imfcast {project}:" if project else "imfcast:", phrase(*outcomes or [ATTENTION], between=", ")
    )
    lines: Sequence[Text] = [
        *(phrase("!", sentence) for sentence in digest.attention),
        *(_sentence(line) for line in digest.lines if line.symbol in fresh),
    ]
    return spoken(title, language), "\n".join(" ".join(spoken(line, language).split()) for line in lines)


def _sentence(line: Line) -> Notice:
    cells = {key: "" if cell is BLANK else cell.text for key, cell in _cells(line, None).items()}
    parts = [phrase(cells["symbol"], cells["close"], cells["move"], cells["place"])]
    if line.coming:
        late = "" if line.coming.live else Notice("(after the open)", "（已过开盘）")
        parts.append(phrase(cells["date"], "80%:", cells["band"], late))
    if cells["risk"]:
        parts.append(phrase(Notice("risk", "风险"), cells["risk"]))
    return phrase(*parts, between=" | ")
