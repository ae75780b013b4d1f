"""The report of a backtest."""

from dataclasses import replace

import pandas as pd

from imfcast.errors import Notice
from imfcast.evaluation.scores import common_days, rival_for
from imfcast.reports import terms
from imfcast.reports.ablation import ablation_section, components_section
from imfcast.reports.blocks import MOST_IN_FULL, Block, Callout, Page, Section, noted
from imfcast.reports.charts import Chart, colour_of
from imfcast.reports.leaderboards import (
    COLUMNS_EXPLAINED,
    leaderboard_table,
    pairs_table,
    ranking_table,
    seeds_table,
    symbols_table,
)
from imfcast.reports.outcomes import prices_chart, returns_chart
from imfcast.reports.over_time import coverage_chart, cumulative_error_chart
from imfcast.reports.rendering import html_of
from imfcast.reports.report import Report
from imfcast.reports.risk import risk_scores_section
from imfcast.reports.significance import significance_tables
from imfcast.reports.terms import Language, phrase
from imfcast.results import Backtest, details_of
from imfcast.runs.backtesting import backtest_of
from imfcast.settings.run import Settings

_TITLE = Notice("Backtest", "回测")
_DAYS_IN_BRIEF = 250


def backtest_page(result: Backtest | pd.DataFrame, language: Language) -> Report:
    """Of a backtest's result, or of a table of forecasts with their outcomes."""
    if isinstance(result, pd.DataFrame):
        details, _ = details_of(result)
        common_days(result)  # says what the table lacks
        result = details if isinstance(details, Backtest) else backtest_of(result, Settings())
    rows, colours = _next_days(result), _colours(result)
    symbols = list(result.table["symbol"].unique())
    if rows.empty:
        unscored = Notice(
            "No forecast has an outcome to be scored on.", "没有任何预测具备可用于评分的实际值。"
        )
        return html_of(Page(_TITLE, unscored, noted(result.notices)), language, symbols)
    blocks: list[Block] = [_summary(result), *ablation_section(result)]
    for target, own in rows.groupby("target", sort=False):
        charts = _scorecard(own, colours)
        if len(symbols) == 1:
            charts = [*_outcomes(own, colours), *charts]
        blocks.append(Section(terms.target_title(target), [*_leaderboards(result, target), *charts]))
    members = []
    if len(symbols) > 1:
        scores = result.scores[
            (result.scores["target"] == rows["target"].iloc[0]) & (result.scores["step"] == 1)
        ]
        table = symbols_table(scores, symbols, [model for model in colours if model != "naive"])
        blocks.append(Section(Notice("Each symbol", "各标的"), [table]))
        members = _members(rows, symbols, colours)
    blocks += [*components_section(result), *risk_scores_section(result.value_at_risk)]
    blocks += [*further_tests(result), *noted(result.notices)]
    first, last = (f"{day:%Y-%m-%d}" for day in rows["date"].agg(["min", "max"]))
    every, count = result.settings.backtest.series_refit, len(symbols)
    subtitle = Notice(
        f"{first} to {last} · refitted every {every} bars on the past alone",
        f"{first} 至 {last} · 每 {every} 个交易日仅用此前的数据重新训练",
    )
    if result.last_day is None:
        subtitle = Notice(f"{first} to {last}", f"{first} 至 {last}")
    subject = symbols[0] if count == 1 else Notice(f"{count} symbols", f"{count} 个标的")
    page = Page(phrase(_TITLE, subject, between=" · "), subtitle, blocks, members)
    return html_of(page, language, symbols, _lead(rows, colours))


def _lead(rows: pd.DataFrame, colours: dict[str, str]) -> Chart:
    target = rows["target"].iloc[0]
    chart = cumulative_error_chart(rows[rows["target"] == target], rival_for(target), colours)
    return replace(chart, title=phrase(terms.target_title(target), chart.title, between=" · "))


def _next_days(result: Backtest) -> pd.DataFrame:
    """The scored forecasts of one day ahead, by target with the close first, then by date."""
    rows = common_days(result.table[result.table["step"] == 1])
    return rows.sort_values("target", kind="stable")


def _colours(result: Backtest) -> dict[str, str]:
    models = [model for model in result.table["model"].unique() if model != "naive"]
    return {model: colour_of(at) for at, model in enumerate(models)} | {"naive": "grey"}


def _summary(result: Backtest) -> Callout:
    lines, won = [], False
    for target, board in result.leaderboard.groupby("target"):
        rival, name = rival_for(target), terms.TARGETS[target]
        board, against = board[~board["model"].isin(["naive", rival])], terms.RIVALS[rival]
        if not (board["step"] == 1).any():
            continue
        best = board[board["step"] == 1].iloc[0]
        ratio, wins, tests = best[f"rmse_vs_{rival}"], board[f"beats_{rival}"].sum(), board["symbols"].sum()
        won |= wins > 0
        lines.append(
            Notice(
                f"For the next {name.en}, the best model is {best['model']}, with {ratio:.3f} times the error of the "
                f"{against.en}. Significant wins: {wins} of {tests} comparisons.",
                f"次日{name.zh}：表现最好的是 {best['model']}，误差是{against.zh}的 {ratio:.3f} 倍。"
                f"在各模型、标的和步长的 {tests} 项比较中，有 {wins} 项显著胜出。",
            )
        )
    if won:
        return Callout(
            Notice("A model beat its baseline by more than luck.", "有模型显著优于基准。"), lines, "good"
        )
    return Callout(Notice("No model beat its baseline by more than luck.", "没有模型显著优于基准。"), lines)


def _leaderboards(result: Backtest, target: str) -> list[Block]:
    tables = []
    for step, board in result.leaderboard[result.leaderboard["target"] == target].groupby("step"):
        count = board["n"].max()
        title = Notice(f"Day {step}: {count:,} forecasts", f"第 {step} 天：{count:,} 次预测")
        tables.append(leaderboard_table(board, title, COLUMNS_EXPLAINED if step == 1 else ""))
    later = Section(Notice("Further days ahead", "更长的预测步长"), tables[1:], folded=True)
    first = result.leaderboard.query("target == @target and step == 1")
    return [tables[0], *significance_tables(first), *([later] if later.blocks else [])]


def _outcomes(rows: pd.DataFrame, colours: dict[str, str]) -> list[Block]:
    """The first model's forecasts with their intervals, and the other models' as lines."""
    models = dict(iter(rows.groupby("model")))
    leader, *others = (model for model in colours if model in models)
    rivals = [(models[model], colours[model]) for model in others if model != "naive"]
    return [returns_chart(models[leader], leader, rivals), prices_chart(models[leader], leader)]


def _scorecard(rows: pd.DataFrame, colours: dict[str, str]) -> list[Block]:
    rival = rival_for(rows["target"].iloc[0])
    contested = bool(set(colours) - {"naive", rival})
    return [
        *([cumulative_error_chart(rows, rival, colours)] if contested else []),
        coverage_chart(rows, colours),
    ]


def _members(rows: pd.DataFrame, symbols: list[str], colours: dict[str, str]) -> list[Page]:
    in_full, leader = len(symbols) <= MOST_IN_FULL, next(iter(colours))
    if not in_full:
        rows = rows[(rows["model"] == leader) & (rows["target"] == rows["target"].iloc[0])]
    blocks: dict[str, list[Block]] = {symbol: [] for symbol in symbols}
    for (symbol, _), own in rows.groupby(["symbol", "target"]):
        if in_full:
            blocks[symbol] += [*_outcomes(own, colours), *_scorecard(own, colours)]
        else:
            blocks[symbol].append(returns_chart(own.tail(_DAYS_IN_BRIEF), leader))
    return [Page(symbol, _TITLE, own) for symbol, own in blocks.items()]


def further_tests(result: Backtest) -> list[Block]:
    pairs = result.pairs[
        (result.pairs["step"] == 1) & (result.pairs[["model", "rival"]] != "naive").all(axis=1)
    ]
    tables = {}
    if pairs["symbol"].nunique() == 1 == result.table["symbol"].nunique():
        tables[Notice("Model against model, one day ahead", "模型两两比较（次日）")] = pairs_table(pairs)
    if len(result.seeds):
        tables[Notice("The luck of the seed", "随机种子的影响")] = seeds_table(result.seeds)
    if len(result.ranking):
        tables[Notice("Picking stocks", "选股能力")] = ranking_table(result.ranking)
    return [Section(title, [table]) for title, table in tables.items()]
