"""The reports of an evening's ranking, and of a universe's backtest."""

import pandas as pd

from imfcast.errors import Notice
from imfcast.evaluation.verdict import ranking_verdict
from imfcast.panel.returns import NEXT_OPEN, QLIB
from imfcast.ranking.model import BASELINES
from imfcast.reports import ranking_tables as tables
from imfcast.reports.blocks import Block, Callout, Columns, Page, Section, noted
from imfcast.reports.charts import Chart, Level, Line, Mark, Panel, colour_of
from imfcast.reports.rendering import html_of
from imfcast.reports.report import Report
from imfcast.reports.terms import Language, phrase
from imfcast.results import Ranking, RankingBacktest

_IN_VIEW = 30  # stocks; the others are a click away
_RULES = {
    "exchange": Notice("Traded at the next open, by the exchanges' rules", "按交易所规则于次日开盘交易"),
    "qlib": Notice("Traded at the next close, by Qlib's rules", "按 Qlib 的规则于次日收盘交易"),
}


def ranking_page(result: Ranking, language: Language) -> Report:
    model, count = result.ranker.recipe.model, len(result.table)
    blocks: list[Block] = [
        _summary(result.daily, model, result.coverage),
        tables.list_table(result.table[:_IN_VIEW]),
    ]
    if count > _IN_VIEW:
        everything = Notice(f"All {count} stocks", f"全部 {count} 只股票")
        blocks.append(Section(everything, [tables.list_table(result.table)], folded=True))
    held_out = Notice(
        "On the last days before the fit, before it learnt them", "留出期表现（模型学习这些交易日之前）"
    )
    blocks += [Section(held_out, _skill(result.daily, result.scores)), *noted(result.notices)]
    subtitle = Notice(
        f"The evening of {result.origin} · {model}, fitted on {result.ranker.cutoff}",
        f"{result.origin} 收盘后 · {model}，训练于 {result.ranker.cutoff}",
    )
    title = phrase(Notice("Ranking", "选股排名"), result.market.name, between=" · ")
    return _report(result, Page(title, subtitle, blocks), language)


def ranking_backtest_page(result: RankingBacktest, language: Language) -> Report:
    by_year = Columns([tables.years_table(result.years, entry) for entry in (NEXT_OPEN, QLIB)])
    blocks: list[Block] = [
        _summary(result.daily, result.leader, result.coverage),
        Section(Notice("Skill", "选股能力"), _skill(result.daily, result.scores)),
        Section(Notice("By year, held for a day", "分年度（持有一天）"), [by_year]),
        Section(
            _RULES[result.settings.portfolio.rules],
            [_value_chart(result), tables.performance_table(result.performance)],
        ),
    ]
    if len(result.ablation):
        blocks.append(
            Section(Notice("What each part adds", "各部分的贡献"), [tables.ablation_table(result.ablation)])
        )
    first, last = (f"{day:%Y-%m-%d}" for day in result.table["origin"].agg(["min", "max"]))
    subtitle = Notice(
        f"{first} to {last} · {len(result.cutoffs)} fit(s), each on the past alone",
        f"{first} 至 {last} · 共训练 {len(result.cutoffs)} 次，每次仅用此前的数据",
    )
    title = phrase(Notice("Backtest", "回测"), result.market.name, between=" · ")
    return _report(result, Page(title, subtitle, [*blocks, *noted(result.notices)]), language)


def _report(result: Ranking | RankingBacktest, page: Page, language: Language) -> Report:
    return html_of(page, language, result.market.panel.symbols, _cumulative_chart(result.daily))


def _summary(daily: pd.DataFrame, model: str, coverage: Notice) -> Callout:
    verdict, won = ranking_verdict(daily, model)
    return Callout(verdict, [coverage], "good" if won else "")


def _skill(daily: pd.DataFrame, scores: pd.DataFrame) -> list[Block]:
    by_entry = [tables.scores_table(scores, entry) for entry in (NEXT_OPEN, QLIB)]
    return [_cumulative_chart(daily), *by_entry, tables.quintiles_table(scores)]


def _lines(table: pd.DataFrame, order: pd.Series) -> list[Mark]:
    return [
        Line(
            tables.model_name(model),
            table[model].to_numpy(),
            f"{colour_of(at)}{' thin' * (model in BASELINES)}",
        )
        for at, model in enumerate(order.unique())
    ]


def _cumulative_chart(daily: pd.DataFrame) -> Chart:
    rows = daily[(daily["entry"] == NEXT_OPEN) & (daily["holding"] == 1)]
    totals = rows.pivot(index="origin", columns="model", values="rank_ic").fillna(0).cumsum()
    return Chart(
        Notice("Rank IC from the next open, added up", "累计 Rank IC（自次日开盘起）"),
        totals.index,
        [Panel([Level(0), *_lines(totals, rows["model"])], ".1f", height=220)],
        Notice(
            "Skill is a steady climb. A line that flattens has lost it, and one lucky day is a single step.",
            "真正的选股能力表现为持续上行；走平表示能力已消失，偶然的运气只是一级台阶。",
        ),
    )


def _value_chart(result: RankingBacktest) -> Chart:
    values = result.days.pivot(index="date", columns="model", values="value")
    rivals = result.days[result.days["model"] == result.leader][list(tables.RIVALS)].dropna(axis=1, how="all")
    growth = (1 + rivals.fillna(0)).cumprod()
    others = [
        Line(tables.RIVALS[name], (growth[name] / growth[name].iloc[0]).to_numpy(), style)
        for name, style in zip(tables.RIVALS, ("ink dashed", "grey dashed"), strict=True)
        if name in growth
    ]
    marks = [*_lines(values / values.iloc[0], result.days["model"]), *others]
    return Chart(
        Notice("The value of one yuan, after costs", "净值（已扣除成本）"), values.index, [Panel(marks)]
    )
