"""The charts of a decomposition and of a PCA, which several reports share."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from imfcast.arrays import Floats
from imfcast.errors import Notice
from imfcast.reports.charts import Bars, Chart, Dots, Line, Panel
from imfcast.reports.terms import Text, part_name

_MODE_HEIGHT = 72
LOOKED_AHEAD = Notice(
    "These were computed from the whole series at once, so each day's value depends on the days after it."
    " They describe the past, and are no input for a forecast or a backtest.",
    "这些分量由整段序列一次分解得到，每一天的数值都用到了其后的数据。"
    "它们只能用于描述历史，不能作为预测或回测的输入。",
)


def mode_panel(part: str, lines: Sequence[Line], form: str = "+.2%") -> Panel:
    """Several readings of one component."""
    return Panel(lines, form, part_name(part), height=_MODE_HEIGHT + 16)


def modes_chart(
    modes: pd.DataFrame, title: Text, caption: Text, form: str, notes: Mapping[str, Text] | None = None
) -> Chart:
    panels = [
        Panel(
            [Line("", modes[part].to_numpy(float), "blue thin" if len(modes) > 400 else "blue")],
            form,
            part_name(part),
            (notes or {}).get(part, ""),
            _MODE_HEIGHT,
        )
        for part in modes.columns
    ]
    return Chart(title, modes.index, panels, caption)


def variance_chart(explained: Floats, kept: int) -> Chart:
    taken, total = np.arange(len(explained)) < kept, explained.cumsum()
    marks = (
        Bars(Notice("Kept", "保留"), np.where(taken, explained, np.nan)),
        Bars(Notice("Dropped", "舍弃"), np.where(taken, np.nan, explained), "grey"),
        Line(Notice("Cumulative", "累计"), total, "orange"),
        Dots(Notice("Cut-off", "截断点"), np.where(np.arange(len(total)) == kept - 1, total, np.nan)),
    )
    return Chart(
        Notice("Variance by principal component", "各主成分的方差贡献率"),
        pd.RangeIndex(1, len(explained) + 1),
        [Panel(marks, ".1%", height=220)],
        Notice(
            f"The first {kept} of {len(explained)} hold {total[kept - 1]:.1%} of the indicators' variance.",
            f"{len(explained)} 个主成分中，前 {kept} 个解释了指标 {total[kept - 1]:.1%} 的方差。",
        ),
    )
