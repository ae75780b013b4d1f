"""The tables of a ranking's reports."""

import math

import pandas as pd

from imfcast.errors import Notice
from imfcast.evaluation.ranking import QUINTILES
from imfcast.panel.returns import NEXT_OPEN, QLIB
from imfcast.pipeline.ranking_ablation import DECOMPOSITION, PCA
from imfcast.ranking.baselines import BASELINES
from imfcast.ranking.fitted import EXPECTED_DAYS
from imfcast.reports import terms
from imfcast.reports.blocks import BLANK, Cell, Table, change, figure, p_value
from imfcast.reports.language import Text, phrase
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


def _with_error(row: pd.Series, name: str, form: str = ".3f") -> Cell:
    value, error = row[name], row[f"{name}_error"]
    if not math.isfinite(value):
        return BLANK
    return Cell(f"{value:+{form}}" + (f" ± {error:{form}}" if math.isfinite(error) else ""), value)


def list_table(table: pd.DataFrame) -> Table:
    header: list[Text] = [
        Notice("Rank", "名次"), terms.SYMBOL, Notice("Name", "名称"), Notice("Score", "得分"),
        Notice("Such scores earned", "同等得分的超额收益"), Notice("Places gained", "名次变化"),
        Notice("Closed at", "收盘"),
    ]  # fmt: skip
    rows = [
        [
            figure(row.rank, "d"),
            row.symbol,
            row.name,
            figure(row.score, "+.2f"),
            change(row.expected),
            figure(row.change, "+.0f" if row.change else ".0f"),
            _LIMITS[row.limit],
        ]
        for row in table.itertuples()
    ]
    caption = Notice(
        "A score is in standard deviations of the day's scores. What such scores earned is the return over the "
        f"members' mean, in {EXPECTED_DAYS} days from the next open and before costs, on the held-out days. A stock "
        "that closed at its upper limit often cannot be bought.",
        f"得分以当日得分的标准差为单位。超额收益是留出期内同等得分的股票自次日开盘起 {EXPECTED_DAYS} 天相对成分股均值的"
        "收益，未计交易成本。收于涨停的股票次日常常无法买入。",
    )
    return Table(header, rows, caption=caption, words=(1, 2, 6), sortable=True)


def scores_table(scores: pd.DataFrame, entry: str) -> Table:
    calm = Notice("less volatility", "（剔除波动率）")
    header: list[Text] = [
        terms.MODEL,
        _HELD,
        "IC",
        "Rank IC",
        phrase("IC", calm),
        phrase("Rank IC", calm),
        terms.DAYS,
    ]
    rows = [
        [
            model_name(row["model"]),
            str(row["holding"]),
            *(_with_error(row, name) for name in ("ic", "rank_ic", "neutral_ic", "neutral_rank_ic")),
            str(row["days"]),
        ]
        for _, row in scores[scores["entry"] == entry].sort_values("holding", kind="stable").iterrows()
    ]
    return Table(header, rows, _ENTRIES[entry], _EXPLAINED if entry == NEXT_OPEN else "")


def years_table(years: pd.DataFrame, entry: str) -> Table:
    header: list[Text] = [Notice("Year", "年份"), terms.MODEL, "IC", "Rank IC", terms.DAYS]
    one_day = years[(years["entry"] == entry) & (years["holding"] == 1)].sort_values("year", kind="stable")
    rows = [
        [
            str(row["year"]),
            model_name(row["model"]),
            _with_error(row, "ic"),
            _with_error(row, "rank_ic"),
            str(row["days"]),
        ]
        for _, row in one_day.iterrows()
    ]
    return Table(header, rows, _ENTRIES[entry], words=(0, 1))


def quintiles_table(scores: pd.DataFrame) -> Table:
    header: list[Text] = [
        terms.MODEL, _HELD, Notice("Lowest fifth", "最低 20%"), "2", "3", "4", Notice("Highest fifth", "最高 20%"),
        Notice("Highest less lowest", "多空收益"), Notice("Turnover", "换手率"),
    ]  # fmt: skip
    rows = [
        [
            model_name(row["model"]),
            str(row["holding"]),
            *(change(row[name]) for name in QUINTILES),
            _with_error(row, "top_minus_bottom", ".2%"),
            figure(row["turnover"], ".0%"),
        ]
        for _, row in scores[scores["entry"] == NEXT_OPEN].sort_values("holding", kind="stable").iterrows()
    ]
    caption = Notice(
        "The return over the members' mean, from the next open and before costs. Turnover is the share of the "
        "highest fifth that is new each day.",
        "自次日开盘起相对成分股均值的收益，未计交易成本。换手率是最高 20% 中每天新进股票的比例。",
    )
    return Table(header, rows, Notice("By quintile", "五分组收益"), caption)


def performance_table(performance: pd.DataFrame) -> Table:
    header: list[Text] = [
        terms.MODEL, Notice("Against", "比较基准"), Notice("Return", "年化收益"), Notice("Excess", "年化超额"),
        Notice("Information ratio", "信息比率"), Notice("Drawdown", "最大回撤"), Notice("Of the excess", "超额回撤"),
        Notice("Costs", "年化成本"), Notice("Daily turnover", "日换手率"),
    ]  # fmt: skip
    rows = [
        [
            model_name(row["model"]),
            RIVALS[row["against"]],
            change(row["return"], 1),
            _with_error(row, "excess", ".1%"),
            figure(row["information_ratio"], ".2f"),
            *(figure(row[name], ".1%") for name in ("drawdown", "excess_drawdown", "cost", "turnover")),
        ]
        for _, row in performance.iterrows()
    ]
    caption = Notice(
        "A year, after costs. Turnover counts purchases and sales. No trade moves the price here, and an index leaves "
        "out dividends, which are worth about two points a year.",
        "均为扣除成本后的年化值，换手率含买卖双边。模拟未计冲击成本；指数不含分红，分红每年约合两个百分点。",
    )
    return Table(header, rows, caption=caption, words=(0, 1))


def ablation_table(ablation: pd.DataFrame) -> Table:
    header: list[Text] = [
        Notice("Part", "组成部分"), Notice("Added to", "加入到"), Notice("IC added", "IC 增量"),
        Notice("Rank IC added", "Rank IC 增量"), "p", Notice("Rank IC alone", "单独的 Rank IC"),
    ]  # fmt: skip
    rows = [
        [
            _PARTS.get(row["part"], model_name(row["part"])),
            row["without"],
            _with_error(row, "ic_added", ".4f"),
            _with_error(row, "rank_ic_added", ".4f"),
            p_value(row["p"]),
            figure(row["rank_ic_alone"], "+.3f"),
        ]
        for _, row in ablation.iterrows()
    ]
    caption = Notice(
        "By Qlib's label for one day. p tests the daily differences of rank IC, corrected for the number of parts.",
        "按 Qlib 的单日标签计算。p 值检验每日 Rank IC 之差，已做多重比较校正。",
    )
    return Table(header, rows, caption=caption, words=(0, 1))
