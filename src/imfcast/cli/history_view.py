"""The track record in the terminal."""

import pandas as pd

from imfcast.cli.terminal import grid, number, say, say_notices
from imfcast.operations.digest import Digest
from imfcast.operations.history import History
from imfcast.operations.record import as_text
from imfcast.reports.digest import ATTENTION, digest_frame


def public(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of the record for --out and --json."""
    return rows.drop(columns=["previous", "inputs"]).assign(**as_text(rows[["issued", "superseded"]]))


def say_digest(digest: Digest, with_lines: bool = True, aside: bool = False) -> None:
    if digest.attention:
        say("\n".join([f"\n{ATTENTION}:", *(f"! {sentence}" for sentence in digest.attention)]), aside)
    if with_lines and digest.lines:
        table = digest_frame(digest, "en")
        say(f"\n{grid(list(table.columns.str.lower()), table.to_numpy().tolist())}", aside)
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
            *(number(share, ".0%") for share in (row.hit_rate, row.coverage80, row.coverage95)),
        ]
        for row in history.record[names].drop_duplicates().merge(next_day, "left", names).itertuples()
    ]
    header = [*names, "verdict", "days", "rmse", "naive", "ratio", "hits", "in 80%", "in 95%"]
    say(f"The live forecasts of the next day:\n\n{grid(header, lines, left=4)}\n")
    say_notices(history.notices)
