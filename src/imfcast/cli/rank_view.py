"""Rankings as the terminal shows them."""

import pandas as pd

from imfcast.cli.terminal import grid, number, say, say_notices
from imfcast.evaluation.verdict import ranking_verdict
from imfcast.ranking.fitted import EXPECTED_DAYS
from imfcast.results import Ranking, RankingBacktest

_LIMITS = {1: "up", 0: "", -1: "down"}
_RIVALS = {"benchmark": "index", "equal_weight": "equal weight"}
_NOTICES_SAID = 3


def say_ranking(result: Ranking, top: int) -> None:
    model = result.ranker.recipe.model
    say(f"\n{result.market.name}: {len(result.table)} stocks on the evening of {result.origin}, by {model}\n")
    rows = [
        [
            str(row.rank), row.symbol, row.name, f"{row.score:+.2f}", number(row.expected, "+.2%"),
            number(row.change, "+.0f" if row.change else ".0f"), _LIMITS[row.limit],
        ]
        for row in result.table[:top].itertuples()
    ]  # fmt: skip
    say(grid(["rank", "symbol", "name", "score", "earned", "change", "limit"], rows, left=3))
    say(
        f"\nearned: by such scores on held-out days, over the members' mean, in {EXPECTED_DAYS} days before costs."
    )
    say(f"Held out: {ranking_verdict(result.daily, model)[0]}")


def _with_error(row: pd.Series, name: str, form: str = ".3f") -> str:
    error = row[f"{name}_error"]
    return number(row[name], f"+{form}") + ("" if pd.isna(error) else f" ({error:{form}})")


def say_rank_scores(scores: pd.DataFrame) -> None:
    rows = [
        [
            row["model"], row["entry"], str(row["holding"]), str(row["days"]), _with_error(row, "ic"),
            _with_error(row, "rank_ic"), number(row["neutral_ic"], "+.3f"), number(row["top_minus_bottom"], "+.2%"),
            number(row["turnover"], ".0%"),
        ]
        for _, row in scores.sort_values(["entry", "holding"], kind="stable").iterrows()
    ]  # fmt: skip
    header = ["model", "entry", "held", "days", "IC", "rank IC", "IC less vol", "top-bottom", "turnover"]
    say(grid(header, rows, left=2))


def say_ranking_backtest(result: RankingBacktest) -> None:
    first, last = (f"{day:%Y-%m-%d}" for day in result.table["origin"].agg(["min", "max"]))
    say(
        f"\n{result.market.name}, {first} to {last}, {len(result.cutoffs)} fit(s). Standard errors are in brackets.\n"
    )
    say_rank_scores(result.scores)
    years = result.years[(result.years["entry"] == "next open") & (result.years["holding"] == 1)]
    by_year = years.pivot(index="model", columns="year", values="rank_ic").loc[years["model"].unique()]
    rows = [[str(model), *(number(value, "+.3f") for value in row)] for model, row in by_year.iterrows()]
    say("\n" + grid(["rank IC by year", *map(str, by_year.columns)], rows))
    rows = [
        [
            row["model"], _RIVALS[row["against"]], f"{row['return']:+.1%}", _with_error(row, "excess", ".1%"),
            number(row["information_ratio"], ".2f"), f"{row['drawdown']:.1%}", f"{row['cost']:.1%}",
        ]
        for _, row in result.performance.iterrows()
    ]  # fmt: skip
    say(
        "\n"
        + grid(
            ["traded, a year after costs", "against", "return", "excess", "IR", "drawdown", "costs"], rows, 2
        )
    )
    if len(result.ablation):
        rows = [
            [
                row["part"], row["without"], _with_error(row, "ic_added", ".4f"),
                _with_error(row, "rank_ic_added", ".4f"), number(row["p"], ".3f"),
            ]
            for _, row in result.ablation.iterrows()
        ]  # fmt: skip
        say("\n" + grid(["part", "added to", "IC added", "rank IC added", "p"], rows, left=2))
    say(f"\n{result.leader}: {ranking_verdict(result.daily, result.leader)[0]}")


def say_market_notices(result: Ranking | RankingBacktest, aside: bool = False) -> None:
    say_notices([result.coverage, *result.notices[:_NOTICES_SAID]], aside)
    if rest := result.notices[_NOTICES_SAID:]:
        say(f"Note: the report has {len(rest)} more, on what the checks of the prices changed.", aside)
