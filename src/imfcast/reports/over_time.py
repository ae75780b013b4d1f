"""How a backtest's models did as the days went by, from scored rows of one target and step."""

import numpy as np
import pandas as pd

from imfcast.errors import Notice
from imfcast.evaluation.scores import covered
from imfcast.reports import terms
from imfcast.reports.charts import Chart, Level, Line, Mark, Panel

_WINDOW = 60  # days


def _by_day(rows: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """By date, a column a model: the mean over the symbols."""
    return values.groupby([rows["date"], rows["model"]]).mean().unstack()


def _lines(table: pd.DataFrame, colours: dict[str, str]) -> list[Line]:
    return [Line(model, table[model].to_numpy(float), colours[model]) for model in colours if model in table]


def cumulative_error_chart(rows: pd.DataFrame, rival: str, colours: dict[str, str]) -> Chart:
    # In log returns, so that a dear stock or a dear year counts no more than a cheap one.
    totals = _by_day(rows, np.log(rows["forecast"] / rows["actual"]) ** 2).fillna(0).cumsum()
    excess = totals.sub(totals[rival], axis=0) / (totals[rival].iloc[-1] or 1.0)
    name = terms.RIVALS[rival]
    return Chart(
        Notice(f"Cumulative error, against the {name.en}", f"相对{name.zh}的累计误差"),
        totals.index,
        [Panel([Level(0), *_lines(excess.drop(columns=["naive", rival]), colours)], "+.2%", height=220)],
        Notice(
            "Each model's squared errors less the baseline's, added up, as a share of the baseline's total. "
            "Below zero is better. Skill is a steady fall; one lucky day is a single step. "
            "A line lies flat while its model forecasts just what the baseline does, as networks without skill do.",
            "各模型的平方误差减去基准的平方误差后逐日累加，以基准的总误差为 100%。"
            "低于零表示更好。真正的预测能力表现为持续下行，偶然的运气只是一级台阶。"
            "线条走平表示预测与基准完全相同，神经网络没有预测能力时即是如此。",
        ),
    )


def coverage_chart(rows: pd.DataFrame, colours: dict[str, str]) -> Chart:
    panels = []
    for band in (80, 95):
        daily = _by_day(rows, covered(rows, band))
        window = max(1, min(_WINDOW, len(daily) // 2))
        rolling = daily.rolling(window).mean().iloc[window - 1 :]
        marks: list[Mark] = [Level(band / 100), *_lines(rolling, colours)]
        panels.append(Panel(marks, ".0%", terms.interval(band), height=110))
    return Chart(
        Notice("Coverage over time", "区间覆盖率的变化"),
        rolling.index,
        panels,
        Notice(
            f"How often each interval held the price in the {window} days before. It should stay near the dashed line.",
            f"此前 {window} 个交易日里，区间包含实际价格的比例。理想情况下应在虚线附近。",
        ),
    )
