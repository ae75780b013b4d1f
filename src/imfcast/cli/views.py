"""Results in the terminal, by the tables of their reports. Each loads only the reports that it needs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from imfcast.cli.terminal import say, say_notices, say_prose, say_table
from imfcast.evaluation.mode_study import Study
from imfcast.evaluation.verdict import WHY_WITHHELD, ranking_verdict, trusted
from imfcast.panel.returns import NEXT_OPEN, QLIB
from imfcast.reports import terms
from imfcast.reports.blocks import (
    Block,
    Callout,
    Cards,
    Column,
    Paragraph,
    Section,
    Table,
    figures,
    price_form,
)
from imfcast.reports.components import LOOKED_AHEAD
from imfcast.reports.decomposition import modes_table, revisions_section
from imfcast.reports.forecast_tables import ESTIMATED, day_of
from imfcast.reports.risk import book_section, risk_scores_section, touches_table
from imfcast.results import Backtest, Forecast, Ranking, RankingBacktest, Reproduction

if TYPE_CHECKING:
    from imfcast.operations.digest import Digest
    from imfcast.operations.live_scores import History

_NOTICES_SAID = 3


def say_blocks(blocks: Iterable[Block]) -> None:
    """All but the charts."""
    for block in blocks:
        match block:
            case Section():
                say(f"\n{block.title}")
                say_blocks(block.blocks)
            case Table():
                say_table(block)
            case Paragraph():
                say_prose(block.text)
            case Cards():
                say("; ".join(f"{card.label}: {card.value}" for card in block.cards))
            case Callout():
                say_notices(block.lines)


def say_forecast(found: Forecast) -> None:
    series, table, learned = (
        found.series,
        trusted(found.table, found.scores, found.label),
        found.model.learned,
    )
    reference, origin = table["reference"].iloc[0], table["origin"].iloc[0]
    title, form = " ".join(filter(None, [series.symbol, series.name])), price_form(reference).lstrip(",")
    whence = f"source: {series.source}; model: {found.label}"
    say(f"\n{title}: closed at {reference:{form}} on {origin:%Y-%m-%d} ({whence})")
    for (target, rows), verdict in zip(table.groupby("target", sort=False), found.verdicts, strict=True):
        columns: list[Column] = [
            ("date", map(day_of, rows.itertuples())),
            (str(target), [f"{price:{form}}" if price > 0 else "withheld" for price in rows["forecast"]]),
            ("change", figures(rows["forecast"] / reference - 1, "+z.2%")),
        ]
        for band in (80, 95):
            bounds = zip(rows[f"lo{band}"], rows[f"hi{band}"], strict=True)
            columns.append(
                (terms.interval(band), [f"{a:{form}} - {b:{form}}" if a > 0 else "-" for a, b in bounds])
            )
        columns.append(("p_up", figures(rows["p_up"], ".0%")))
        if learned:
            columns.append(("weight", figures(learned.weights[str(target)], ".2f")))
        say_table(Table.of(columns))
        say(f"\n{verdict}")
    if learned:
        say(
            "The weight is how much of the networks' forecast is used: 0 where they showed no skill, 1 for all."
        )
    if table["forecast"].isna().any():
        say(WHY_WITHHELD.en)
    if table["date_estimated"].any():
        say(ESTIMATED.en)
    if len(found.touches):
        say_table(touches_table(found.touches))


def say_backtest(result: Backtest) -> None:
    from imfcast.reports.ablation import ablation_section
    from imfcast.reports.backtest import further_tests
    from imfcast.reports.leaderboards import COLUMNS_EXPLAINED, leaderboard_table
    from imfcast.reports.significance import significance_tables

    scored, symbols = result.table.dropna(subset=["actual"]), result.table["symbol"].unique()
    subject = symbols[0] if len(symbols) == 1 else f"{len(symbols)} symbols"
    say(f"\n{subject}, {scored['date'].min():%Y-%m-%d} to {scored['date'].max():%Y-%m-%d}")
    for (target, step), board in result.leaderboard.groupby(["target", "step"]):
        say_table(leaderboard_table(board, f"{target}, step {step}, {board['n'].max()} forecasts"))
    say_prose(COLUMNS_EXPLAINED)
    for target, board in result.leaderboard.query("step == 1").groupby("target"):
        say_blocks(
            replace(table, title=f"{table.title}: {target}, step 1") for table in significance_tables(board)
        )
    say_blocks(
        [*further_tests(result), *risk_scores_section(result.value_at_risk), *ablation_section(result)]
    )


def say_ranking(result: Ranking, top: int) -> None:
    from imfcast.reports import ranking_tables

    model = result.ranker.recipe.model
    say(f"\n{result.market.name}: {len(result.table)} stocks on the evening of {result.origin}, by {model}")
    say_table(ranking_tables.list_table(result.table[:top]))
    say(f"\nHeld out: {ranking_verdict(result.daily, model)[0]}")


def say_ranking_backtest(result: RankingBacktest) -> None:
    from imfcast.reports import ranking_tables

    first, last = (f"{day:%Y-%m-%d}" for day in result.table["origin"].agg(["min", "max"]))
    say(f"\n{result.market.name}, {first} to {last}, {len(result.cutoffs)} fit(s)")
    say_blocks(ranking_tables.scores_table(result.scores, entry) for entry in (NEXT_OPEN, QLIB))
    say_table(replace(ranking_tables.years_table(result.years, NEXT_OPEN), title="By year, held for a day"))
    say_table(replace(ranking_tables.performance_table(result.performance), title="Traded"))
    if len(result.ablation):
        say_table(replace(ranking_tables.ablation_table(result.ablation), title="What each part adds"))
    say(f"\n{result.leader}: {ranking_verdict(result.daily, result.leader)[0]}")


def market_notices(result: Ranking | RankingBacktest) -> list[object]:
    rest = len(result.notices) - _NOTICES_SAID
    more = [f"The report has {rest} more, on what the checks of the prices changed."] if rest > 0 else []
    return [result.coverage, *result.notices[:_NOTICES_SAID], *more]


def say_reproduction(result: Reproduction) -> None:
    from imfcast.reports.reproduction import LOOKS_AHEAD, case_table, days_table

    days, kind = result.prices.index, "MODIFIED" if result.modifications else "as written"
    say(
        f"\n{result.paper.name} ({kind}): the {result.paper.target} of {result.symbol}, "
        f"{days[0]:%Y-%m-%d} to {days[-1]:%Y-%m-%d}, {len(days)} days, mean of {result.scores['seeds'].max()} seeds"
    )
    for series, split in result.scores[["series", "split"]].drop_duplicates().to_numpy():
        say_table(replace(case_table(result, series, split), title=f"{series} series, {split}"))
    say_prose(LOOKS_AHEAD)
    if not result.paper.decomposes:
        say_table(replace(days_table(result, split), caption=""))
    for claim in result.claims:
        say(f"\nClaim: {claim.claim}\n{'Holds' if claim.holds else 'Fails'}: {claim.found}")


def say_study(study: Study) -> None:
    title, days = " ".join(filter(None, [study.series.symbol, study.series.name])), study.close.index
    say(
        f"\n{title}: {study.method.upper()} of the close, {days[0]:%Y-%m-%d} to {days[-1]:%Y-%m-%d}, {len(days)} days"
    )
    say_blocks(
        [
            modes_table(study),
            Paragraph(f"Whole-series IMFs have looked ahead. {LOOKED_AHEAD}"),
            revisions_section(study),
        ]
    )


def say_digest(digest: "Digest", with_lines: bool = True, aside: bool = False) -> None:
    from imfcast.reports.digest import ATTENTION, digest_table, headlines

    if digest.attention:
        say("\n".join([f"\n{ATTENTION}:", *(f"! {sentence}" for sentence in digest.attention)]), aside)
    if with_lines and digest.lines:
        say_table(replace(digest_table(digest), caption=""))
    if with_lines and digest.book:
        say_blocks(book_section(replace(digest.book, notices=())))
    if with_lines and digest.listed:
        say(f"\n{headlines(digest)[-1]}")


def say_history(history: "History") -> None:
    from imfcast.reports import ranking_tables
    from imfcast.reports.track_record import verdicts_table

    say_digest(history.digest)
    if len(history.record):
        say_table(verdicts_table(history))
    if len(history.list_scores):
        scores = ranking_tables.scores_table(history.list_scores, NEXT_OPEN)
        say_table(replace(scores, title="The live rankings, from the next open"))
    say_blocks(risk_scores_section(history.book_scores))
