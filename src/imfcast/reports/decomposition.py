"""The report of `imfcast decompose`."""

import math
from dataclasses import replace

from imfcast.errors import Notice
from imfcast.evaluation.mode_study import Study
from imfcast.reports import terms
from imfcast.reports.blocks import (
    Block,
    Callout,
    Cell,
    Column,
    Page,
    Paragraph,
    Section,
    Table,
    figure,
    figures,
    noted,
    price_form,
)
from imfcast.reports.charts import Chart, Line, Panel
from imfcast.reports.components import LOOKED_AHEAD, mode_panel, modes_chart
from imfcast.reports.rendering import html_of
from imfcast.reports.report import Report
from imfcast.reports.terms import Language, Text, phrase


def decomposition_page(study: Study, language: Language) -> Report:
    series, days, count = study.series, study.close.index, study.modes.shape[1] - 1
    first, last, form = f"{days[0]:%Y-%m-%d}", f"{days[-1]:%Y-%m-%d}", price_form(study.close.iloc[-1])
    method = study.method.upper()
    subtitle = Notice(
        f"{method} of the close, {first} to {last}, {len(days):,} days · {count} IMFs and a residue",
        f"收盘价的 {method} 分解，{first} 至 {last}，共 {len(days):,} 个交易日 · {count} 个 IMF 和 1 个残差项",
    )
    notes = {row.Index: _note(row.period, row.variance_share) for row in study.summary.itertuples()}
    caption = Notice(
        "They add up to the close, adjusted to the last day's terms.",
        "各分量之和等于收盘价（已按最后一日前复权）。",
    )
    chart = modes_chart(
        study.modes, Notice("The close and its components", "收盘价及其分量"), caption, form, notes
    )
    price = Panel(
        [Line("", study.close.to_numpy(float), "ink thin")], form, terms.target_title("close"), height=140
    )
    blocks: list[Block] = [
        Callout(
            Notice("Whole-series IMFs have looked ahead.", "整段分解的分量含有未来信息。"),
            [LOOKED_AHEAD],
            "bad",
        ),
        replace(chart, panels=[price, *chart.panels]),
        modes_table(study),
        revisions_section(study),
        *noted(series.notices),
    ]
    return html_of(Page(terms.title_of(series), subtitle, blocks), language, [series.symbol])


def _note(period: float, share: float) -> Notice:
    swing = Notice(f"about {period:,.0f} days", f"周期约 {period:,.0f} 天") if math.isfinite(period) else ""
    return phrase(swing, Notice(f"{share:.2%} of the variance", f"方差占比 {share:.2%}"), between=" · ")


def modes_table(study: Study) -> Table:
    summary = study.summary
    shares = [replace(figure(share, ".2%"), bar=share) for share in summary["variance_share"]]
    columns: list[Column] = [
        (terms.COMPONENT, map(terms.part_name, summary.index)),
        (Notice("Period, trading days", "平均周期（交易日）"), figures(summary["period"], ",.1f")),
        (Notice("Variance share", "方差占比"), shares),
        (Notice("Sample entropy", "样本熵"), figures(summary["sample_entropy"], ".2f")),
    ]
    caption = Notice(
        "The period is twice the days per zero crossing. A share is of the sum of the components' variances. "
        "IMFs of like sample entropy are the ones to add up with decomposition.bands.",
        "平均周期为相邻过零点间隔的两倍。方差占比的分母是各分量的方差之和。"
        "样本熵相近的 IMF 适合用 decomposition.bands 合并。",
    )
    return Table.of(columns, caption=caption)


def revisions_section(study: Study) -> Section:
    revisions = study.revisions
    lead = Notice(
        f"A forecast may use only what was known on its day, so imfcast decomposes the log prices of a trailing "
        f"window of {revisions.window} days anew every day. A component's latest value is its least certain: it "
        "changes once later days are known.",
        f"预测只能使用当时已知的数据，因此 imfcast 每天都对最近 {revisions.window} 个交易日的对数价格重新分解。"
        "分量的最新数值恰恰最不可靠：后面的数据一到，它就会被修正。",
    )
    panels = []
    for part in revisions.first:
        later = Line(Notice("With hindsight", "事后的数值"), revisions.latest[part].to_numpy())
        first = Line(Notice("As read on the day", "当日的数值"), revisions.first[part].to_numpy(), "orange")
        panels.append(mode_panel(part, [later, first]))
    chart = Chart(
        Notice("Each day's value, then and now", "每日数值：当时与现在"),
        revisions.first.index,
        panels,
        Notice(
            "Hindsight is the last day's window. The lines must meet on the last day, which has yet to be revised.",
            "“事后的数值”取自最后一日的窗口。最后一日尚未被修正，所以两条线在该日必然重合。",
        ),
    )
    lags = [Notice(f"After {lag} day{'s' * (lag > 1)}", f"{lag} 天后") for lag in revisions.sizes]
    rows: list[list[Cell | Text]] = [
        [terms.part_name(part), *figures(sizes, ".0%")] for part, sizes in revisions.sizes.iterrows()
    ]
    caption = Notice(
        "The root mean square of the change in a day's value, relative to the component's standard deviation. "
        "At 100%, the revision is as large as the swing itself.",
        "某日数值被修正幅度的均方根，除以该分量的标准差。达到 100% 表示修正幅度与分量本身的波动一样大。",
    )
    table = Table([terms.COMPONENT, *lags], rows, Notice("The size of the revisions", "修正的幅度"), caption)
    return Section(
        Notice("How the latest values get revised", "最新数值如何被修正"), [Paragraph(lead), chart, table]
    )
