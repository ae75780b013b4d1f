"""From the watchlist to the plans that tonight has left to do. A symbol that fails is set aside."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from prefect import get_run_logger

from imfcast.data.instrument import Instrument
from imfcast.data.load import expand, files_in, is_code
from imfcast.data.sources.store import Store
from imfcast.errors import DataError, ImfcastError, ServiceError, SettingsError
from imfcast.flows import steps
from imfcast.flows.context import Run
from imfcast.notice import Notice
from imfcast.operations.evening import Evening
from imfcast.operations.record import Record
from imfcast.operations.schedule import sessions_behind
from imfcast.pipeline.plan import Plan, last_day, plan_forecast
from imfcast.tasks.fanout import progress
from imfcast.tasks.ingest import ingest

_WAITED_FOR = 10  # sessions; a series that has been silent for longer is no longer expected tonight


@contextmanager
def set_aside(evening: Evening, subject: str) -> Iterator[None]:
    """An error in the block is the subject's failure, and the evening goes on."""
    try:
        yield
    except Exception as error:
        evening.failures[subject] = error
        if not isinstance(error, ImfcastError):
            get_run_logger().exception("%s failed", subject)


def read_watchlist(run: Run, evening: Evening) -> list[Instrument]:
    settings = run.settings
    specs: list[str] = []
    if not settings.watchlist:
        raise SettingsError("The watchlist is empty. Add to it in the config, or run `imfcast init SERIES`.")
    for entry in settings.watchlist:
        with set_aside(evening, entry):
            is_folder = not is_code(entry) and os.path.isdir(entry)  # noqa: PTH112  # it takes any text
            specs += map(str, files_in(Path(entry))) if is_folder else expand([entry], settings.data)
    progress.info("Reading bars")
    arguments = (settings.data, run.workspace, run.now, settings.as_of)
    reads = {
        spec: run.fanout.submit(ingest, (Path(spec).name, (spec, *arguments)), here=True)
        for spec in dict.fromkeys(specs)
    }
    pool: dict[str, Instrument] = {}
    for spec, read in reads.items():
        with set_aside(evening, spec):
            found = read.result()
            twice = [
                series.symbol for series in found if pool.setdefault(series.symbol, series) is not series
            ]
            if twice:
                raise DataError(f"{twice[0]} is in the watchlist twice, and the first is used. Leave one.")
            for series in found:
                _check_arrival(run, evening, spec, series)
    return list(pool.values())


def _check_arrival(run: Run, evening: Evening, spec: str, series: Instrument) -> None:
    behind = 0 if run.settings.as_of else sessions_behind(series, run.now)
    if not behind:
        return
    symbol, day = series.symbol, last_day(series)
    stored = Store(run.workspace.bars, run.now).read(series.source, symbol) if is_code(spec) else None
    if stored and stored.checked < run.now:
        raise ServiceError(f"Its source did not answer, so its bars end on {day}. Run again later.")
    evening.late += [symbol] * (behind <= _WAITED_FOR)
    evening.notices.append(
        Notice(f"{symbol} has had no bar since {day}.", f"{symbol} 自 {day} 之后没有新的K线。")
    )


def plan_evening(run: Run, evening: Evening, record: Record, pool: Sequence[Instrument]) -> list[Plan]:
    """The plans with a forecast that the record lacks."""
    settings, exogenous = run.settings, steps.read_extras(run, [run.settings.model])
    alone: dict[str, Plan] = {}
    for series in pool:
        with set_aside(evening, series.symbol):
            (alone[series.symbol],) = plan_forecast([series], settings, exogenous)
    usable = [series for series in pool if series.symbol in alone]
    plans = plan_forecast(usable, settings, exogenous) if settings.pooled and usable else alone.values()
    return [plan for plan in plans if unpublished(plan, record)]


def unpublished(plan: Plan, record: Record) -> list[Instrument]:
    return [
        series
        for series in plan.pool
        if last_day(series) == plan.folds[0].cutoff
        and any(
            record.count(series.symbol, plan.label, target, series.bars.index[-1]) < plan.recipe.horizon
            for target in plan.recipe.target
        )
    ]
