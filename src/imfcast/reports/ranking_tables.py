"""The tables of a ranking's reports."""

import pandas as pd

from imfcast.errors import Notice
from imfcast.evaluation.ranking import QUINTILES
from imfcast.panel.returns import NEXT_OPEN, QLIB
from imfcast.pipeline.ranking_ablation import DECOMPOSITION, PCA
from imfcast.ranking.fitted import EXPECTED_DAYS
from imfcast.ranking.model import BASELINES
from imfcast.reports import terms
from imfcast.reports.blocks import Cell, Column, Table, change, figure, figures, p_value
from imfcast.reports.terms import Text, phrase
from imfcast.settings.market import BARS, TREES

RIVALS = {
    "benchmark": Notice("the index", "指数"),
    "equal_weight": Notice("the members, equally weighted", "成分股等权"),
}
_ENTRIES = {
    NEXT_OPEN: Notice("From the next open", "自次日开盘起"),
    QLIB: Notice("By Qlib's label, from the next close", "按 Qlib 的标签，自次日收盘起"),
}
_PARTS = {
    BARS: Notice("the network on raw bars", "原始K线网络"),
    TREES: Notice("boosted trees", "提升树"),
    PCA: Notice("PCA", "主成分分析"),
    DECOMPOSITION: Notice("the decomposition", "模态分解"),
}
_LIMITS: dict[int, Cell | Text] = {
    1: Cell(Notice("limit up", "涨停"), 1, "up"),
    0: "",
    -1: Cell(Notice("limit down", "跌停"), -1, "down"),
}
_HELD = Notice("Days held", "持有天数")
_EXPLAINED = Notice(
    "IC is each day's correlation of score and later return, and rank IC that of their ranks. ± is one standard "
    "error, which allows for overlapping days. Rank IC rewards calm stocks, so both are also given with volatility "
    "regressed out of the score.",
    "IC 是每日得分与其后收益的相关系数，Rank IC 是两者名次的相关系数。± 为一个标准误，已考虑持有期重叠。"
    "Rank IC 偏爱低波动股票，因此另给出从得分中剔除波动率后的结果。",
)


def model_name(model: str) -> Text:
    return BASELINES.get(model, model)


def _with_errors(table: pd.DataFrame, name: str, form: str = ".3f") -> list[Cell]:
    def cell(value: float, error: float) -> Cell:
        return Cell(f"{value:+{form}} ± {error:{form}}", value) if error >= 0 else figure(value, f"+{form}")

    return list(map(cell, table[name], table[f"{name}_error"]))


def _by_holding(scores: pd.DataFrame, entry: str) -> tuple[pd.DataFrame, list[Column]]:
    """This entry's rows, and the columns that tell them apart."""
    rows = scores[scores["entry"] == entry].sort_values("holding", kind="stable")
    return rows, [(terms.MODEL, map(model_name, rows["model"])), (_HELD, map(str, rows["holding"]))]


def list_table(table: pd.DataFrame) -> Table:
    gains = [figure(gain, "+.0f" if gain else ".0f") for gain in table["change"]]
    columns: list[Column] = [
        (Notice("Rank", "名次"), figures(table["rank"], "d")),
        (terms.SYMBOL, table["symbol"]),
        (Notice("Name", "名称"), table["name"]),
        (Notice("Score", "得分"), figures(table["score"], "+.2f")),
        (Notice("Such scores earned", "同等得分的超额收益"), map(change, table["expected"])),
        (Notice("Places gained", "名次变化"), gains),
        (Notice("Closed at", "收盘"), table["limit"].map(_LIMITS)),
    ]
    caption = Notice(
        "A score is in standard deviations of the day's scores. What such scores earned is the return over the "
        f"members' mean, in {EXPECTED_DAYS} days from the next open and before costs, on the held-out days. A stock "
        "that closed at its upper limit often cannot be bought.",
        f"得分以当日得分的标准差为单位。超额收益是留出期内同等得分的股票自次日开盘起 {EXPECTED_DAYS} 天相对成分股均值的"
        "收益，未计交易成本。收于涨停的股票次日常常无法买入。",
    )
    return Table.of(columns, caption=caption, words=(1, 2, 6), sortable=True)


def scores_table(scores: pd.DataFrame, entry: str) -> Table:
    (rows, columns), calm = _by_holding(scores, entry), Notice("less volatility", "（剔除波动率）")
    columns += [
        ("IC", _with_errors(rows, "ic")),
        ("Rank IC", _with_errors(rows, "rank_ic")),
        (phrase("IC", calm), _with_errors(rows, "neutral_ic")),
        (phrase("Rank IC", calm), _with_errors(rows, "neutral_rank_ic")),
        (terms.DAYS, map(str, rows["days"])),
    ]
    return Table.of(columns, _ENTRIES[entry], _EXPLAINED if entry == NEXT_OPEN else "")


def years_table(years: pd.DataFrame, entry: str) -> Table:
    rows = years[(years["entry"] == entry) & (years["holding"] == 1)].sort_values("year", kind="stable")
    columns: list[Column] = [
        (Notice("Year", "年份"), map(str, rows["year"])),
        (terms.MODEL, map(model_name, rows["model"])),
        ("IC", _with_errors(rows, "ic")),
        ("Rank IC", _with_errors(rows, "rank_ic")),
        (terms.DAYS, map(str, rows["days"])),
    ]
    return Table.of(columns, _ENTRIES[entry], words=(0, 1))


def quintiles_table(scores: pd.DataFrame) -> Table:
    rows, columns = _by_holding(scores, NEXT_OPEN)
    fifths: list[Text] = [
        Notice("Lowest fifth", "最低 20%"),
        "2",
        "3",
        "4",
        Notice("Highest fifth", "最高 20%"),
    ]
    columns += [
        *((fifth, map(change, rows[name])) for fifth, name in zip(fifths, QUINTILES, strict=True)),
        (Notice("Highest less lowest", "多空收益"), _with_errors(rows, "top_minus_bottom", ".2%")),
        (Notice("Turnover", "换手率"), figures(rows["turnover"], ".0%")),
    ]
    caption = Notice(
        "The return over the members' mean, from the next open and before costs. Turnover is the share of the "
        "highest fifth that is new each day.",
        "自次日开盘起相对成分股均值的收益，未计交易成本。换手率是最高 20% 中每天新进股票的比例。",
    )
    return Table.of(columns, Notice("By quintile", "五分组收益"), caption)


def performance_table(rows: pd.DataFrame) -> Table:
    columns: list[Column] = [
        (terms.MODEL, map(model_name, rows["model"])),
        (Notice("Against", "比较基准"), rows["against"].map(RIVALS)),
        (Notice("Return", "年化收益"), [change(value, 1) for value in rows["return"]]),
        (Notice("Excess", "年化超额"), _with_errors(rows, "excess", ".1%")),
        (Notice("Information ratio", "信息比率"), figures(rows["information_ratio"], ".2f")),
        (Notice("Drawdown", "最大回撤"), figures(rows["drawdown"], ".1%")),
        (Notice("Of the excess", "超额回撤"), figures(rows["excess_drawdown"], ".1%")),
        (Notice("Costs", "年化成本"), figures(rows["cost"], ".1%")),
        (Notice("Daily turnover", "日换手率"), figures(rows["turnover"], ".1%")),
    ]
    caption = Notice(
        "A year, after costs. Turnover counts purchases and sales. No trade moves the price here, and an index leaves "
        "out dividends, which are worth about two points a year.",
        "均为扣除成本后的年化值，换手率含买卖双边。模拟未计冲击成本；指数不含分红，分红每年约合两个百分点。",
    )
    return Table.of(columns, caption=caption, words=(0, 1))


def ablation_table(rows: pd.DataFrame) -> Table:
    columns: list[Column] = [
        (Notice("Part", "组成部分"), [_PARTS.get(part, model_name(part)) for part in rows["part"]]),
        (Notice("Added to", "加入到"), rows["without"]),
        (Notice("IC added", "IC 增量"), _with_errors(rows, "ic_added", ".4f")),
        (Notice("Rank IC added", "Rank IC 增量"), _with_errors(rows, "rank_ic_added", ".4f")),
        ("p", map(p_value, rows["p"])),
        (Notice("Rank IC alone", "单独的 Rank IC"), figures(rows["rank_ic_alone"], "+.3f")),
    ]
    caption = Notice(
        "By Qlib's label for one day. p tests the daily differences of rank IC, corrected for the number of parts.",
        "按 Qlib 的单日标签计算。p 值检验每日 Rank IC 之差，已做多重比较校正。",
    )
    return Table.of(columns, caption=caption, words=(0, 1))
