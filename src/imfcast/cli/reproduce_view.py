"""A reproduction in the terminal."""

from imfcast.cli.terminal import grid, number, say
from imfcast.results import Reproduction


def say_reproduction(result: Reproduction) -> None:
    days, kind = result.prices.index, "MODIFIED" if result.modifications else "as written"
    say(
        f"\n{result.paper.name} ({kind}): the {result.paper.target} of {result.symbol}, "
        f"{days[0]:%Y-%m-%d} to {days[-1]:%Y-%m-%d}, {len(days)} days, mean of {result.scores['seeds'].max()} seeds"
    )
    for (series, split), scores in result.scores.groupby(["series", "split"], sort=False):
        lines = [
            [
                row.model + " *" * row.looked_ahead,
                *(number(value, ".2f") for value in (row.mae, row.mse, row.rmse, row.rmse_sd)),
                number(row.r2, ".3f"),
                number(row.rmse_vs_naive, ".2f"),
                number(row.hit_rate, ".0%"),
            ]
            for row in scores.itertuples()
        ]
        say(f"\n{series} series, {split}")
        say(grid(["model", "MAE", "MSE", "RMSE", "its sd", "R2", "vs naive", "hit rate"], lines))
    say(
        "\n* Looked ahead: scaled, projected or decomposed with the test days in view. No evening could do that."
    )
    if not result.paper.decomposes:
        table = result.predictions.pivot_table("forecast", ["date", "actual"], "model", sort=False)
        lines = [
            [f"{day:%Y-%m-%d}", *(f"{v:.2f}" for v in (actual, *row))]
            for (day, actual), row in table.iterrows()
        ]
        say(f"\n{grid(['date', 'actual open', *table.columns], lines)}")
    for claim in result.claims:
        say(f"\nClaim: {claim.claim.en}\n{'Holds' if claim.holds else 'Fails'}: {claim.found.en}")
    say()
