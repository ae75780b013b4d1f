"""The market of a command's universe, read as the first stage of its graph."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from pathlib import Path

from imfcast.data.market.reading import Download, MarketReader
from imfcast.data.settings import DataSettings
from imfcast.errors import SettingsError
from imfcast.panel.market import Market
from imfcast.panel.market_inputs import YEAR
from imfcast.pipeline import ranking as plans
from imfcast.pipeline.runner import Stage, progress
from imfcast.runs.run import Run
from imfcast.settings.run import Settings

_CALENDAR_DAYS_A_SESSION = 1.52


def _ingest(
    universe: str,
    train_on: Sequence[str],
    bars: str | None,
    settings: DataSettings,
    store: Path,
    now: datetime,
    days: tuple[date, date | None],
) -> Market:
    reader = MarketReader(bars, settings, now, days[1], Download(store, days[0], progress.info))
    return plans.read_universe(reader, universe, train_on)


_INGEST = Stage("ingest", _ingest, "Reading the market", lookup=None, local=True)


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
    days = first_fit - _span(settings.ranking.origins + YEAR), as_of
    inputs = settings.train_on, settings.bars, settings.data, run.workspace.bars, run.now, days
    node = run.runner.submit(_INGEST, Path(universe).name, universe, *inputs)
    for symbol in node.result().panel.symbols:
        run.runner.sources.setdefault(symbol, node)
    return node.result()


def _span(sessions: int) -> timedelta:
    return timedelta(days=round(sessions * _CALENDAR_DAYS_A_SESSION))
