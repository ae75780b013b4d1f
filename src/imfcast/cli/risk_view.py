"""Touches and the risk of the holdings in the terminal."""

import pandas as pd

from imfcast.analysis.holdings import BookRisk
from imfcast.cli.terminal import grid, number, say, say_notices


def say_touches(touches: pd.DataFrame) -> None:
    """Of one symbol."""
    if touches.empty:
        return
    lines = [
        [f"{price:g}", *(f"{chance:.0%}" for chance in chances)]
        for price, chances in touches.groupby("price", sort=False)["chance"]
    ]
    header = ["chance of trading at", *(f"by day {step}" for step in touches["step"].unique())]
    say(f"\n{grid(header, lines)}")


def say_book(book: BookRisk) -> None:
    risk = book.risk[book.risk["step"].isin([1, book.risk["step"].max()])]
    value = risk["value"].iloc[0]
    beta = f", with a beta of {book.beta:.2f} to {book.benchmark}" if book.benchmark else ""
    say(f"\nThe holdings are worth {value:,.0f}{beta}.")
    lines = [
        [
            str(row.step),
            f"{row.level:.0%}",
            *(f"{loss:,.0f} ({loss / value:.1%})" for loss in (row.var, row.es)),
        ]
        for row in risk.itertuples()
    ]
    say(f"\n{grid(['days', 'level', 'value at risk', 'expected shortfall'], lines)}")
    lines = [
        [
            row.symbol,
            f"{row.value:,.0f}",
            f"{row.weight:.0%}",
            f"{row.risk_share:.0%}",
            number(row.beta, ".2f"),
        ]
        for row in book.holdings.itertuples()
    ]
    header = ["holding", "value", "weight", "share of risk", "beta" if book.benchmark else "beta to the book"]
    say(f"\n{grid(header, lines)}")
    say_notices(book.notices)


def say_risk_scores(scores: pd.DataFrame) -> None:
    lines = [
        [
            row.model,
            str(row.step),
            f"{row.level:.0%}",
            f"{row.passed:.1%}",
            *(number(p, ".3f") for p in (row.kupiec_p, row.christoffersen_p)),
            f"{row.quantile_loss:.4%}",
        ]
        for row in scores[scores["step"].isin([1, scores["step"].max()])].itertuples()
    ]
    header = ["model", "days", "level", "passed", "Kupiec p", "Christoffersen p", "quantile loss"]
    say(f"\nThe holdings' value at risk\n{grid(header, lines)}")
