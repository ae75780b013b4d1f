"""The report of the track record: the latest forecasts, and the past ones against what happened."""

from dataclasses import replace

import numpy as np
import pandas as pd

from imfcast.evaluation.scores import covered
from imfcast.notice import Notice
from imfcast.operations.history import ENOUGH, History
from imfcast.reports import terms
from imfcast.reports.blocks import MOST_IN_FULL, Block, Callout, Cell, Page, Paragraph, Section, Table, noted
from imfcast.reports.cells import BLANK, change, figure, price_form, span
from imfcast.reports.charts import Chart
from imfcast.reports.fan import RECENT_DAYS, fan_chart
from imfcast.reports.forecast_tables import Row, by_target, change_of, interval_of, steps_table
from imfcast.reports.language import Language, Text
from imfcast.reports.outcomes import prices_chart, returns_chart
from imfcast.reports.rendering import html_of

_DAYS_IN_FULL, _DAYS_IN_BRIEF, _DAYS_LISTED = 500, 60, 10
_TITLE = Notice("Forecasts and track record", "预测与历史成绩")
_SCORES = [terms.DAYS, terms.rmse_against("naive"), terms.HIT_RATE, terms.held(80), terms.held(95)]


def history_page(history: History, language: Language) -> str:
    if history.record.empty:
        empty = Notice(
            "Nothing has been published yet. Run imfcast daily.", "尚未发布任何预测。请运行 imfcast daily。"
        )
        return html_of(Page(_TITLE, empty, noted(history.notices)), language, [])
    views = _views(history)
    members = [view.page(in_full=len(views) <= MOST_IN_FULL) for view in views]
    page = members[0] if len(views) == 1 else _overview(history, views, members)
    page = replace(page, blocks=[*noted(history.notices), *page.blocks])
    return html_of(page, language, [view.first.symbol for view in views])


class _View:
    """One symbol's record, read once for its page and for its line in the overview."""

    def __init__(self, history: History, latest: pd.DataFrame, past: pd.DataFrame, scores: list[Row]) -> None:
        model = latest["model"].to_numpy()[latest["issued"].argmax()]
        self.targets, self.past, self.scores = by_target(latest[latest["model"] == model]), past, scores
        rows = next(iter(self.targets.values()))
        self.first, self.last = rows[0], rows[-1]
        self.verdict = history.verdict(self.first.symbol, model, self.first.target)

    def fan(self) -> Chart:
        closes = dict(zip(self.past["origin"].to_numpy(), self.past["reference"].to_numpy(), strict=True))
        days, prices = pd.DatetimeIndex(list(closes)[-RECENT_DAYS:]), list(closes.values())[-RECENT_DAYS:]
        return fan_chart(days, np.array(prices), self.targets)

    def outcomes(self, in_full: bool) -> list[Block]:
        settled, charts = self.past[self.past["counted"] & self.past["actual"].notna()], list[Block]()
        for target in self.targets if in_full else [self.first.target]:
            rows = settled[settled["target"] == target].tail(_DAYS_IN_FULL if in_full else _DAYS_IN_BRIEF)
            if len(rows) > 1:
                charts += [returns_chart(rows), *([prices_chart(rows)] if in_full else [])]
        waiting = Notice(
            "The charts appear once two live forecasts have met their day.",
            "有两个交易日的实盘预测得到验证后，这里会显示图表。",
        )
        return charts or [Paragraph(waiting)]

    def last_days(self) -> list[Block]:
        known = self.past[self.past["actual"].notna() & (self.past["target"] == self.first.target)]
        return [_last_days(known.tail(_DAYS_LISTED))] if len(known) else []

    def page(self, in_full: bool) -> Page:
        first, name, blocks = self.first, terms.TARGETS[self.first.target], self.outcomes(in_full)
        blocks += self.last_days() if in_full else []
        if shown := [row for row in self.scores if in_full or row.step == 1]:
            rows = [[row.model, terms.TARGETS[row.target], str(row.step), *_scores(row)] for row in shown]
            header = [terms.MODEL, terms.TARGET, terms.STEP, *_SCORES]
            blocks.append(
                Table(header, rows, Notice("Scores of the live forecasts", "实盘预测成绩"), words=(0, 1))
            )
        origin, model = f"{first.origin:%Y-%m-%d}", first.version or first.model
        verdict = Notice(
            f"The record for the next day's {name.en}: {self.verdict.en}.",
            f"次日{name.zh}的历史成绩：{self.verdict.zh}。",
        )
        return Page(
            first.symbol,
            Notice(
                f"Forecast from the close of {origin} · model: {model}",
                f"基于 {origin} 收盘数据的预测 · 模型：{model}",
            ),
            [
                Callout(verdict, []),
                self.fan(),
                *map(steps_table, self.targets.values()),
                Section(Notice("Past forecasts against what happened", "以往的预测与实际走势"), blocks),
            ],
        )

    def line(self, position: int) -> list[Cell | Text]:
        first = self.first
        own = (
            row for row in self.scores if (row.model, row.target, row.step) == (first.model, first.target, 1)
        )
        return [
            Cell(first.symbol, member=position),
            f"{first.origin:%Y-%m-%d}",
            change_of(first),
            change_of(self.last),
            interval_of(self.last),
            *_scores(next(own, None))[:-1],
            Cell(self.verdict, tone="prose"),
        ]


def _views(history: History) -> list[_View]:
    scores: dict[str, list[Row]] = {}
    for row in history.scores.itertuples():
        scores.setdefault(row.symbol, []).append(row)
    next_days = history.record[history.record["step"] == 1].sort_values(["origin", "counted", "issued"])
    # Where two models forecast one day, the last live issue is the one that stood.
    past = next_days.drop_duplicates(["symbol", "target", "origin"], keep="last").groupby("symbol")
    return [
        _View(history, latest, past.get_group(symbol), scores.get(symbol, []))
        for symbol, latest in history.latest.groupby("symbol")
    ]


def _scores(row: Row | None) -> list[Cell]:
    if row is None:
        return [figure(0, "d"), *[BLANK] * 4]
    shares = (figure(share, ".0%") for share in (row.hit_rate, row.coverage80, row.coverage95))
    return [figure(row.n, "d"), figure(row.rmse_vs_naive, ".3f"), *shares]


def _last_days(rows: pd.DataFrame) -> Table:
    form = price_form(rows["reference"].iloc[-1])
    late = Cell(Notice("issued late, not scored", "发布过晚，不计成绩"), tone="faint")
    inside, outside = Cell(Notice("inside", "区间内")), Cell(Notice("outside", "区间外"), tone="bad")
    lines: list[list[Cell | Text]] = [
        [
            f"{row.date:%Y-%m-%d}",
            figure(row.forecast, form),
            span(row.lo80, row.hi80, form),
            figure(row.actual, form),
            change(row.actual / row.reference - 1),
            late if not row.live else inside if held else outside,
        ]
        for row, held in zip(rows.itertuples(), covered(rows, 80), strict=True)
    ]
    header = [
        terms.DATE,
        terms.FORECAST,
        terms.interval(80),
        terms.ACTUAL,
        terms.CHANGE,
        Notice("Outcome", "结果"),
    ]
    return Table(header, lines[::-1], Notice("The last days", "最近几个交易日"))


def _overview(history: History, views: list[_View], members: list[Page]) -> Page:
    first, last = (f"{day:%Y-%m-%d}" for day in history.record["origin"].agg(["min", "max"]))
    subtitle = Notice(
        f"{len(views)} symbols, forecast from {first} to {last}",
        f"{len(views)} 个标的，{first} 至 {last} 的预测",
    )
    scores = history.scores[history.scores["step"] == 1]
    if count := scores["n"].sum():
        wide, wider = (np.average(scores[f"coverage{band}"], weights=scores["n"]) for band in (80, 95))
        headline = Notice(
            f"Of {count:,} next-day forecasts, the 80% interval held {wide:.0%} and the 95% one {wider:.0%}.",
            f"{count:,} 条次日预测中，80% 区间的实际覆盖率为 {wide:.0%}，95% 区间为 {wider:.0%}。",
        )
    else:
        headline = Notice("No live forecast has met its day yet.", "还没有实盘预测得到验证。")
    rule = Notice(
        f"Only forecasts issued before their day's open are scored. A verdict takes {ENOUGH} such days.",
        f"只有在当日开盘前发布的预测才计入成绩；满 {ENOUGH} 个交易日后才给出结论。",
    )
    header = [
        terms.SYMBOL, terms.LAST_BAR, terms.day_ahead(1), Notice("Final day", "最后一天"), terms.interval(80),
        *_SCORES[:-1], terms.VERDICT,
    ]  # fmt: skip
    caption = Notice(
        "On the left, the latest forecast as changes from the last close, with the final day's interval. On the "
        "right, the scores of the earlier ones for the next day. Click a heading to sort, or a symbol for its charts.",
        "左侧为最新预测相对最新收盘价的涨跌幅及最后一天的区间，右侧为以往次日预测的成绩。点击表头排序，点击代码查看图表。",
    )
    lines = [view.line(position) for position, view in enumerate(views)]
    table = Table(header, lines, caption=caption, words=(0, 9), sortable=True)
    return Page(_TITLE, subtitle, [Callout(headline, [rule]), table], members)
