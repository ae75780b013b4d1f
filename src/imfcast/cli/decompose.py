"""imfcast decompose"""

from dataclasses import replace
from datetime import date, datetime
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from imfcast.cli import options
from imfcast.errors import DataError, SettingsError

if TYPE_CHECKING:
    from imfcast.data.instrument import Instrument
    from imfcast.evaluation.mode_study import Study
    from imfcast.settings.run import Settings
    from imfcast.workspace.home import Workspace


def decompose(
    series: Annotated[str, Argument(metavar="SERIES", help="A code (600519.SH), a file, or sample:sp500.")],
    start: options.Start = None,
    end: options.End = None,
    symbol: options.Symbol = None,
    config: options.Config = None,
    pairs: options.Set = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Draw a series' IMFs with their periods and variance shares, and how the latest values get revised."""
    from imfcast.cli import terminal
    from imfcast.cli.config import read_settings
    from imfcast.evaluation.mode_study import study_of
    from imfcast.reports import decomposition_page, resolve_language
    from imfcast.results import Saved
    from imfcast.workspace.home import open_workspace
    from imfcast.workspace.outputs import write_table, write_text

    settings = read_settings("decompose", config, {"watchlist": [series], "data.symbol": symbol}, pairs, out)
    first, last = _day(start, "--start"), _day(end, "--end") or settings.as_of
    if first and last and first > last:
        raise SettingsError(f"--start {first} is after the end, {last}. Give an earlier --start.")
    workspace, now = open_workspace(), datetime.now().astimezone()
    found = _only_series(series, settings, workspace, now, last)
    recipe = settings.recipe()
    method = (recipe.architecture.method if recipe.networks else None) or "iceemdan"
    study = study_of(
        replace(found, bars=found.bars.loc[first and str(first) :]), recipe.decomposition, method
    )
    folder = workspace.new_run_folder("decompose", now)
    write_table(study.table, folder / "modes.parquet")
    write_text(decomposition_page(study, resolve_language(settings.language)), folder / "report.html")
    if not as_json:
        _say_study(study)
    terminal.say_notices(found.notices, aside=as_json)
    terminal.deliver(study.table, out, as_json)
    terminal.say_saved(Saved(folder, folder / "report.html", None), out, aside=as_json)


def _day(text: str | None, flag: str) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text)
    except ValueError:
        raise SettingsError(f"{flag} {text} is not a date. Write it like 2024-01-31.") from None


def _only_series(
    spec: str, settings: "Settings", workspace: "Workspace", now: datetime, last: date | None
) -> "Instrument":
    from imfcast.data.load import expand, load

    specs = expand([spec], settings.data)
    if len(specs) > 1:
        raise DataError(f"The folder {spec} holds {len(specs)} files. Name one of them.")
    found = load(specs[0], settings.data, store=workspace.bars, now=now, as_of=last)
    if len(found) > 1:
        raise DataError(f"{spec} holds {len(found)} symbols. Choose one with --symbol.")
    return found[0]


def _say_study(study: "Study") -> None:
    from imfcast.cli.terminal import grid, number, say

    series, days, revisions = study.series, study.close.index, study.revisions
    title = " ".join(filter(None, [series.symbol, series.name]))
    title += f": {study.method.upper()}"
    say(f"\n{title} of the close, {days[0]:%Y-%m-%d} to {days[-1]:%Y-%m-%d}, {len(days)} days")
    lines = [
        [
            row.Index,
            number(row.period, ".1f"),
            number(row.variance_share, ".2%"),
            number(row.sample_entropy, ".2f"),
        ]
        for row in study.summary.itertuples()
    ]
    say(f"\n{grid(['component', 'period (days)', 'variance share', 'sample entropy'], lines)}")
    say("\nThese looked ahead: each value depends on the days after it, so they are no input for a backtest.")
    say(
        f"\nForecasts decompose the last {revisions.window} days anew each day. "
        "Relative to its swing, a latest value is then revised by:"
    )
    header = ["component", *(f"after {lag} day{'s' * (lag > 1)}" for lag in revisions.sizes)]
    lines = [[part, *(number(size, ".0%") for size in sizes)] for part, sizes in revisions.sizes.iterrows()]
    say(f"\n{grid(header, lines)}\n")
