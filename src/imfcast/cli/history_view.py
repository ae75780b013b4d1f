"""The track record in the terminal."""

from dataclasses import replace

import pandas as pd

from imfcast.cli.rank_view import say_rank_scores
from imfcast.cli.risk_view import say_book, say_risk_scores
from imfcast.cli.terminal import grid, number, say, say_notices
from imfcast.operations.digest import Digest
from imfcast.operations.live_scores import History
from imfcast.operations.record import as_text
from imfcast.panel.returns import NEXT_OPEN
from imfcast.reports.digest import ATTENTION, digest_frame, headlines


def public(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of the record for --out and --json."""
    return rows.drop(columns=["previous", "inputs"]).assign(**as_text(rows[["issued", "superseded"]]))


def say_digest(digest: Digest, with_lines: bool = True, aside: bool = False) -> None:
    if digest.attention:
        say("\n".join([f"\n{ATTENTION}:", *(f"! {sentence}" for sentence in digest.attention)]), aside)
    if with_lines and digest.lines:
        table = digest_frame(digest, "en")
        say(f"\n{grid(list(table.columns.str.lower()), table.to_numpy().tolist())}", aside)
    if with_lines and digest.book:
        say_book(replace(digest.book, notices=()))
    if with_lines and digest.listed:
        say(f"\n{headlines(digest)[-1]}")
    say("", aside)


def say_history(history: History) -> None:
    say_digest(history.digest)
    names = ["symbol", "model", "target"]
    next_day = history.scores[history.scores["step"] == 1]
    lines = [
        [
            row.symbol,
            row.model,
            row.target,
            history.verdict(row.symbol, row.model, row.target).en,
            "0" if pd.isna(row.n) else f"{row.n:.0f}",
            *(number(value, ".4g") for value in (row.rmse, row.naive_rmse)),
            number(row.rmse_vs_naive, ".3f"),
            f"{row.hit_rate:.0%} of {row.calls:.0f}" if row.calls > 0 else "-",
            *(number(share, ".0%") for share in (row.coverage80, row.coverage95)),
        ]
        for row in history.record[names].drop_duplicates().merge(next_day, "left", names).itertuples()
    ]
    header = [*names, "verdict", "days", "rmse", "naive", "ratio", "hits", "in 80%", "in 95%"]
    if lines:
        say(f"The live forecasts of the next day:\n\n{grid(header, lines, left=4)}\n")
    if len(history.list_scores):
        say("The live rankings, from the next open. Standard errors are in brackets.\n")
        say_rank_scores(history.list_scores[history.list_scores["entry"] == NEXT_OPEN])
    if len(history.book_scores):
        say_risk_scores(history.book_scores)
    say_notices(history.notices)
