"""imfcast reproduce"""

from typing import Annotated

from typer import Argument, Option

from imfcast.cli import options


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
    from imfcast.cli import running, terminal, views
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
    result, saved = running.run_flow("reproduce.reproduce", settings)
    if not as_json:
        views.say_reproduction(result)
    terminal.deliver(result.predictions, out, as_json, saved, (*result.modifications, *result.notices))
