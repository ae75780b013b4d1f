"""The report of a search for hyperparameters."""

import pandas as pd

from imfcast.errors import Notice
from imfcast.reports.blocks import Column, Page, Table, figures
from imfcast.reports.charts import Chart, Line, Panel, colour_of
from imfcast.reports.rendering import html_of
from imfcast.reports.report import Report
from imfcast.reports.terms import COMPONENT, Language, part_name
from imfcast.results import SEARCHED, Tuning


def best_table(result: Tuning) -> Table:
    best = result.best
    columns: list[Column] = [
        (COMPONENT, map(part_name, best["component"])),
        *((key, figures(best[key], ".3g")) for key in SEARCHED),
        (Notice("Loss / before", "损失 / 调参前"), figures(best["loss_ratio"], ".3f")),
    ]
    seen = result.settings.training.tuned_until
    caption = Notice(
        f"The losses are of the days that chose these settings, up to {seen}. Backtest later days for a fair figure.",
        f"这些损失来自用于选参的交易日（截至 {seen}），因此偏于乐观。请对其后的交易日做回测。",
    )
    return Table.of(columns, Notice("The best settings", "最优参数"), caption)


def tuning_page(result: Tuning, language: Language) -> Report:
    chart = _chart(result)
    page = Page(Notice("Tuning", "调参"), result.settings.model, [best_table(result), chart])
    return html_of(page, language, [], chart)


def _chart(result: Tuning) -> Chart:
    losses = result.trials.pivot_table("loss", "trial", "component", sort=False)
    best = losses.cummin() / losses.iloc[0]
    lines = [Line(part_name(part), best[part].to_numpy(), colour_of(at)) for at, part in enumerate(best)]
    title = Notice(
        "Least validation loss by trial, relative to the first", "各轮试验后的最低验证损失（以首轮为 1）"
    )
    return Chart(title, pd.Index(best.index), [Panel(lines, ".3f")])
