"""The prices that may be touched, and the risk of the holdings."""

import pandas as pd

from imfcast.analysis.holdings import BookRisk
from imfcast.errors import Notice
from imfcast.reports import terms
from imfcast.reports.blocks import (
    Block,
    Card,
    Cards,
    Cell,
    Column,
    Section,
    Table,
    figures,
    noted,
    p_value,
    price_form,
)
from imfcast.reports.terms import Text, phrase

_MONEY = ",.0f"
_LEVEL = Notice("Level", "置信度")


def touch_section(levels: pd.DataFrame, touches: pd.DataFrame) -> list[Block]:
    """Of one symbol."""
    if levels.empty:
        return []
    form = price_form(levels["below"].iloc[0])
    days = [terms.day_ahead(step) for step in levels["step"].unique()]
    sides = {
        "above": Notice("Rises to, chance", "上探至，概率"),
        "below": Notice("Falls to, chance", "下探至，概率"),
    }
    by_chance = levels.groupby("chance").agg(list)
    rows: list[list[Cell | Text]] = [
        [phrase(name, f"{chance:.0%}"), *figures(prices, form)]
        for side, name in sides.items()
        for chance, prices in by_chance[side].sort_index(ascending=side == "above").items()
    ]
    caption = Notice(
        "At any time up to that day. A price is touched about twice as often as it is closed beyond, so place a "
        "stop by these levels and not by the intervals.",
        "指截至该日的任意时刻。盘中触及某一价位的概率约为收盘越过它的两倍，因此止损位应参考此表，而不是预测区间。",
    )
    blocks: list[Block] = [Table(["", *days], rows, caption=caption)]
    if len(touches):
        blocks.insert(0, touches_table(touches))
    return [Section(Notice("Prices that may be touched", "盘中可能触及的价位"), blocks)]


def touches_table(touches: pd.DataFrame) -> Table:
    prices = touches["price"].unique()
    columns: list[Column] = [
        (Notice("Chance of trading at", "触及该价位的概率"), figures(prices, price_form(prices[0])))
    ]
    for step, own in touches.drop_duplicates(["price", "step"]).groupby("step"):
        columns.append((terms.day_ahead(step), figures(own["chance"], ".0%")))
    return Table.of(columns)


def book_section(book: BookRisk | None) -> list[Block]:
    if book is None:
        return []
    risk = book.risk[book.risk["step"].isin([1, book.risk["step"].max()])]
    value, against = risk["value"].iloc[0], book.benchmark or Notice("the book", "本组合")
    beta = phrase(Notice("Beta to", "贝塔，相对于"), against, between=" ")
    cards = [Card(Notice("Value", "市值"), format(value, _MONEY))]
    cards += [Card(beta, f"{book.beta:.2f}")] if book.benchmark else []

    def in_money(losses: pd.Series) -> list[Text]:
        return [f"{loss:{_MONEY}} ({loss / value:.1%})" for loss in losses]

    losses: list[Column] = [
        (terms.STEP, map(terms.day_ahead, risk["step"])),
        (_LEVEL, risk["level"].map("{:.0%}".format)),
        (Notice("Value at risk", "风险价值"), in_money(risk["var"])),
        (Notice("Expected shortfall", "预期损失"), in_money(risk["es"])),
    ]
    caption = Notice(
        "At 95%, the value at risk is the loss that is passed one time in twenty, and the expected shortfall the "
        "mean loss at those times.",
        "95% 的风险价值是二十次中约有一次会被超过的亏损额，预期损失是这些情形下的平均亏损。",
    )
    held = book.holdings
    shares: list[Column] = [
        (terms.SYMBOL, held["symbol"]),
        (Notice("Shares", "股数"), figures(held["shares"], _MONEY)),
        (Notice("Value", "市值"), figures(held["value"], _MONEY)),
        (Notice("Weight", "权重"), figures(held["weight"], ".0%")),
        (
            Notice("Share of the risk", "风险占比"),
            [Cell(f"{s:.0%}", s, bar=max(s, 0)) for s in held["risk_share"]],
        ),
        (beta, figures(held["beta"], ".2f")),
    ]
    tables = Table.of(losses, caption=caption), Table.of(shares, sortable=True)
    return [Section(Notice("Holdings", "持仓风险"), [Cards(cards), *tables, *noted(book.notices)])]


def risk_scores_section(scores: pd.DataFrame) -> list[Block]:
    """As `score_risk` gives them."""
    if scores.empty:
        return []
    columns: list[Column] = [
        (terms.MODEL, scores["model"]),
        (terms.STEP, map(str, scores["step"])),
        (_LEVEL, scores["level"].map("{:.0%}".format)),
        (terms.DAYS, map(str, scores["n"])),
        (Notice("Passed", "被突破的比例"), figures(scores["passed"], ".1%")),
        ("Kupiec p", map(p_value, scores["kupiec_p"])),
        ("Christoffersen p", map(p_value, scores["christoffersen_p"])),
        (Notice("Quantile loss", "分位数损失"), figures(scores["quantile_loss"], ".4%")),
    ]
    caption = Notice(
        "A small p says that the share is wrong (Kupiec), or that the bad days come in runs (Christoffersen).",
        "p 值很小，表示突破比例不对（Kupiec 检验），或突破的日子扎堆出现（Christoffersen 检验）。",
    )
    return [
        Section(Notice("The holdings' value at risk", "持仓的风险价值"), [Table.of(columns, caption=caption)])
    ]
