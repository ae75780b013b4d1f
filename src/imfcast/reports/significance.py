"""A backtest's further scores with their tests, as tables for the report and for the terminal."""

import math
from dataclasses import replace

import pandas as pd

from imfcast.errors import Notice
from imfcast.evaluation.scores import PINBALL_RIVALS, tested
from imfcast.evaluation.significance import LEVEL
from imfcast.reports import terms
from imfcast.reports.blocks import BLANK, Cell, Column, Table, figures, hit_rate, outcome, p_value
from imfcast.reports.terms import Text


def _with_p(ratios: pd.Series, p_values: pd.Series) -> list[Cell]:
    def cell(ratio: float, p: float) -> Cell:
        if not math.isfinite(p):
            return BLANK
        return Cell(f"{ratio:.3f} ({p_value(p).text})", ratio, outcome(ratio, p).tone)

    return list(map(cell, ratios, p_values))


def _direction(p: float, calls: float) -> Cell:
    """Calls that are too few, or that all go one way, cannot be tested."""
    if calls > 0 and math.isnan(p):
        return Cell(Notice("untestable", "无法检验"), math.nan, "faint")
    return p_value(p)


def _in_the_set(p_values: pd.Series) -> Column:
    def cell(p: float) -> Cell:
        if not math.isfinite(p):
            return BLANK
        en, zh = ("yes", "是") if p >= LEVEL else ("no", "否")
        return Cell(Notice(f"{en} ({p_value(p).text})", f"{zh} ({p_value(p).text})"), -p)

    return Notice("Among the best (p)", "属于最优集合 (p)"), list(map(cell, p_values))


def _table(board: pd.DataFrame, columns: list[Column], title: Text, caption: Text) -> list[Table]:
    """Less the columns and the models that have nothing to show."""
    filled = [(name, list(cells)) for name, cells in columns]
    filled = [(name, cells) for name, cells in filled if any(cell is not BLANK for cell in cells)]
    table = Table.of([(terms.MODEL, board["model"]), *filled], title, caption)
    rows = [row for row in table.rows if any(cell is not BLANK for cell in row[1:])]
    return [replace(table, rows=rows)] if rows else []


def _centre_table(board: pd.DataFrame) -> list[Table]:
    calls, raw_calls = board["calls"], board["raw_calls"]
    against_regression = _with_p(*tested(board, "regression"))
    raw_against_naive = _with_p(board["raw_rmse_vs_naive"], board["raw_dm_p_adjusted"])
    columns: list[Column] = [
        (Notice("Direction p", "方向检验 p"), map(_direction, board["pt_p_adjusted"], calls)),
        (Notice("vs regression (p)", "相对回归基准 (p)"), against_regression),
        _in_the_set(board["mcs_p"]),
        (Notice("Weight", "权重"), figures(board["weight"], ".2f")),
        (Notice("Raw vs naive (p)", "未收缩：相对朴素预测 (p)"), raw_against_naive),
        (
            Notice("Raw hit rate (calls)", "未收缩：命中率 (次数)"),
            map(hit_rate, board["raw_hit_rate"], raw_calls),
        ),
        (
            Notice("Raw direction p", "未收缩：方向检验 p"),
            map(_direction, board["raw_pt_p_adjusted"], raw_calls),
        ),
    ]
    caption = Notice(
        "Raw is the networks' sum before the weight shrinks it. Direction is Pesaran and Timmermann's test, "
        "which needs calls that go both ways.",
        "未收缩指乘以权重之前各网络的预测之和。方向检验为 Pesaran-Timmermann 检验，要求既有看涨也有看跌的预测。",
    )
    return _table(board, columns, Notice("Tests of the forecast", "预测值的检验"), caption)


def _band_table(board: pd.DataFrame) -> list[Table]:
    columns: list[Column] = []
    for rival in PINBALL_RIVALS:
        ratios = _with_p(board[f"pinball_vs_{rival}"], board[f"pinball_p_{rival}_adjusted"])
        columns.append((Notice(f"Pinball vs {rival} (p)", f"分位数损失：相对 {rival} (p)"), ratios))
    columns.append(_in_the_set(board["mcs_p_pinball"]))
    for band in (80, 95):
        columns.append((Notice(f"{band}% p", f"{band}% 覆盖 p"), map(p_value, board[f"kupiec_p{band}"])))
    columns.append((Notice("Runs p", "连续越界 p"), map(p_value, board["christoffersen_p80"])))
    caption = Notice(
        "A small 80% or 95% p says that the band holds too many or too few (Kupiec), and a small runs p that the "
        "80% band's misses are not independent (Christoffersen).",
        "80% 或 95% 覆盖 p 值小，说明区间覆盖率偏高或偏低（Kupiec 检验）；连续越界 p 值小，说明 80% 区间的越界"
        "并不独立（Christoffersen 检验）。",
    )
    return _table(board, columns, Notice("Tests of the bands", "区间的检验"), caption)


def significance_tables(board: pd.DataFrame) -> list[Table]:
    """Of the leaderboard's rows for one target and step."""
    return [*_centre_table(board), *_band_table(board)]
