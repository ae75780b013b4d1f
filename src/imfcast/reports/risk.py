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
    Section,
    Table,
    figure,
    noted,
    p_value,
    price_form,
)
from imfcast.reports.language import Text, phrase

_MONEY = ",.0f"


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
    rows: list[list[Cell | Text]] = [
        [phrase(name, f"{chance:.0%}", between=" "), *(figure(price, form) for price in prices)]
        for side, name in sides.items()
        for chance, prices in levels.groupby("chance")[side]
        .agg(list)
        .sort_index(ascending=side == "above")
        .items()
    ]
    caption = Notice(
        "At any time up to that day. A price is touched about twice as often as it is closed beyond, so place a "
        "stop by these levels and not by the intervals.",
        "指截至该日的任意时刻。盘中触及某一价位的概率约为收盘越过它的两倍，因此止损位应参考此表，而不是预测区间。",
    )
    blocks: list[Block] = [Table(["", *days], rows, caption=caption)]
    if len(touches):
        asked: list[list[Cell | Text]] = [
            [format(price, form), *(figure(chance, ".0%") for chance in chances)]
            for price, chances in touches.groupby("price", sort=False)["chance"]
        ]
        blocks.insert(0, Table([Notice("Chance of trading at", "触及该价位的概率"), *days], asked))
    return [Section(Notice("Prices that may be touched", "盘中可能触及的价位"), blocks)]


def book_section(book: BookRisk | None) -> list[Block]:
    if book is None:
        return []
    risk = book.risk[book.risk["step"].isin([1, book.risk["step"].max()])]
    value, against = risk["value"].iloc[0], book.benchmark or Notice("the book", "本组合")
    beta = phrase(Notice("Beta to", "贝塔，相对于"), against, between=" ")
    cards = [Card(Notice("Value", "市值"), format(value, _MONEY))]
    cards += [Card(beta, f"{book.beta:.2f}")] if book.benchmark else []
    losses = Table(
        [
            terms.STEP,
            Notice("Level", "置信度"),
            Notice("Value at risk", "风险价值"),
            Notice("Expected shortfall", "预期损失"),
        ],
        [
            [
                terms.day_ahead(row.step),
                f"{row.level:.0%}",
                *(f"{loss:{_MONEY}} ({loss / value:.1%})" for loss in (row.var, row.es)),
            ]
            for row in risk.itertuples()
        ],
        caption=Notice(
            "At 95%, the value at risk is the loss that is passed one time in twenty, and the expected shortfall the "
            "mean loss at those times.",
            "95% 的风险价值是二十次中约有一次会被超过的亏损额，预期损失是这些情形下的平均亏损。",
        ),
    )
    shares = Table(
        [
            terms.SYMBOL,
            Notice("Shares", "股数"),
            Notice("Value", "市值"),
            Notice("Weight", "权重"),
            Notice("Share of the risk", "风险占比"),
            beta,
        ],
        [
            [
                row.symbol,
                *(figure(number, _MONEY) for number in (row.shares, row.value)),
                figure(row.weight, ".0%"),
                Cell(f"{row.risk_share:.0%}", row.risk_share, bar=max(row.risk_share, 0)),
                figure(row.beta, ".2f"),
            ]
            for row in book.holdings.itertuples()
        ],
        sortable=True,
    )
    return [Section(Notice("Holdings", "持仓风险"), [Cards(cards), losses, shares, *noted(book.notices)])]


def risk_scores_section(scores: pd.DataFrame) -> list[Block]:
    """As `score_risk` gives them."""
    if scores.empty:
        return []
    header = [
        terms.MODEL,
        terms.STEP,
        Notice("Level", "置信度"),
        terms.DAYS,
        Notice("Passed", "被突破的比例"),
    ]
    rows: list[list[Cell | Text]] = [
        [
            row.model,
            str(row.step),
            f"{row.level:.0%}",
            str(row.n),
            figure(row.passed, ".1%"),
            *map(p_value, (row.kupiec_p, row.christoffersen_p)),
            figure(row.quantile_loss, ".4%"),
        ]
        for row in scores.itertuples()
    ]
    caption = Notice(
        "A small p says that the share is wrong (Kupiec), or that the bad days come in runs (Christoffersen).",
        "p 值很小，表示突破比例不对（Kupiec 检验），或突破的日子扎堆出现（Christoffersen 检验）。",
    )
    table = Table(
        [*header, "Kupiec p", "Christoffersen p", Notice("Quantile loss", "分位数损失")],
        rows,
        caption=caption,
    )
    return [Section(Notice("The holdings' value at risk", "持仓的风险价值"), [table])]
