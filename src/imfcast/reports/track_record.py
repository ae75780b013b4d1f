"""The report of the track record: the latest forecasts, and the past ones against what happened."""

from dataclasses import replace

import numpy as np
import pandas as pd

from imfcast.errors import Notice
from imfcast.evaluation.scores import covered
from imfcast.evaluation.verdict import withholding
from imfcast.operations.digest import Line
from imfcast.operations.live_scores import ENOUGH, History
from imfcast.operations.schedule import MORNING
from imfcast.panel.morning import UNTRADABLE
from imfcast.panel.returns import NEXT_OPEN
from imfcast.reports import terms
from imfcast.reports.blocks import (
    BLANK,
    MOST_IN_FULL,
    Block,
    Callout,
    Cell,
    Column,
    Page,
    Paragraph,
    Section,
    Table,
    change,
    figure,
    figures,
    hit_rate,
    noted,
    price_form,
    span,
)
from imfcast.reports.charts import Chart
from imfcast.reports.digest import attention_block, digest_table, headlines
from imfcast.reports.forecast_tables import Row, by_target, steps_table
from imfcast.reports.outcomes import RECENT_DAYS, fan_chart, prices_chart, returns_chart
from imfcast.reports.ranking_tables import list_table, scores_table
from imfcast.reports.rendering import html_of
from imfcast.reports.report import Report
from imfcast.reports.risk import book_section, risk_scores_section
from imfcast.reports.terms import Language, Text, phrase

_DAYS_IN_FULL, _DAYS_IN_BRIEF, _DAYS_LISTED = 500, 60, 10
_TITLE = Notice("Forecasts and track record", "预测与历史成绩")
_MORNING = Notice("This morning's forecast", "早间预测")
_TOP = 10
_SCORES = [terms.DAYS, terms.rmse_against("naive"), terms.HIT_RATE, terms.held(80), terms.held(95)]


def history_page(history: History, language: Language) -> Report:
    if history.record.empty and not (history.digest.attention or _others(history)):
        empty = Notice(
            "Nothing has been published yet. Run imfcast daily.", "尚未发布任何预测。请运行 imfcast daily。"
        )
        return html_of(Page(_TITLE, empty, noted(history.notices)), language, [])
    views = _views(history)
    members = [view.page(in_full=len(views) <= MOST_IN_FULL) for view in views]
    if len(views) != 1 or _others(history):
        page = _overview(history, views, members)
    else:
        attention = [attention_block(history.digest)] if history.digest.attention else []
        page = replace(members[0], blocks=[*attention, *members[0].blocks, *noted(history.notices)])
    return html_of(page, language, [view.line.symbol for view in views])


class _View:
    """One symbol's record, read once for its page and for its line in the overview."""

    def __init__(
        self, history: History, line: Line, latest: pd.DataFrame, past: pd.DataFrame, scores: list[Row]
    ) -> None:
        """`latest` is empty once the last forecast's days are over."""
        last = latest if len(latest) else past[past["origin"] == past["origin"].max()]
        is_morning = last["model"].str.endswith(MORNING)
        self.mornings = by_target(_shown(last[is_morning])) if len(latest) and not is_morning.all() else {}
        last = last if is_morning.all() else last[~is_morning]
        model = last["model"].to_numpy()[last["issued"].argmax()]
        self.targets = by_target(_shown(last[last["model"] == model]))
        self.line, self.is_current, self.past, self.scores = line, bool(len(latest)), past, scores
        self.first = next(iter(self.targets.values()))[0]
        self.verdict = history.verdict(line.symbol, model, self.first.target)

    def fan(self) -> Chart:
        closes = self.line.closes.loc[: self.first.origin].tail(RECENT_DAYS)
        if closes.empty:
            closes = pd.Series({self.first.origin: self.first.reference})
        return fan_chart(
            closes.index, (closes * self.first.reference / closes.iloc[-1]).to_numpy(), self.targets
        )

    def in_todays_terms(self, rows: pd.DataFrame) -> pd.DataFrame:
        """So that a split is no cliff."""
        scale = (self.line.closes.reindex(rows["origin"]).to_numpy() / rows["reference"]).ffill().fillna(1.0)
        return rows.assign(**{name: rows[name] * scale for name in ("lo80", "forecast", "hi80", "actual")})

    def outcomes(self, in_full: bool) -> list[Block]:
        settled, charts = self.past[self.past["counted"] & self.past["actual"].notna()], list[Block]()
        for target in self.targets if in_full else [self.first.target]:
            rows = settled[settled["target"] == target].tail(_DAYS_IN_FULL if in_full else _DAYS_IN_BRIEF)
            if len(rows) > 1:
                charts.append(returns_chart(rows))
                if in_full:
                    charts.append(prices_chart(self.in_todays_terms(rows)))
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
        over = Notice(
            f"The days of its last forecast, from {origin}, are over.",
            f"最后一次预测（基于 {origin}）的日期均已过去。",
        )
        lead: list[Block] = [Callout(verdict, self.last_step())]
        lead += (
            [self.fan(), *map(steps_table, self.targets.values())] if self.is_current else [Paragraph(over)]
        )
        if self.mornings:
            lead.append(Section(_MORNING, [*map(steps_table, self.mornings.values()), Paragraph(UNTRADABLE)]))
        tags = (flag.kind.tag for flag in self.line.flags)
        subtitle = Notice(
            f"Forecast from the close of {origin} · model: {model}",
            f"基于 {origin} 收盘数据的预测 · 模型：{model}",
        )
        past = Section(Notice("Past forecasts against what happened", "以往的预测与实际走势"), blocks)
        return Page(phrase(first.symbol, self.line.name or "", *tags, between=" · "), subtitle, [*lead, past])

    def own_scores(self) -> list[Row]:
        return [
            row for row in self.scores if (row.model, row.target) == (self.first.model, self.first.target)
        ]

    def last_step(self) -> list[Notice]:
        last = max(self.own_scores(), key=lambda row: row.step, default=None)
        if last is None or last.step == 1:
            return []
        return [
            Notice(
                f"For day {last.step}, the 80% interval has held {last.coverage80:.0%} of {last.n} live forecasts.",
                f"第 {last.step} 天的 80% 区间在 {last.n} 条实盘预测中的覆盖率为 {last.coverage80:.0%}。",
            )
        ]

    def score_line(self, position: int) -> list[Cell | Text]:
        next_day = next((row for row in self.own_scores() if row.step == 1), None)
        return [Cell(self.line.symbol, member=position), *_scores(next_day), Cell(self.verdict, tone="prose")]


def _shown(rows: pd.DataFrame) -> pd.DataFrame:
    return withholding(rows, rows["withheld"]) if "withheld" in rows and rows["withheld"].any() else rows


def _others(history: History) -> list[Block]:
    """The mornings' scores, the holdings and the ranking."""
    book = history.digest.book
    blocks = [*book_section(book and replace(book, notices=())), *risk_scores_section(history.book_scores)]
    if mornings := [
        row for row in history.scores.itertuples() if row.model.endswith(MORNING) and row.step == 1
    ]:
        rows = [[row.symbol, terms.TARGETS[row.target], *_scores(row)] for row in mornings]
        table = Table(
            [terms.SYMBOL, terms.TARGET, *_SCORES], rows, caption=UNTRADABLE, words=(0, 1), minor=(4, 6)
        )
        blocks.insert(0, Section(Notice("How the morning forecasts did", "早间预测的成绩"), [table]))
    ranking: list[Block] = []
    if listed := history.digest.listed:
        everything = Notice(f"All {len(listed.table)} stocks", f"全部 {len(listed.table)} 只股票")
        ranking += [
            list_table(listed.table[:_TOP]),
            Section(everything, [list_table(listed.table)], folded=True),
        ]
    if len(history.list_scores):
        live = Notice("The live lists, beside the baselines:", "实盘排名的成绩，与基准对照：")
        ranking += [Paragraph(live), scores_table(history.list_scores, NEXT_OPEN)]
    return [*blocks, Section(Notice("Ranking", "选股排名"), ranking)] if ranking else blocks


def _views(history: History) -> list[_View]:
    scores: dict[str, list[Row]] = {}
    for row in history.scores.itertuples():
        scores.setdefault(row.symbol, []).append(row)
    next_days = history.record[history.record["step"] == 1]
    next_days = next_days.assign(evening=~next_days["model"].str.endswith(MORNING))
    next_days = next_days[next_days["evening"] == next_days.groupby("symbol")["evening"].transform("any")]
    # Where two models forecast one day, the last live issue is the one that stood.
    next_days = next_days.sort_values(["origin", "counted", "issued"])
    past = next_days.drop_duplicates(["symbol", "target", "origin"], keep="last").groupby("symbol")
    latest = dict(iter(history.latest.groupby("symbol")))
    return [
        _View(
            history,
            line,
            latest.get(line.symbol, history.latest[:0]),
            past.get_group(line.symbol),
            scores.get(line.symbol, []),
        )
        for line in sorted(history.digest.lines, key=lambda line: line.symbol)
    ]


def _scores(row: Row | None) -> list[Cell]:
    if row is None:
        return [figure(0, "d"), *[BLANK] * 4]
    shares = (figure(share, ".0%") for share in (row.coverage80, row.coverage95))
    return [figure(row.n, "d"), figure(row.rmse_vs_naive, ".3f"), hit_rate(row.hit_rate, row.calls), *shares]


def verdicts_table(history: History) -> Table:
    """Of every model and target that has been published."""
    scores = {(s.symbol, s.model, s.target): s for s in history.scores.itertuples() if s.step == 1}
    keys = history.record[["symbol", "model", "target"]].drop_duplicates().itertuples(index=False)
    rows = [[*key, history.verdict(*key), *_scores(scores.get(key))] for key in keys]
    header = [terms.SYMBOL, terms.MODEL, terms.TARGET, terms.VERDICT, *_SCORES]
    return Table(header, rows, "The live forecasts of the next day", words=(0, 1, 2, 3))


def _last_days(rows: pd.DataFrame) -> Table:
    form = price_form(rows["reference"].iloc[-1])
    late = Cell(Notice("issued late, not scored", "发布过晚，不计成绩"), tone="faint")
    inside, outside = Cell(Notice("inside", "区间内")), Cell(Notice("outside", "区间外"), tone="bad")
    rows = rows[::-1]
    outcomes = [
        late if not live else inside if held else outside
        for live, held in zip(rows["live"], covered(rows, 80), strict=True)
    ]
    columns: list[Column] = [
        (terms.DATE, rows["date"].dt.strftime("%Y-%m-%d")),
        (terms.FORECAST, figures(rows["forecast"], form)),
        (terms.interval(80), [span(row.lo80, row.hi80, form) for row in rows.itertuples()]),
        (terms.ACTUAL, figures(rows["actual"], form)),
        (terms.CHANGE, map(change, rows["actual"] / rows["reference"] - 1)),
        (Notice("Outcome", "结果"), outcomes),
    ]
    return Table.of(columns, Notice("The last days", "最近几个交易日"))


def _overview(history: History, views: list[_View], members: list[Page]) -> Page:
    lead = [attention_block(history.digest), *map(Paragraph, headlines(history.digest))]
    if not views:
        return Page(_TITLE, "", [*lead, *_others(history), *noted(history.notices)])
    first, last = (f"{day:%Y-%m-%d}" for day in history.record["origin"].agg(["min", "max"]))
    subtitle = Notice(
        f"{len(views)} symbols, forecast from {first} to {last}",
        f"{len(views)} 个标的，{first} 至 {last} 的预测",
    )
    scores = history.scores[
        (history.scores["step"] == 1) & ~history.scores["model"].astype(str).str.endswith(MORNING)
    ]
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
    lines = [view.score_line(position) for position, view in enumerate(views)]
    table = Table([terms.SYMBOL, *_SCORES, terms.VERDICT], lines, words=(0, 6), minor=(3, 5, 6))
    blocks: list[Block] = [
        *lead,
        digest_table(history.digest, {view.line.symbol: position for position, view in enumerate(views)}),
        Section(
            Notice("How the earlier forecasts did", "以往预测的成绩"), [Callout(headline, [rule]), table]
        ),
    ]
    return Page(_TITLE, subtitle, [*blocks, *_others(history), *noted(history.notices)], members)
