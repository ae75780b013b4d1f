"""imfcast reproduce"""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from imfcast.cli import options

if TYPE_CHECKING:
    from imfcast.results import Reproduction


def reproduce(
    paper: Annotated[str, Argument(metavar="pca-lstm|pca-iceemdan-lstm", help="Which paper.")],
    data: Annotated[
        str | None,
        Option(metavar="FILE", help="The bars. Default: the paper's series, from the data source."),
    ] = None,
    seeds: options.Seeds = None,
    start: options.Start = None,
    end: options.End = None,
    symbol: options.Symbol = None,
    config: options.Config = None,
    pairs: options.Set = None,
    experiment: options.Experiment = None,
    name: options.Name = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Run a paper's experiment as written, look-ahead included, beside naive and the leak-free model."""
    from imfcast.cli import running, terminal
    from imfcast.cli.config import read_settings
    from imfcast.papers.catalogue import paper_of, study_period

    flags = {
        "reproduce.paper": paper, "reproduce.series": data, "reproduce.seeds": seeds, "reproduce.start": start,
        "reproduce.end": end, "data.symbol": symbol, "experiment": experiment, "name": name,
    }  # fmt: skip
    settings = read_settings("reproduce", config, flags, pairs, out)
    chosen = paper_of(settings)
    source = settings.model_copy(update={"watchlist": (settings.reproduce.series or chosen.symbol,)})
    running.check_early(source, [], chosen.end, lambda pool, *_: study_period(pool, chosen))
    with running.flow_session("imfcast.flows.reproduce", trains=True):
        from imfcast.flows.reproduce import reproduce as flow

        result, saved = flow(settings)
    if not as_json:
        _say_reproduction(result)
    terminal.say_notices((*result.modifications, *result.notices), aside=as_json)
    terminal.deliver(result.predictions, out, as_json)
    terminal.say_saved(saved, out, aside=as_json)


def _say_reproduction(result: "Reproduction") -> None:
    from imfcast.cli.terminal import grid, number, say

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
                f"{row.hit_rate:.0%} ({row.calls:.0f})" if row.calls else "-",
            ]
            for row in scores.itertuples()
        ]
        say(f"\n{series} series, {split}")
        say(grid(["model", "MAE", "MSE", "RMSE", "its sd", "R2", "vs naive", "hit rate (calls)"], lines))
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
