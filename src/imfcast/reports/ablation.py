"""A backtest's account of a model's parts: what each adds, and how each component was forecast."""

import pandas as pd

from imfcast.errors import Notice
from imfcast.evaluation.ablation import LOSSES
from imfcast.reports import terms
from imfcast.reports.blocks import Block, Cell, Column, Section, Table, figures, p_value
from imfcast.reports.charts import Chart, Line
from imfcast.reports.components import mode_panel
from imfcast.reports.terms import Text, phrase
from imfcast.results import Backtest

_DAYS_DRAWN = 120
_PARTS = {
    "pca": Notice("PCA", "主成分分析"),
    "decomposition": Notice("Decomposition", "分解"),
    "indicators": Notice("Indicators", "技术指标"),
}
_VERDICTS = {
    "helps": Cell(Notice("helps", "有帮助"), 0, "good"),
    "no real difference": Cell(Notice("no real difference", "无显著差异"), 1),
    "mixed": Cell(Notice("mixed", "有利有弊"), 2),
    "hurts": Cell(Notice("hurts", "有损害"), 3, "bad"),
}


def ablation_section(result: Backtest) -> list[Block]:
    if result.ablation.empty:
        return []
    parts = result.ablation
    columns: list[Column] = [
        (Notice("Part", "组成部分"), [_PARTS.get(part, part) for part in parts["part"]]),
        (terms.TARGET, map(terms.target_title, parts["target"])),
        (terms.STEP, map(str, parts["step"])),
    ]
    names: list[Text] = [Notice("Raw RMSE", "收缩前 RMSE"), "RMSE", terms.PINBALL]
    for loss, name in zip(LOSSES, names, strict=True):
        columns += [(name, figures(parts[loss], ".4f")), ("p", map(p_value, parts[f"{loss}_p"]))]
    columns.append((terms.VERDICT, parts["verdict"].map(_VERDICTS)))
    caption = Notice(
        "The whole model's loss over its loss without the part: under 1, the part helps. Raw is the networks' sum "
        "before shrinking. p is the Diebold-Mariano test's, corrected for the whole table.",
        "表中为完整模型的损失除以去掉该部分后的损失，小于 1 表示该部分有帮助。“收缩前”指乘以权重之前的神经网络之和。"
        "p 为 Diebold-Mariano 检验的 p 值，已对全表做多重比较校正。",
    )
    table = Table.of(columns, caption=caption, words=(0, 1))
    return [Section(Notice("What each part adds", "各部分的作用"), [table])]


def components_section(result: Backtest) -> list[Block]:
    if result.components.empty:
        return []
    scores = result.components[result.components["step"] == 1]
    ratios = scores.pivot_table("rmse_vs_no_change", "component", "model", sort=False)
    table = Table(
        [terms.COMPONENT, *ratios.columns],
        [[terms.part_name(part), *figures(row, ".3f")] for part, row in ratios.iterrows()],
        Notice("RMSE over that of no change, one day ahead", "次日 RMSE 与“不变”预测之比"),
        Notice(
            "Slow components are smooth, and so predictable even in a random walk. Their errors do not cancel in "
            "the sum, so a small ratio here is no skill at the price.",
            "低频分量十分平滑，即使是随机游走也容易预测；但各分量的误差相加后并不抵消，因此比值小不代表能预测价格。",
        ),
    )
    chart = _components_chart(result.component_forecasts)
    return [Section(Notice("Each component", "各分量的预测"), [table, chart])]


def _components_chart(forecasts: pd.DataFrame) -> Chart:
    """Of the first symbol and model."""
    symbol, model = forecasts.iloc[0][["symbol", "model"]]
    own = forecasts[
        (forecasts["symbol"] == symbol) & (forecasts["model"] == model) & (forecasts["step"] == 1)
    ]
    parts = {part: rows.tail(_DAYS_DRAWN) for part, rows in own.groupby("component", sort=False)}
    panels = []
    for part, rows in parts.items():
        actual, forecast = rows[["actual", "forecast"]].to_numpy().T
        panels.append(
            mode_panel(part, [Line(terms.ACTUAL, actual, "ink thin"), Line(terms.FORECAST, forecast)])
        )
    title = phrase(
        Notice("Each component's change in a day", "各分量的单日变化"), symbol, model, between=" · "
    )
    return Chart(title, pd.DatetimeIndex(next(iter(parts.values()))["date"]), panels)
