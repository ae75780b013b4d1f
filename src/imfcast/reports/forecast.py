"""The report of a forecast: one symbol's, or a watchlist's overview that leads to each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from imfcast.data.instrument import PRICES
from imfcast.errors import Notice
from imfcast.evaluation.scores import rival_for, tested
from imfcast.evaluation.verdict import trusted
from imfcast.reports import terms
from imfcast.reports.blocks import (
    BLANK,
    MOST_IN_FULL,
    Block,
    Callout,
    Card,
    Cards,
    Cell,
    Page,
    Paragraph,
    Table,
    change,
    figure,
    noted,
    outcome,
    price_form,
    span,
)
from imfcast.reports.charts import Chart
from imfcast.reports.explanation import explanation
from imfcast.reports.forecast_tables import Row, by_target, change_of, day_of, interval_of, steps_table
from imfcast.reports.outcomes import RECENT_DAYS, fan_chart
from imfcast.reports.rendering import html_of
from imfcast.reports.report import Report
from imfcast.reports.risk import book_section, touch_section
from imfcast.reports.terms import Language, Text, phrase
from imfcast.results import Forecast

_NEARLY_NO_WEIGHT = 0.05
_LAST_CLOSE = Notice("Last close", "最新收盘价")
_SOURCES_ZH = {"file": "文件", "sample": "示例数据"}


def forecast_page(forecasts: Sequence[Forecast], language: Language) -> Report:
    views = [_View(found) for found in forecasts]
    members = [view.page(in_full=len(views) <= MOST_IN_FULL) for view in views]
    page = members[0] if len(views) == 1 else _watchlist(views, members)
    page = replace(page, blocks=[*page.blocks, *book_section(forecasts[0].book)])
    fan = views[0].fan()
    lead = replace(fan, title=phrase(members[0].title, fan.title, between=" · "))
    return html_of(page, language, [found.series.symbol for found in forecasts], lead)


class _View:
    """One symbol's forecast, read once for its page and for its line in the overview."""

    def __init__(self, found: Forecast) -> None:
        self.found, self.targets = found, by_target(trusted(found.table, found.scores, found.label))
        self.target, self.rows = next(iter(self.targets.items()))
        self.first, self.last = self.rows[0], self.rows[-1]
        self.form = price_form(self.first.reference)
        recent = found.series.bars.iloc[-RECENT_DAYS:]
        factors = recent["factor"].to_numpy()
        self.days = recent.index
        # In the terms of the last day, so that a split is no cliff.
        self.prices = np.column_stack([recent[name].to_numpy() * factors / factors[-1] for name in PRICES])
        self.rival = rival_for(self.target, found.label)
        own = (row for row in found.scores.itertuples() if row.model == found.label and row.step == 1)
        self.score: Row | None = next((row for row in own if row.target == self.target), None)
        self.ratio, p = map(float, tested(self.score, self.rival) if self.score else (np.nan, np.nan))
        self.outcome = outcome(self.ratio, p)

    def page(self, in_full: bool) -> Page:
        series, label, origin = self.found.series, self.found.label, f"{self.first.origin:%Y-%m-%d}"
        subtitle = Notice(
            f"Forecast from the close of {origin} · model: {label} · source: {series.source}",
            f"基于 {origin} 收盘数据的预测 · 模型：{label} · 数据来源：{_SOURCES_ZH.get(series.source, series.source)}",
        )
        blocks: list[Block] = [self.fan(), *map(steps_table, self.targets.values()), *noted(series.notices)]
        blocks += touch_section(self.found.levels, self.found.touches)
        blocks = [self.cards(), self.trust(), *blocks, *(explanation(self.found) if in_full else ())]
        return Page(terms.title_of(series), subtitle, blocks)

    def cards(self) -> Cards:
        first, last = self.first, self.last
        moved = change(self.prices[-1, 3] / self.prices[-2, 3] - 1)

        def likely(row: Row) -> Card:
            label = phrase(terms.interval(80), day_of(row)[5:], between=" · ")
            return Card(label, span(row.lo80, row.hi80, self.form).text, interval_of(row).text)

        cards = [
            Card(_LAST_CLOSE, format(first.reference, self.form), moved.text, moved.tone),
            Card(
                phrase(terms.forecast_of(self.target), day_of(first)[5:], between=" · "),
                figure(first.forecast, self.form).text,
                change_of(first).text,
                change_of(first).tone,
            ),
            likely(first),
            likely(last) if last is not first else Card(terms.CHANCE_ABOVE, figure(first.p_up, ".0%").text),
        ]
        return Cards(cards)

    def trust(self) -> Callout:
        tone, rival = self.outcome.tone, terms.RIVALS[self.rival]
        if self.score is None:
            headline = Notice("This forecast is untested.", "该预测尚未经过检验。")
        elif tone == "good":
            headline = Notice(
                f"This model has beaten the {rival.en} on days it had not seen.",
                f"在未见过的交易日上，该模型显著优于{rival.zh}。",
            )
        elif tone == "bad":
            headline = Notice(
                f"Distrust the centre line: it did worse than the {rival.en}.",
                f"请勿依赖预测中值：它的表现不如{rival.zh}。",
            )
        else:
            headline = Notice(
                "Read this as a range of likely prices, not as a call on the direction.",
                "请把它看作价格可能的波动范围，而不是对涨跌方向的判断。",
            )
        lines = list(dict.fromkeys(self.found.verdicts))
        learned = self.found.model.learned
        if learned and self.target == "close" and learned.weights["close"].max() < _NEARLY_NO_WEIGHT:
            flat = Notice(
                "The networks showed no skill at the close on validation days, or next to none, so the forecast stays "
                "at the last close.",
                "神经网络在验证集上对收盘价几乎没有表现出预测能力，因此预测值停留在最新收盘价附近。",
            )
            lines.insert(0, flat)
        return Callout(headline, lines, tone if tone != "faint" else "")

    def fan(self) -> Chart:
        closes_only = (self.prices[:, 1] == self.prices[:, 2]).all()
        return fan_chart(self.days, self.prices[:, 3] if closes_only else self.prices, self.targets)

    def line(self, position: int, steps: int) -> dict[Text, Cell | Text]:
        """Its cells in the overview, by their headings."""
        notes, closes = len(self.found.series.notices), self.prices[:, 3]
        return {
            terms.SYMBOL: Cell(terms.title_of(self.found.series), member=position),
            Notice(f"{RECENT_DAYS} days", f"近 {RECENT_DAYS} 日"): Cell(
                "", closes[-1] / closes[0], spark=closes
            ),
            terms.LAST_BAR: f"{self.first.origin:%Y-%m-%d}",
            _LAST_CLOSE: figure(self.first.reference, self.form),
            terms.day_ahead(1): change_of(self.first),
            terms.day_ahead(steps): change_of(self.last),
            terms.interval(80): interval_of(self.last),
            terms.CHANCE_UP: figure(self.last.p_up, ".0%"),
            terms.rmse_against(self.rival): figure(self.ratio, ".3f"),
            terms.VERDICT: self.outcome,
            Notice("Notes", "提示"): Cell(str(notes), notes, "bad") if notes else BLANK,
        }


def _watchlist(views: Sequence[_View], members: Sequence[Page]) -> Page:
    first, count = views[0], len(views)
    steps = len(first.rows)
    name = terms.TARGETS[first.target]
    origin = max(view.first.origin for view in views)
    models = ", ".join(dict.fromkeys(view.found.label for view in views))
    better = sum(view.outcome.tone == "good" for view in views)
    headline = Notice(
        f"{better} of {count} beat the {terms.RIVALS[first.rival].en} on held-out days.",
        f"{count} 个标的中，有 {better} 个在留出样本上显著优于{terms.RIVALS[first.rival].zh}。",
    )
    advice = Notice(
        "Where there is no real difference, read the interval and not the direction. Among many symbols, "
        "a few will look better by luck.",
        "没有显著差异时，请看区间而不是涨跌方向。标的较多时，难免有少数仅凭运气显得更好。",
    )
    caption = Notice(
        f"Forecasts of the {name.en} as changes from the last close; the interval and the chance are for day {steps}. "
        "Click a heading to sort, or a symbol for its chart.",
        f"表中为{name.zh}预测相对最新收盘价的涨跌幅；区间和概率对应第 {steps} 天。点击表头排序，点击代码查看图表。",
    )
    lines = [view.line(position, steps) for position, view in enumerate(views)]
    header, rows = list(lines[0]), [list(line.values()) for line in lines]
    on_a_phone = (terms.SYMBOL, _LAST_CLOSE, terms.day_ahead(steps), terms.interval(80))
    minor = tuple(position for position, title in enumerate(header) if title not in on_a_phone)
    table = Table(header, rows, caption=caption, words=(0, 1), sortable=True, minor=minor)
    blocks: list[Block] = [Callout(headline, [advice]), table]
    if count > MOST_IN_FULL:
        shortened = Notice(
            "To keep this file small, the components and the PCA are left out. imfcast forecast SYMBOL shows them.",
            "为控制文件大小，本报告省略了分量和主成分分析。运行 imfcast forecast 代码 即可查看。",
        )
        blocks.append(Paragraph(shortened))
    subtitle = Notice(
        f"{count} symbols, up to {origin:%Y-%m-%d} · model: {models}",
        f"{count} 个标的，数据截至 {origin:%Y-%m-%d} · 模型：{models}",
    )
    return Page(Notice("Watchlist forecast", "自选股预测"), subtitle, blocks, members)
