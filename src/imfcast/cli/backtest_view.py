"""A backtest in the terminal."""

from textwrap import fill
from typing import Any

import pandas as pd

from imfcast.cli.risk_view import say_risk_scores
from imfcast.cli.terminal import grid, number, say
from imfcast.evaluation.ablation import LOSSES
from imfcast.evaluation.scores import EXTREMES
from imfcast.reports.significance import significance_tables
from imfcast.results import Backtest

_PAIRS_SHOWN = 15


def say_backtest(result: Backtest) -> None:
    scored, symbols = result.table.dropna(subset=["actual"]), result.table["symbol"].unique()
    subject = symbols[0] if len(symbols) == 1 else f"{len(symbols)} symbols (scores are medians over them)"
    say(f"\n{subject}, {scored['date'].min():%Y-%m-%d} to {scored['date'].max():%Y-%m-%d}")
    for (target, step), board in result.leaderboard.groupby(["target", "step"]):
        rival = "range" if target in EXTREMES else "naive"
        header = [
            "model",
            "MAE",
            "RMSE",
            "R2",
            "MAPE",
            f"vs {rival}",
            "hit rate",
            "80%",
            "95%",
            "pinball",
            "p",
            f"beats {rival}",
        ]
        say(f"\n{target}, step {step}, {board['n'].max()} forecasts")
        say(grid(header, [_line(row, rival) for _, row in board.iterrows()]))
    say(
        "\n'vs' is the ratio of RMSEs; 80% and 95% are the intervals' coverage; pinball is relative to naive's.\n"
        "The hit rate is of the calls of a tick or more, whose number follows it.\n"
        "p is the Diebold-Mariano test's, corrected for the number of comparisons."
    )
    for target, board in result.leaderboard.query("step == 1").groupby("target"):
        for table in significance_tables(board):
            lines = [
                [str(getattr(cell, "text", cell)).replace("–", "-") for cell in row] for row in table.rows
            ]
            say(f"\n{table.title}: {target}, step 1\n{grid([*map(str, table.header)], lines)}")
            say(fill(str(table.caption), 110))
    _say_pairs(result.pairs.query("step == 1 and model != 'naive' and rival != 'naive'"))
    if len(result.seeds):
        lines = [
            [
                row.model,
                row.target,
                str(row.step),
                *(f"{v:.4f}" for v in (row.mean, row.sd, row.least, row.most)),
            ]
            for row in result.seeds.itertuples()
        ]
        say(f"\nRMSE relative to naive over {result.seeds['seeds'].max()} seeds")
        say(grid(["model", "target", "step", "mean", "sd", "least", "most"], lines, left=2))
    if len(result.ranking):
        _say_ranking(result.ranking)
    if len(result.value_at_risk):
        say_risk_scores(result.value_at_risk)
    if len(result.ablation):
        _say_ablation(result.ablation)
    say()


def _say_ablation(parts: pd.DataFrame) -> None:
    lines = [
        [
            row["part"],
            row["target"],
            str(row["step"]),
            *(f"{row[loss]:.4f} ({number(row[f'{loss}_p'], '.3f')})" for loss in LOSSES),
            row["verdict"],
        ]
        for row in parts.to_dict("records")
    ]
    say("\nWhat each part adds: the loss with it over the loss without it. Raw is before shrinking.")
    say(grid(["part", "target", "step", "raw RMSE (p)", "RMSE (p)", "pinball (p)", "verdict"], lines, left=2))


def _line(row: Any, rival: str) -> list[str]:
    wins = row[f"beats_{rival}"]
    beats = ("yes" if wins else "no") if row["symbols"] == 1 else f"{wins} of {row['symbols']}"
    return [
        row["model"],
        number(row["mae"], ".4g"),
        number(row["rmse"], ".4g"),
        number(row["r2"], ".3f"),
        f"{row['mape']:.2f}%",
        number(row[f"rmse_vs_{rival}"], ".3f"),
        f"{row['hit_rate']:.0%} ({row['calls']:.0f})" if row["calls"] > 0 else "-",
        number(row["coverage80"], ".0%"),
        number(row["coverage95"], ".0%"),
        number(row["pinball_vs_naive"], ".3f"),
        number(row["dm_p_adjusted" if rival == "naive" else "dm_p_range_adjusted"], ".3f"),
        "-" if row["model"] in ("naive", rival) else beats,
    ]


def _say_pairs(pairs: pd.DataFrame) -> None:
    if 0 < len(pairs) <= _PAIRS_SHOWN and pairs["symbol"].nunique() == 1:
        lines = [
            [
                row.model,
                row.rival,
                row.target,
                number(row.rmse_ratio, ".3f"),
                number(row.dm_p_adjusted, ".3f"),
                number(row.raw_rmse_ratio, ".3f"),
                number(row.raw_dm_p_adjusted, ".3f"),
                number(row.pinball_ratio, ".3f"),
                number(row.pinball_p_adjusted, ".3f"),
            ]
            for row in pairs.itertuples()
        ]
        header = [
            "model",
            "against",
            "step 1 of",
            "RMSE ratio",
            "p",
            "raw RMSE ratio",
            "p",
            "pinball ratio",
            "p",
        ]
        say(f"\n{grid(header, lines, left=3)}")
    elif len(pairs):
        say("The tests between each pair of models are in pairs.csv.")


def _say_ranking(ranking: pd.DataFrame) -> None:
    lines = [
        [
            row.ranking,
            row.entry,
            str(row.days),
            f"{number(row.rank_ic, '+.3f')} ({number(row.rank_ic_error, '.3f')})",
            f"{number(row.top_minus_bottom, '+z.3%')} ({number(row.top_minus_bottom_error, '.3%')})",
        ]
        for row in ranking.itertuples()
    ]
    say("\nRanking the stocks each day, before costs, with standard errors")
    say(grid(["ranking", "from the", "days", "rank IC", "top less bottom fifth"], lines, left=2))
