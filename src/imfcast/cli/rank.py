"""imfcast rank, and imfcast backtest --universe"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from imfcast.cli import options

if TYPE_CHECKING:
    from imfcast.settings.run import Settings

Universe = Annotated[
    str | None, Option(metavar="NAME", help="Rank csi300, csi500, csi800, sse50, or a file of members.")
]
Bars = Annotated[
    str | None,
    Option(metavar="PATH", help="The universe's bars: a Qlib folder, or tables. Default: the data source."),
]
TrainOn = Annotated[
    str | None, Option(metavar="A,B", help="The universes to train on. Default: the one ranked.")
]


def rank(
    universe: Universe = None,
    bars: Bars = None,
    train_on: TrainOn = None,
    as_of: Annotated[str | None, Option(metavar="DATE", help="Rank as on this evening.")] = None,
    top: Annotated[
        int | None, Option(metavar="N", min=1, help="Give the first N. Default: print 20, write all.")
    ] = None,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Such as trees or low-volatility. Default: pca-iceemdan-lstm+bars+trees."
        ),
    ] = None,
    config: options.Config = None,
    pairs: options.Set = None,
    experiment: options.Experiment = None,
    name: options.Name = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Put an index's members in order, best first."""
    from imfcast.cli import running, terminal, views

    flags = {
        "universe": universe, "bars": bars, "train_on": train_on and train_on.split(","), "as_of": as_of,
        "model": model, "experiment": experiment, "name": name,
    }  # fmt: skip
    result, saved = running.run_flow("rank.rank", _checked_settings("rank", config, flags, pairs, out))
    if not as_json:
        views.say_ranking(result, top or 20)
    terminal.deliver(result.table[:top], out, as_json, saved, views.market_notices(result))


def has_only_a_universe(config: Path | None, pairs: Sequence[str] | None) -> bool:
    """As the rerun.toml of a universe's backtest has."""
    from imfcast.settings.loading import load_settings

    naming = [pair for pair in pairs or () if pair.partition("=")[0].strip() in ("universe", "watchlist")]
    settings = load_settings(config, pairs=naming)
    return settings.universe is not None and not settings.watchlist


def backtest_universe(
    config: Path | None,
    flags: Mapping[str, Any],
    pairs: Sequence[str] | None,
    out: Path | None,
    as_json: bool,
) -> None:
    from imfcast.cli import running, terminal, views
    from imfcast.settings.scope import UNIVERSE_BACKTEST

    settings = _checked_settings(UNIVERSE_BACKTEST, config, flags, pairs, out)
    result, saved = running.run_flow("rank.backtest_universe", settings)
    if not as_json:
        views.say_ranking_backtest(result)
    terminal.deliver(result.table, out, as_json, saved, views.market_notices(result))


def _checked_settings(
    command: str, config: Path | None, flags: Mapping[str, Any], pairs: Sequence[str] | None, out: Path | None
) -> "Settings":
    """Whatever is wrong with the paths or the members is said before the flow starts."""
    from datetime import datetime

    from imfcast.cli.config import read_settings
    from imfcast.data.market.reading import MarketReader
    from imfcast.runs.market import require_universe
    from imfcast.settings.ranking_keys import ranking_key, ranking_pairs

    given = {ranking_key(key): value for key, value in flags.items() if value is not None}
    settings = read_settings(command, config, given, ranking_pairs(pairs), out)
    reader = MarketReader(settings.bars, settings.data, datetime.now().astimezone())
    for spec in (require_universe(settings), *settings.train_on):
        reader.check(spec)
    return settings
