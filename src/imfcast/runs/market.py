"""The market of a command's universe, read as the first stage of its graph."""

from datetime import date, timedelta
from pathlib import Path

from imfcast.data.calendar import last_closed_day
from imfcast.data.market.reading import MarketReader
from imfcast.data.sources.store import Download, Store
from imfcast.errors import SettingsError
from imfcast.panel.market import Market
from imfcast.panel.market_inputs import YEAR
from imfcast.pipeline import ranking as plans
from imfcast.pipeline.runner import Keyed, Stage, progress
from imfcast.runs.run import Run
from imfcast.settings.run import Settings

_CALENDAR_DAYS_A_SESSION = 1.52


_INGEST = Stage("ingest", plans.read_universe, "Reading the market", lookup=None, local=True)


def require_universe(settings: Settings) -> str:
    if settings.universe is None:
        raise SettingsError(
            "No universe was given. Name one with --universe, such as csi300, or in the config."
        )
    return settings.universe


def read_market(run: Run) -> Market:
    """The config's universe. A source is asked for as many years as the first fit can use."""
    settings, testing = run.settings, run.command == "backtest"
    universe, as_of = require_universe(settings), settings.last_backtest_day if testing else settings.as_of
    first_fit = as_of or run.now.date()
    if testing:
        first_fit = settings.backtest.test_start or first_fit - _span(plans.DEFAULT_TEST_DAYS)
    since, until = (
        first_fit - _span(settings.ranking.origins + YEAR),
        min(last_closed_day(run.now), as_of or date.max),
    )
    download = Download(Store(run.workspace.bars, run.now), since, until, progress.info)
    reader = Keyed(MarketReader(settings.bars, settings.data, run.now, as_of, download), None)
    node = run.runner.submit(_INGEST, Path(universe).name, reader, universe, settings.train_on)
    for symbol in node.result().panel.symbols:
        run.runner.sources.setdefault(symbol, node)
    return node.result()


def _span(sessions: int) -> timedelta:
    return timedelta(days=round(sessions * _CALENDAR_DAYS_A_SESSION))
