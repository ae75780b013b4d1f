"""The tables of a backtest's report."""

import numpy as np
import pandas as pd

from imfcast.errors import Notice
from imfcast.evaluation.scores import rival_for, tested
from imfcast.evaluation.significance import LEVEL
from imfcast.ranking.model import BASELINES
from imfcast.reports import terms
from imfcast.reports.blocks import (
    BLANK,
    Cell,
    Column,
    Table,
    change,
    figure,
    figures,
    hit_rate,
    outcome,
    p_value,
)
from imfcast.reports.forecast_tables import Row
from imfcast.reports.terms import Text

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


def _verdict(row: Row) -> Cell:
    rival = rival_for(row.target)
    if row.model in ("naive", rival):
        return Cell(Notice("baseline", "基准"), np.nan, "faint")
    if row.symbols == 1:
        return outcome(*tested(row, rival))
    wins = getattr(row, f"beats_{rival}")
    text = Notice(f"better on {wins} of {row.symbols}", f"{row.symbols} 个中 {wins} 个显著更好")
    return Cell(text, -wins, "good" if wins else "")


def leaderboard_table(board: pd.DataFrame, title: Text, caption: Text = "") -> Table:
    """One target and step."""
    rival = rival_for(board["target"].iloc[0])
    form = ",.2f" if board["mae"].max() >= 1 else ".4f"
    ratios, p_values = tested(board, rival)
    columns: list[Column] = [
        (terms.MODEL, board["model"]),
        (terms.VERDICT, map(_verdict, board.itertuples())),
        (terms.rmse_against(rival), figures(ratios, ".3f")),
        ("p", map(p_value, p_values)),
        *((terms.held(band), figures(board[f"coverage{band}"], ".0%")) for band in (80, 95)),
        (terms.PINBALL, figures(board["pinball_vs_naive"], ".3f")),
        ("MAE", figures(board["mae"], form)),
        ("RMSE", figures(board["rmse"], form)),
        ("MAPE", figures(board["mape"] / 100, ".2%")),
        ("R²", figures(board["r2"], ".3f")),
    ]
    if rival == "naive":  # a high is nearly always above the last close, so its direction is no test
        columns.insert(4, (terms.HIT_RATE, map(hit_rate, board["hit_rate"], board["calls"])))
    return Table.of(columns, title, caption, words=(0, 1), sortable=True)


def symbols_table(scores: pd.DataFrame, symbols: list[str], models: list[str]) -> Table:
    """One target and step, a row a symbol and a column a model."""
    rival = rival_for(scores["target"].iloc[0])
    found = {(row.symbol, row.model): row for row in scores.itertuples()}
    days = dict(zip(scores["symbol"], scores["n"], strict=True))

    def ratio(symbol: str, model: str) -> Cell:
        if (symbol, model) not in found:
            return BLANK
        value, adjusted = tested(found[symbol, model], rival)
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
    columns: list[Column] = [
        (terms.MODEL, pairs["model"]),
        (Notice("Against", "对比模型"), pairs["rival"]),
        (terms.TARGET, pairs["target"].map(terms.TARGETS)),
        (Notice("RMSE ratio", "RMSE 比值"), figures(pairs["rmse_ratio"], ".3f")),
        ("p", map(p_value, pairs["dm_p_adjusted"])),
        (terms.VERDICT, map(outcome, pairs["rmse_ratio"], pairs["dm_p_adjusted"])),
        (Notice("Raw RMSE ratio", "未收缩的 RMSE 比值"), figures(pairs["raw_rmse_ratio"], ".3f")),
        ("p", map(p_value, pairs["raw_dm_p_adjusted"])),
        (Notice("Pinball ratio", "分位数损失比值"), figures(pairs["pinball_ratio"], ".3f")),
        ("p", map(p_value, pairs["pinball_p_adjusted"])),
    ]
    return Table.of(columns, words=(0, 1, 2), sortable=True)


def seeds_table(seeds: pd.DataFrame) -> Table:
    spread = [Notice("Mean", "均值"), Notice("SD", "标准差"), Notice("Least", "最小"), Notice("Most", "最大")]
    columns: list[Column] = [
        (terms.MODEL, seeds["model"]),
        (terms.TARGET, seeds["target"].map(terms.TARGETS)),
        (terms.STEP, map(str, seeds["step"])),
        *((name, figures(seeds[name.en.lower()], ".4f")) for name in spread),
    ]
    count = seeds["seeds"].max()
    title = Notice(f"RMSE relative to naive, over {count} seeds", f"{count} 个随机种子下相对朴素预测的 RMSE")
    return Table.of(columns, title, words=(0, 1))


def ranking_table(ranking: pd.DataFrame) -> Table:
    error, spread = Notice("Standard error", "标准误"), ranking["top_minus_bottom"]
    columns: list[Column] = [
        (Notice("Ranking", "排序依据"), [_RANKINGS.get(name, name) for name in ranking["ranking"]]),
        (Notice("Bought at the", "买入时点"), ranking["entry"].map(_RANKINGS)),
        (terms.DAYS, map(str, ranking["days"])),
        ("Rank IC", figures(ranking["rank_ic"], "+.3f")),
        (error, figures(ranking["rank_ic_error"], ".3f")),
        (Notice("Top less bottom fifth", "多空收益（前后各 20%）"), [change(value, 3) for value in spread]),
        (error, figures(ranking["top_minus_bottom_error"], ".3%")),
    ]
    title = Notice("Ranking the stocks each day, before costs", "每日截面排序（未计交易成本）")
    return Table.of(columns, title, words=(0, 1))
