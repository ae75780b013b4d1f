"""The report of a reproduction: the paper's figures redrawn, with the leak-free result beside them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from imfcast.errors import Notice
from imfcast.papers.catalogue import LEAK_FREE, OWN_LAGS
from imfcast.reports import terms
from imfcast.reports.blocks import (
    Block,
    Callout,
    Cell,
    Column,
    Columns,
    Page,
    Paragraph,
    Section,
    Table,
    figure,
    figures,
    hit_rate,
    noted,
    price_form,
)
from imfcast.reports.charts import Chart, Level, Line, Panel, colour_of
from imfcast.reports.components import LOOKED_AHEAD, mode_panel, modes_chart, variance_chart
from imfcast.reports.rendering import html_of
from imfcast.reports.report import Report
from imfcast.reports.terms import Language, Text, phrase
from imfcast.results import Reproduction

_SPLITS = {
    "30% training": Notice("30% training", "训练集占 30%"),
    "70% training": Notice("70% training", "训练集占 70%"),
    "last 5 days": Notice("the last 5 days", "最后 5 个交易日"),
}
LOOKS_AHEAD = Notice(
    "Models marked * looked ahead: they were scaled, projected or decomposed with the test days in view, which "
    "no real evening allows.",
    "带 * 的模型使用了未来数据：归一化、主成分分析或分解时已经看到了测试集，这在实盘中无法做到。",
)


def reproduction_page(result: Reproduction, language: Language) -> Report:
    paper, days, seeds = result.paper, result.prices.index, result.scores["seeds"].max()
    name, first, last = terms.TARGETS[paper.target], f"{days[0]:%Y-%m-%d}", f"{days[-1]:%Y-%m-%d}"
    subtitle = Notice(
        f"The {name.en} of {result.symbol}, {first} to {last}, {len(days):,} days · seeds: {seeds}",
        f"{result.symbol} {name.zh}，{first} 至 {last}，共 {len(days):,} 个交易日 · 随机种子数：{seeds}",
    )
    blocks: list[Block] = [_summary(result), _claims(result)]
    if result.modifications:
        headline = Notice("This is not the paper's own experiment.", "本次运行与论文的实验设置不同。")
        blocks.insert(0, Callout(headline, result.modifications, "bad"))
    for split in _splits(result):
        title = phrase(Notice("The models compared", "模型比较"), _SPLITS[split], between=" · ")
        blocks.append(Section(title, [case_table(result, "real", split), *_comparison(result, split)]))
    if paper.decomposes:
        blocks.append(_control(result))
    blocks += [*noted(result.notices), *_preparation(result)]
    page = Page(Notice(f"Reproducing {paper.name}", f"论文复现：{paper.name}"), subtitle, blocks)
    split = _splits(result)[0]
    title = phrase(result.symbol, _SPLITS[split], Notice("* looked ahead", "* 使用了未来数据"), between=" · ")
    twins = _lines(result, split, [paper.name, LEAK_FREE + paper.name], title)
    return html_of(page, language, [result.symbol], twins)


def _splits(result: Reproduction) -> list[str]:
    """The longest training first."""
    return list(reversed(result.paper.splits(len(result.prices))))


def _named(model: str) -> Text:
    """A model of the paper's carries a mark wherever it is named, because it looked ahead."""
    if model == "naive":
        return Notice("naive", "朴素预测")
    if model.startswith(LEAK_FREE):
        return Notice(model, f"{model.removeprefix(LEAK_FREE)}（无泄漏）")
    return Notice(f"{model} *", f"{model.replace(' with own lags', '（含自身滞后值）')} *")


def _case(table: pd.DataFrame, series: str, split: str) -> pd.DataFrame:
    return table[(table["series"] == series) & (table["split"] == split)]


def _summary(result: Reproduction) -> Callout:
    name, split = result.paper.name, _splits(result)[0]
    ratios = _case(result.scores, "real", split).set_index("model")["rmse_vs_naive"]
    written, honest, where = ratios[name], ratios[LEAK_FREE + name], _SPLITS[split]
    headline = Notice(
        f"The paper's model has {written:.2f} times the error of the last close; "
        f"imfcast's leak-free version has {honest:.2f} ({where.en}).",
        f"按论文的做法，模型误差是朴素预测的 {written:.2f} 倍；imfcast 的无泄漏版本为 {honest:.2f} 倍（{where.zh}）。",
    )
    if not result.paper.decomposes:
        return Callout(headline, [LOOKS_AHEAD])
    lags = Notice(
        f"Given each component's own past as well (own lags), it reaches {ratios[OWN_LAGS]:.2f}. The control on "
        "shuffled returns, further down, shows how much of that is the look-ahead.",
        f"若再输入各分量自身的滞后值，误差为 {ratios[OWN_LAGS]:.2f} 倍。"
        "下文打乱收益率的对照实验说明了其中有多少来自未来数据。",
    )
    return Callout(headline, [lags, LOOKS_AHEAD])


def _claims(result: Reproduction) -> Table:
    holds, fails = Cell(Notice("holds", "成立"), tone="good"), Cell(Notice("fails", "不成立"), tone="bad")
    columns: list[Column] = [
        (terms.VERDICT, [holds if claim.holds else fails for claim in result.claims]),
        (
            Notice("The paper says", "论文的说法"),
            [Cell(claim.claim, tone="prose") for claim in result.claims],
        ),
        (Notice("Found here", "复现结果"), [Cell(claim.found, tone="prose") for claim in result.claims]),
    ]
    return Table.of(columns, words=(0, 1, 2))


def case_table(result: Reproduction, series: str, split: str) -> Table:
    rows = _case(result.scores, series, split)
    ratios = rows["rmse_vs_naive"]
    columns: list[Column] = [
        (terms.MODEL, [Cell(_named(model), tone="prose") for model in rows["model"]]),
        (terms.rmse_against("naive"), [replace(figure(r, ".2f"), bar=r / ratios.max()) for r in ratios]),
        (terms.HIT_RATE, map(hit_rate, rows["hit_rate"], rows["calls"])),
        *((name.upper(), figures(rows[name], ",.2f")) for name in ("mae", "mse", "rmse")),
        (Notice("Its SD over seeds", "RMSE 标准差"), figures(rows["rmse_sd"], ",.2f")),
        ("R²", figures(rows["r2"], ".3f")),
    ]
    return Table.of(columns, _SPLITS[split] if series == "shuffled" else "")


def _lines(
    result: Reproduction, split: str, models: Sequence[str], title: Text, returns: bool = False
) -> Chart:
    """The first seed's forecasts on the real series."""
    rows = _case(result.predictions, "real", split)
    rows = rows[rows["seed"] == rows["seed"].min()]
    days, order = rows[rows["model"] == "naive"], list(rows["model"].unique())
    base, width = days["reference"].to_numpy(), " thin" * (len(days) > 100)
    drawn: list[tuple[Text, pd.Series, str]] = [(terms.ACTUAL, days["actual"], "grey" if returns else "ink")]
    for model in models:
        style = "grey dashed" if model == "naive" else colour_of(order.index(model))
        drawn.append((_named(model), rows.loc[rows["model"] == model, "forecast"], style))
    marks = [
        Line(name, values.to_numpy() / base - 1 if returns else values.to_numpy(), style + width)
        for name, values, style in drawn
    ]
    panel = (
        Panel([Level(0), *marks], "+.2%", height=180)
        if returns
        else Panel(marks, price_form(base[0]), reach=rows["forecast"].tolist())
    )
    return Chart(title, pd.DatetimeIndex(days["date"]), [panel])


def _comparison(result: Reproduction, split: str) -> list[Block]:
    paper, honest = result.paper, LEAK_FREE + result.paper.name
    prices = [
        _lines(result, split, [paper.name, *paper.rivals], Notice("As the paper does it", "论文的做法")),
        _lines(result, split, ["naive", honest], Notice("Without looking ahead", "不使用未来数据")),
    ]
    if not paper.decomposes:
        return [Columns(prices), days_table(result, split)]
    returns = [
        _lines(
            result, split, [OWN_LAGS], Notice("In returns, looking ahead", "收益率视角：使用未来数据"), True
        ),
        _lines(result, split, [honest], Notice("In returns, without", "收益率视角：不使用未来数据"), True),
    ]
    modes = _modes(result, split)
    each: Block = modes if split == _splits(result)[0] else Section(modes.title, [modes], folded=True)
    return [Columns(prices), Columns(returns), each]


def days_table(result: Reproduction, split: str) -> Table:
    rows = _case(result.predictions, "real", split)
    table = rows.pivot_table("forecast", ["date", "actual"], "model", sort=False)
    form = price_form(result.prices.iloc[-1])
    return Table(
        [terms.DATE, terms.ACTUAL, *map(_named, table.columns)],
        [[f"{day:%Y-%m-%d}", *figures([actual, *row], form)] for (day, actual), row in table.iterrows()],
        caption=Notice(
            "The mean over seeds; the charts show the first seed.",
            "表中为各随机种子的均值；图中为第一个种子。",
        ),
    )


def _modes(result: Reproduction, split: str) -> Chart:
    rows = result.mode_predictions[result.mode_predictions["split"] == split]
    order, panels = list(result.predictions["model"].unique()), []
    for part, own in rows.groupby("component", sort=False):
        models = {model: own[own["model"] == model] for model in (result.paper.name, OWN_LAGS)}
        days = models[OWN_LAGS]
        marks = [Line(terms.ACTUAL, days["actual"].to_numpy(), "grey bold")]
        marks += [
            Line(_named(model), found["forecast"].to_numpy(), f"{colour_of(order.index(model))} thin")
            for model, found in models.items()
        ]
        panels.append(mode_panel(part, marks, ",.1f"))
    caption = Notice(
        "Even the actual components have looked ahead, which is why their own past foretells them so well.",
        "各分量的“实际值”本身就含有未来信息，所以用其自身的滞后值就能预测得很准。",
    )
    return Chart(
        Notice("Each IMF's prediction", "各分量的预测"), pd.DatetimeIndex(days["date"]), panels, caption
    )


def _control(result: Reproduction) -> Section:
    lead = Notice(
        "The same days in a random order, so that nothing can be foreseen. Whatever seems to beat the naive forecast "
        "here is the look-ahead at work.",
        "把同样的交易日随机打乱，序列便不含任何可预测的规律。此时若有模型看似优于朴素预测，那只能是未来数据在起作用。",
    )
    tables = [case_table(result, "shuffled", split) for split in _splits(result)]
    return Section(
        Notice("The control: shuffled returns", "对照实验：打乱收益率"), [Paragraph(lead), *tables]
    )


def _preparation(result: Reproduction) -> list[Block]:
    prices, form = result.prices, price_form(float(np.max(result.prices)))
    price = Chart(
        phrase(result.symbol, terms.TARGETS[result.paper.target]),
        prices.index,
        [Panel([Line("", prices.to_numpy(float), "ink thin")], form, height=280)],
    )
    blocks: list[Block] = [Columns([price, variance_chart(result.explained, result.kept)])]
    if result.paper.decomposes:
        title = Notice(
            "ICEEMDAN of the whole series (looked ahead)", "整段序列的 ICEEMDAN 分解（含未来信息）"
        )
        blocks.append(modes_chart(result.modes, title, LOOKED_AHEAD, form))
    return [Section(Notice("The paper's data and its preparation", "论文的数据与预处理"), blocks)]
