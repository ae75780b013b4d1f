"""The report of the track record: past forecasts against what happened."""

import numpy as np
import pandas as pd

from imfcast.notice import Notice
from imfcast.operations.history import ENOUGH, History
from imfcast.reports import terms
from imfcast.reports.blocks import MOST_IN_FULL, Block, Callout, Cell, Page, Paragraph, Section, Table, noted
from imfcast.reports.cells import BLANK, figure
from imfcast.reports.forecast_tables import Row, by_target, change_of, day_of, interval_of, steps_table
from imfcast.reports.language import Language, Text, phrase
from imfcast.reports.outcomes import prices_chart, returns_chart
from imfcast.reports.rendering import html_of

_DAYS_IN_FULL, _DAYS_IN_BRIEF = 500, 60
_TITLE = Notice("Track record", "历史预测记录")
_SCORES = [terms.DAYS, terms.rmse_against("naive"), terms.HIT_RATE, terms.held(80), terms.held(95)]


def history_page(history: History, language: Language) -> str:
    record = history.record
    if record.empty:
        empty = Notice(
            "Nothing has been published yet. Run imfcast daily.", "尚未发布任何预测。请运行 imfcast daily。"
        )
        return html_of(Page(_TITLE, empty, noted(history.notices)), language, [])
    scores: dict[str, list[Row]] = {}
    for row in history.scores.itertuples():
        scores.setdefault(row.symbol, []).append(row)
    settled = record[record["live"] & (record["step"] == 1) & record["actual"].notna()]
    past = dict(iter(settled.sort_values(["origin", "issued"]).groupby("symbol")))
    latest = dict(iter(history.latest.groupby("symbol")))
    members, lines = [], []
    for position, (symbol, rows) in enumerate(latest.items()):
        newest = rows["model"].to_numpy()[rows["issued"].argmax()]
        targets, own = by_target(rows[rows["model"] == newest]), scores.get(symbol, [])
        first = next(iter(targets.values()))[0]
        verdict = history.verdict(symbol, newest, first.target)
        charts = _charts(past.get(symbol, settled[:0]), list(targets), len(latest) <= MOST_IN_FULL)
        members.append(_member(targets, verdict, charts, own, len(latest) <= MOST_IN_FULL))
        lines.append(_line(position, first, own, verdict))
    if len(members) == 1:
        page = Page(members[0].title, members[0].subtitle, [*members[0].blocks, *noted(history.notices)])
    else:
        page = _overview(history, settled, lines, members)
    return html_of(page, language, latest)


def _scores(row: Row | None) -> list[Cell]:
    if row is None:
        return [figure(0, "d"), *[BLANK] * 4]
    shares = (figure(share, ".0%") for share in (row.hit_rate, row.coverage80, row.coverage95))
    return [figure(row.n, "d"), figure(row.rmse_vs_naive, ".3f"), *shares]


def _line(position: int, first: Row, scores: list[Row], verdict: Notice) -> list[Cell | Text]:
    score = next(
        (row for row in scores if (row.model, row.target, row.step) == (first.model, first.target, 1)), None
    )
    symbol = Cell(first.symbol, member=position)
    return [symbol, day_of(first), change_of(first), interval_of(first), *_scores(score), verdict]


def _charts(past: pd.DataFrame, targets: list[str], in_full: bool) -> list[Block]:
    charts: list[Block] = []
    for target in targets if in_full else targets[:1]:
        # Where two models forecast one day, the later issue is the one that stood.
        rows = past[past["target"] == target].drop_duplicates("date", keep="last")
        rows = rows.tail(_DAYS_IN_FULL if in_full else _DAYS_IN_BRIEF)
        if len(rows) > 1:
            charts += [returns_chart(rows), *([prices_chart(rows)] if in_full else [])]
    waiting = Notice(
        "The charts appear once two forecasts have met their day.",
        "有两个交易日的预测得到验证后，这里会显示图表。",
    )
    return charts or [Paragraph(waiting)]


def _member(
    targets: dict[str, list[Row]], verdict: Notice, charts: list[Block], scores: list[Row], in_full: bool
) -> Page:
    first = next(iter(targets.values()))[0]
    name, origin = terms.TARGETS[first.target], f"{first.origin:%Y-%m-%d}"
    headline = Notice(f"The next day's {name.en}: {verdict.en}.", f"次日{name.zh}：{verdict.zh}。")
    blocks: list[Block] = [Callout(headline, []), *charts]
    if shown := [row for row in scores if in_full or row.step == 1]:
        rows = [[row.model, terms.TARGETS[row.target], str(row.step), *_scores(row)] for row in shown]
        header = [terms.MODEL, terms.TARGET, terms.STEP, *_SCORES]
        blocks.append(
            Table(header, rows, Notice("Scores of the live forecasts", "实盘预测成绩"), words=(0, 1))
        )
    latest = Notice(f"The latest forecast, from {origin}", f"最新预测（基于 {origin}）")
    blocks.append(Section(latest, [steps_table(rows) for rows in targets.values()]))
    model = phrase(Notice("model:", "模型："), first.version or first.model)
    return Page(first.symbol, phrase(_TITLE, model, between=" · "), blocks)


def _overview(
    history: History, settled: pd.DataFrame, lines: list[list[Cell | Text]], members: list[Page]
) -> Page:
    first, last = (f"{day:%Y-%m-%d}" for day in history.record["origin"].agg(["min", "max"]))
    subtitle = Notice(
        f"{len(members)} symbols, forecast from {first} to {last}",
        f"{len(members)} 个标的，{first} 至 {last} 的预测",
    )
    scores = history.scores[history.scores["step"] == 1]
    if len(scores):
        wide, wider = (np.average(scores[f"coverage{band}"], weights=scores["n"]) for band in (80, 95))
        headline = Notice(
            f"Of {len(settled):,} next-day forecasts, the 80% interval held {wide:.0%} and the 95% one {wider:.0%}.",
            f"{len(settled):,} 次次日预测中，80% 区间的实际覆盖率为 {wide:.0%}，95% 区间为 {wider:.0%}。",
        )
    else:
        headline = Notice("No live forecast has met its day yet.", "还没有实盘预测得到验证。")
    rule = Notice(
        f"Only forecasts issued before their day's open are scored. A verdict takes {ENOUGH} such days.",
        f"只有在当日开盘前发布的预测才计入成绩；满 {ENOUGH} 个交易日后才给出结论。",
    )
    table = Table(
        [
            terms.SYMBOL,
            Notice("Next day", "下一交易日"),
            terms.FORECAST,
            terms.interval(80),
            *_SCORES,
            terms.VERDICT,
        ],
        lines,
        caption=Notice(
            "The latest forecast as a change from the last close, then the scores of the earlier ones for the next "
            "day. Click a heading to sort, or a symbol for its charts.",
            "左侧为最新预测相对最新收盘价的涨跌幅，右侧为以往次日预测的成绩。点击表头排序，点击代码查看图表。",
        ),
        words=(0, 9),
        sortable=True,
    )
    return Page(_TITLE, subtitle, [Callout(headline, [rule]), table, *noted(history.notices)], members)
