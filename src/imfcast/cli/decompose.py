"""imfcast decompose"""

from dataclasses import replace
from datetime import datetime
from typing import Annotated

from typer import Argument

from imfcast.cli import options
from imfcast.errors import DataError, SettingsError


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
    from imfcast.cli import terminal, views
    from imfcast.cli.config import read_settings
    from imfcast.data.load import expand, load
    from imfcast.evaluation.mode_study import study_of
    from imfcast.reports.decomposition import decomposition_page
    from imfcast.reports.terms import resolve_language
    from imfcast.results import Saved
    from imfcast.settings.loading import day_of
    from imfcast.workspace.home import open_workspace
    from imfcast.workspace.outputs import REPORT, write_table, write_text

    settings = read_settings("decompose", config, {"watchlist": [series], "data.symbol": symbol}, pairs, out)
    first, last = day_of(start, "--start"), day_of(end, "--end") or settings.as_of
    if first and last and first > last:
        raise SettingsError(f"--start {first} is after the end, {last}. Give an earlier --start.")
    workspace, now = open_workspace(), datetime.now().astimezone()
    specs = expand([series], settings.data)
    if len(specs) > 1:
        raise DataError(f"The folder {series} holds {len(specs)} files. Name one of them.")
    found, *others = load(specs[0], settings.data, store=workspace.bars, now=now, as_of=last)
    if others:
        raise DataError(f"{series} holds {1 + len(others)} symbols. Choose one with --symbol.")
    recipe, found = settings.recipe(), replace(found, bars=found.bars.loc[first and str(first) :])
    method = (recipe.architecture.method if recipe.networks else None) or "iceemdan"
    study = study_of(found, recipe.decomposition, method)
    folder = workspace.new_run_folder("decompose", now)
    write_table(study.table, folder / "modes.parquet")
    write_text(decomposition_page(study, resolve_language(settings.language)), folder / REPORT)
    if not as_json:
        views.say_study(study)
    terminal.deliver(study.table, out, as_json, Saved(folder, None), found.notices)
