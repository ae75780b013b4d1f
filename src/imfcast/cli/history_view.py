"""The track record in the terminal."""

import pandas as pd

from imfcast.cli.terminal import grid, number, say, say_notices
from imfcast.operations.history import History
from imfcast.operations.record import as_text


def public(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of the record for --out and --json."""
    return rows.drop(columns=["previous", "inputs"]).assign(**as_text(rows[["issued", "superseded"]]))


def forecast_grid(rows: pd.DataFrame) -> str:
    lines = []
    for row in rows.itertuples():
        digits = 2 if row.reference >= 10 else 3 if row.reference >= 0.1 else 6
        lines.append(
            [
                row.symbol,
                row.model,
                row.target,
                f"{row.date:%Y-%m-%d}{'*' * row.date_estimated}",
                f"{row.forecast:.{digits}f}",
                f"{row.forecast / row.reference - 1:+z.2%}",
                f"{row.lo80:.{digits}f} - {row.hi80:.{digits}f}",
                f"{row.p_up:.0%}",
                "yes" if row.live else "no",
            ]
        )
    header = ["symbol", "model", "target", "date", "forecast", "change", "80% interval", "p_up", "live"]
    return grid(header, lines, left=4) + "\n* An estimated date." * bool(rows["date_estimated"].any())


def say_history(history: History) -> None:
    say(f"The latest forecasts:\n\n{forecast_grid(history.latest)}\n")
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
