"""The digest as blocks of a page, plain text for the terminal and a notification, and one chart."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from imfcast.arrays import Floats
from imfcast.errors import Notice
from imfcast.evaluation.verdict import withholding
from imfcast.operations.digest import Digest, Line
from imfcast.operations.live_scores import History
from imfcast.reports import terms
from imfcast.reports.blocks import BLANK, Block, Callout, Cell, Table, change, figure, price_form, span
from imfcast.reports.charts import Band, Chart, Dots, Level, Mark, Panel
from imfcast.reports.forecast_tables import WITHHELD, Row, change_of, day_of
from imfcast.reports.rendering import svg_of
from imfcast.reports.terms import Language, Text, phrase, spoken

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
    "morning": Notice("This morning", "早间预测"),
    "risk": Notice("Risk", "风险"),
    "rank": Notice("Rank", "名次"),
    "flags": Notice("Flags", "标记"),
}
_TOP = 5


def attention_block(digest: Digest) -> Block:
    return Callout(ATTENTION, digest.attention, "bad") if digest.attention else Callout(_CALM, [])


def digest_table(digest: Digest, pages: Mapping[str, int] = {}) -> Table:
    """`pages` has the position of each symbol's page. A column that is blank throughout is left out."""
    rows = [_cells(line, pages.get(line.symbol)) for line in digest.lines]
    keys = [key for key in _COLUMNS if key == "symbol" or any(row[key] is not BLANK for row in rows)]
    on_a_phone = ("symbol", "close", "morning" if "morning" in keys else "move", "band")
    return Table(
        [_COLUMNS[key] for key in keys],
        [[row[key] for key in keys] for row in rows],
        caption=_CAPTION,
        words=tuple(position for position, key in enumerate(keys) if key in ("symbol", "flags")),
        sortable=True,
        minor=tuple(position for position, key in enumerate(keys) if key not in on_a_phone),
    )


def digest_frame(digest: Digest, language: Language) -> pd.DataFrame:
    """The same table as plain text, in characters that a GBK console has. Without a watchlist, the list."""
    if digest.listed and not digest.lines:
        return digest.listed.table[["rank", "symbol", "name", "score"]]
    table = digest_table(digest)
    rows = [
        ["-" if cell is BLANK else spoken(getattr(cell, "text", ""), language) for cell in row]
        for row in table.rows
    ]
    return pd.DataFrame(rows, columns=[spoken(title, language) for title in table.header])


def _cells(line: Line, page: int | None) -> dict[str, Cell]:
    form, row, place = price_form(line.close), line.coming, line.place
    band = BLANK
    if row is not None:
        band = WITHHELD if getattr(row, "withheld", False) else span(row.lo80, row.hi80, form)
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
        "morning": _morning(line.morning),
        "rank": _rank(line.rank),
        "risk": figure(line.risk, "+z.0%"),
        "flags": Cell(tags, line.flags[0].urgency, "bad") if line.flags else BLANK,
    }


def _morning(row: Row | None) -> Cell:
    if row is None:
        return BLANK
    if row.withheld:
        return WITHHELD
    moved, late = change_of(row), "" if row.live else Notice("(late)", "（过晚）")
    return Cell(phrase(terms.TARGETS[row.target], moved.text, late), moved.order, moved.tone)


def _rank(row: Row | None) -> Cell:
    if row is None:
        return BLANK
    return Cell(f"{row.rank} ({row.change:+.0f})" if abs(row.change) > 0 else str(row.rank), row.rank)


def headlines(digest: Digest) -> list[Notice]:
    """A sentence each on the holdings and the ranking."""
    found = []
    if digest.book:
        day, riskiest = digest.book.risk.iloc[0], digest.book.holdings.nlargest(1, "risk_share").iloc[0]
        value, var = f"{day['value']:,.0f}", f"{day['var']:,.0f} ({day['var'] / day['value']:.1%})"
        symbol, share = riskiest["symbol"], f"{riskiest['risk_share']:.0%}"
        found.append(
            Notice(
                f"The holdings are worth {value}. A day's 95% value at risk is {var}, {share} of it from {symbol}.",
                f"持仓市值 {value}，单日 95% 风险价值为 {var}，其中 {symbol} 占风险的 {share}。",
            )
        )
    if listed := digest.listed:
        names = [f"{row.symbol} {row.name}".strip() for row in listed.table[:_TOP].itertuples()]
        count, day = len(listed.table), f"{listed.origin:%m-%d}"
        found.append(
            Notice(
                f"First of the {count} in {listed.universe} on {day}: {', '.join(names)}.",
                f"{listed.universe}（{count} 只）{day} 排名靠前：{'、'.join(names)}。",
            )
        )
    return found


def message(
    digest: Digest, fresh: Collection[str], failed: bool, project: str | None, language: Language
) -> tuple[str, str]:
    """The title and the text of a notification, with a line for each of the `fresh` symbols."""
    count, outcomes = len(fresh), list[Text]()
    if fresh:
        outcomes.append(Notice(f"new forecasts for {count} symbol(s)", f"{count} 个代码的新预测"))
    elif not failed and headlines(digest) and not digest.attention:
        outcomes.append(Notice("new figures", "最新数据"))
    if failed:
        outcomes.append(Notice("FAILED", "运行失败"))
    title = phrase(
        f"imfcast {project}:" if project else "imfcast:", phrase(*outcomes or [ATTENTION], between=", ")
    )
    lines: Sequence[Text] = [
        *(phrase("!", sentence) for sentence in digest.attention),
        *headlines(digest),
        *(_sentence(line) for line in digest.lines if line.symbol in fresh),
    ]
    return spoken(title, language), "\n".join(" ".join(spoken(line, language).split()) for line in lines)


def _sentence(line: Line) -> Notice:
    cells = {key: "" if cell is BLANK else cell.text for key, cell in _cells(line, None).items()}
    parts = [phrase(cells["symbol"], cells["close"], cells["move"], cells["place"])]
    if line.coming:
        late = "" if line.coming.live else Notice("(after the open)", "（已过开盘）")
        parts.append(phrase(cells["date"], "80%:", cells["band"], late))
    labels = {
        "morning": Notice("morning:", "早间："),
        "risk": Notice("risk", "风险"),
        "rank": Notice("rank", "名次"),
    }
    parts += [phrase(label, cells[key]) for key, label in labels.items() if cells[key]]
    return phrase(*parts, between=" | ")


def latest_chart(history: History, language: Language) -> str:
    """As an SVG file: one symbol's days, or the next day of each of several symbols."""
    latest = withholding(history.latest, history.latest["withheld"])
    latest = latest.sort_values("issued").drop_duplicates(["symbol", "target", "step"], keep="last")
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
