"""The chart of a search for hyperparameters."""

import pandas as pd

from imfcast.notice import Notice
from imfcast.reports.charts import Chart, Line, Panel, colour_of
from imfcast.reports.language import Language
from imfcast.reports.rendering import svg_of
from imfcast.reports.terms import part_name
from imfcast.results import Tuning


def tuning_chart(result: Tuning, language: Language) -> str:
    """Each component's least loss so far, as an SVG file."""
    losses = result.trials.pivot_table("loss", "trial", "component", sort=False)
    best = losses.cummin() / losses.iloc[0]
    lines = [Line(part_name(part), best[part].to_numpy(), colour_of(at)) for at, part in enumerate(best)]
    title = Notice(
        "Least validation loss by trial, relative to the first", "各轮试验后的最低验证损失（以首轮为 1）"
    )
    return svg_of(Chart(title, pd.Index(best.index), [Panel(lines, ".3f")]), language, [])
