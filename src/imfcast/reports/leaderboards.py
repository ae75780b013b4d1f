"""The tables of a backtest's report."""

import numpy as np
import pandas as pd

from imfcast.errors import Notice
from imfcast.evaluation.scores import EXTREMES
from imfcast.evaluation.significance import LEVEL
from imfcast.ranking.baselines import BASELINES
from imfcast.reports import terms
from imfcast.reports.blocks import BLANK, Cell, Table, change, figure, outcome, p_value
from imfcast.reports.forecast_tables import Row
from imfcast.reports.language import Text
from imfcast.reports.significance import hit_rate

_RANKINGS: dict[str, Text] = {
    **{name.en: name for name in BASELINES.values()},
    "close": Notice("close", "当日收盘"),
    "next open": Notice("next open", "次日开盘"),
}
COLUMNS_EXPLAINED = Notice(
    "An RMSE ratio below 1 is better than the baseline. p is the Diebold-Mariano test's, corrected for the number "
    "of comparisons. Beside the hit rate is the number of calls of a tick or more. "
    "Pinball scores the intervals, relative to naive's. With several symbols, scores are medians "
    "and p is the least.",
    "RMSE 比值小于 1 表示优于基准。p 值来自 Diebold-Mariano 检验，已做多重比较校正。"
    "命中率后括号内为预测幅度不小于一个最小价位的次数。"
    "分位数损失衡量区间的质量，以朴素预测为 1。有多个标的时，各项成绩取中位数，p 值取最小值。",
)


def rival_for(target: str) -> str:
    return "range" if target in EXTREMES else "naive"


def tested(row: Row) -> tuple[float, float]:
    """A row of scores or of the leaderboard: its RMSE relative to its rival's, and the corrected p-value."""
    if rival_for(row.target) == "range":
        return row.rmse_vs_range, row.dm_p_range_adjusted
    return row.rmse_vs_naive, row.dm_p_adjusted


def _verdict(row: Row) -> Cell:
    rival = rival_for(row.target)
    if row.model in ("naive", rival):
        return Cell(Notice("baseline", "基准"), np.nan, "faint")
    if row.symbols == 1:
        return outcome(*tested(row))
    wins = getattr(row, f"beats_{rival}")
    text = Notice(f"better on {wins} of {row.symbols}", f"{row.symbols} 个中 {wins} 个显著更好")
    return Cell(text, -wins, "good" if wins else "")


def leaderboard_table(board: pd.DataFrame, title: Text, caption: Text = "") -> Table:
    """One target and step."""
    rival = rival_for(board["target"].iloc[0])
    form = ",.2f" if board["mae"].max() >= 1 else ".4f"
    directed = rival == "naive"  # a high is nearly always above the last close, so its direction is no test
    header: list[Text] = [
        terms.MODEL, terms.VERDICT, terms.rmse_against(rival), "p", *[terms.HIT_RATE] * directed,
        terms.held(80), terms.held(95), Notice("Pinball", "分位数损失"), "MAE", "RMSE", "MAPE", "R²",
    ]  # fmt: skip
    rows = [
        [
            row.model,
            _verdict(row),
            figure(tested(row)[0], ".3f"),
            p_value(tested(row)[1]),
            *[hit_rate(row.hit_rate, row.calls)] * directed,
            figure(row.coverage80, ".0%"),
            figure(row.coverage95, ".0%"),
            figure(row.pinball_vs_naive, ".3f"),
            figure(row.mae, form),
            figure(row.rmse, form),
            figure(row.mape / 100, ".2%"),
            figure(row.r2, ".3f"),
        ]
        for row in board.itertuples()
    ]
    return Table(header, rows, title, caption, words=(0, 1), sortable=True)


def symbols_table(scores: pd.DataFrame, symbols: list[str], models: list[str]) -> Table:
    """One target and step, a row a symbol and a column a model."""
    rival = rival_for(scores["target"].iloc[0])
    found = {(row.symbol, row.model): row for row in scores.itertuples()}
    days = dict(zip(scores["symbol"], scores["n"], strict=True))

    def ratio(symbol: str, model: str) -> Cell:
        if (symbol, model) not in found:
            return BLANK
        value, adjusted = tested(found[symbol, model])
        return Cell(f"{value:.3f}{' *' * (adjusted < LEVEL)}", value, outcome(value, adjusted).tone)

    return Table(
        [terms.SYMBOL, terms.DAYS, *models],
        [
            [Cell(symbol, member=at), figure(days.get(symbol, 0), "d"), *(ratio(symbol, m) for m in models)]
            for at, symbol in enumerate(symbols)
        ],
        terms.rmse_against(rival),
        Notice(
            "One day ahead; * marks a real difference. Click a heading to sort, or a symbol for its charts.",
            "次日预测；* 表示差异显著。点击表头排序，点击代码查看图表。",
        ),
        sortable=True,
    )


def pairs_table(pairs: pd.DataFrame) -> Table:
    header: list[Text] = [
        terms.MODEL, Notice("Against", "对比模型"), terms.TARGET, Notice("RMSE ratio", "RMSE 比值"), "p", terms.VERDICT,
        Notice("Raw RMSE ratio", "未收缩的 RMSE 比值"), "p", Notice("Pinball ratio", "分位数损失比值"), "p",
    ]  # fmt: skip
    rows = [
        [
            row.model,
            row.rival,
            terms.TARGETS[row.target],
            figure(row.rmse_ratio, ".3f"),
            p_value(row.dm_p_adjusted),
            outcome(row.rmse_ratio, row.dm_p_adjusted),
            figure(row.raw_rmse_ratio, ".3f"),
            p_value(row.raw_dm_p_adjusted),
            figure(row.pinball_ratio, ".3f"),
            p_value(row.pinball_p_adjusted),
        ]
        for row in pairs.itertuples()
    ]
    return Table(header, rows, words=(0, 1, 2), sortable=True)


def seeds_table(seeds: pd.DataFrame) -> Table:
    spread = [Notice("Mean", "均值"), Notice("SD", "标准差"), Notice("Least", "最小"), Notice("Most", "最大")]
    rows = [
        [
            row.model,
            terms.TARGETS[row.target],
            str(row.step),
            *(figure(value, ".4f") for value in (row.mean, row.sd, row.least, row.most)),
        ]
        for row in seeds.itertuples()
    ]
    count = seeds["seeds"].max()
    title = Notice(f"RMSE relative to naive, over {count} seeds", f"{count} 个随机种子下相对朴素预测的 RMSE")
    return Table([terms.MODEL, terms.TARGET, terms.STEP, *spread], rows, title, words=(0, 1))


def ranking_table(ranking: pd.DataFrame) -> Table:
    error = Notice("Standard error", "标准误")
    header: list[Text] = [
        Notice("Ranking", "排序依据"), Notice("Bought at the", "买入时点"), terms.DAYS, "Rank IC", error,
        Notice("Top less bottom fifth", "多空收益（前后各 20%）"), error,
    ]  # fmt: skip
    rows = [
        [
            _RANKINGS.get(row.ranking, row.ranking),
            _RANKINGS[row.entry],
            str(row.days),
            figure(row.rank_ic, "+.3f"),
            figure(row.rank_ic_error, ".3f"),
            change(row.top_minus_bottom, 3),
            figure(row.top_minus_bottom_error, ".3%"),
        ]
        for row in ranking.itertuples()
    ]
    title = Notice("Ranking the stocks each day, before costs", "每日截面排序（未计交易成本）")
    return Table(header, rows, title, words=(0, 1))
