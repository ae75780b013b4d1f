"""From the watchlist to the plans that tonight has left to do. A symbol that fails is set aside."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import pandas as pd

from imfcast.data.adjustment import HeldBackError
from imfcast.data.clock import finished_at, sessions_behind
from imfcast.data.instrument import Instrument
from imfcast.data.load import expand, files_in, load
from imfcast.data.sources.store import Store
from imfcast.data.symbols import is_code
from imfcast.errors import DataError, Notice, ServiceError, SettingsError
from imfcast.operations.evening import Evening
from imfcast.operations.record import Record, counted
from imfcast.operations.schedule import MORNING
from imfcast.operations.scoring import follow
from imfcast.operations.status import Watched
from imfcast.pipeline.plan import Exogenous, Plan, last_day, plan_forecast
from imfcast.runs.run import Run
from imfcast.settings.run import Settings

_REISSUED = 20  # bars; an older forecast has no day left to be live for, and is only marked as superseded


@dataclass(frozen=True)
class Due:
    """A plan, and those of its series whose forecast the record lacks."""

    plan: Plan
    series: tuple[Instrument, ...]


def _entries(settings: Settings, evening: Evening) -> dict[str, str]:
    """The codes and files that the watchlist names, each with its entry."""
    if not settings.watchlist and not settings.universe:
        raise SettingsError("The watchlist is empty. Add to it in the config, or run `imfcast init SERIES`.")
    entries: dict[str, str] = {}
    for entry in settings.watchlist:
        with evening.set_aside(entry):
            is_folder = not is_code(entry) and os.path.isdir(entry)  # noqa: PTH112  # it takes any text
            for spec in map(str, files_in(Path(entry))) if is_folder else expand([entry], settings.data):
                entries.setdefault(spec, entry)
    return entries


def read(run: Run, evening: Evening) -> list[Instrument]:
    """The series that can be read and believed."""
    pool: dict[str, Instrument] = {}
    entries = _entries(run.settings, evening)
    for spec, node in {spec: run.ingest(spec) for spec in entries}.items():
        with evening.set_aside(spec):
            try:
                found = run.ingested(node)
            except HeldBackError as error:
                found = _others_in(spec, error, run, evening)
            twice = [s.symbol for s in found if pool.setdefault(s.symbol, s) is not s]
            for series in (series for series in found if series.symbol not in twice):
                evening.read[series.symbol] = watched = _watched(series, entries[spec], spec, run)
                if watched.behind and is_code(spec):
                    _require_an_answer(series, run)
            if twice:
                raise DataError(
                    Notice(
                        f"{twice[0]} is in the watchlist twice, and the first is used. Leave one.",
                        f"{twice[0]} 在自选股中出现了两次，已使用第一个。请只保留一个。",
                    )
                )
    return list(pool.values())


def _others_in(spec: str, error: HeldBackError, run: Run, evening: Evening) -> list[Instrument]:
    """A file of several symbols still gives those that are not held back."""
    held, found, settings = [error], [], run.settings
    if not is_code(spec):
        found = load(
            spec, settings.data, store=run.workspace.bars, now=run.now, as_of=settings.as_of, held_back=held
        )
    evening.failures |= {refusal.symbol: refusal for refusal in held}
    return found


def _watched(series: Instrument, entry: str, spec: str, run: Run) -> Watched:
    midnight = series.bars.index[-1].tz_localize("UTC")
    ends = finished_at(series.symbol, series.calendar, last_day(series)) - midnight
    behind = 0 if run.settings.as_of else sessions_behind(series, run.now)
    return Watched(entry, spec, series.name, behind, ends.total_seconds() / 3600)


def _require_an_answer(series: Instrument, run: Run) -> None:
    """A bar that is absent may be a suspension. A source that was not reached is a failure."""
    stored, day = Store(run.workspace.bars, run.now).read(series.source, series.symbol), last_day(series)
    if stored and stored.checked < run.now:
        raise ServiceError(
            Notice(
                f"The source did not answer, so the bars end on {day}. Run again later.",
                f"数据源没有响应，K线止于 {day}。请稍后重试。",
            )
        )


def score(record: Record, pool: Sequence[Instrument], evening: Evening, now: datetime) -> None:
    """Keep the bars, and score what they tell."""
    waiting = record.unsettled()
    own = dict(iter(waiting.groupby("symbol")))
    with record.transaction():
        for series in pool:
            rows, reasons = follow(record, series, own.get(series.symbol, waiting[:0]), now)
            evening.scored += int((counted(rows) & rows["actual"].notna()).sum())
            evening.corrected += len(reasons)


def plan_reissues(
    settings: Settings, exogenous: Exogenous, record: Record, pool: Sequence[Instrument]
) -> list[list[Due]]:
    """The superseded forecasts from earlier bars. Each origin is a round, as it may replace the next one's champion."""
    rounds, earlier = [], {series.symbol: series.bars.index[-_REISSUED - 1 : -1] for series in pool}
    for origin, rows in record.to_reissue().groupby("origin"):
        if wanted := {
            (row.symbol, row.model) for row in rows.itertuples() if origin in earlier.get(row.symbol, ())
        }:
            day, symbols = pd.Timestamp(str(origin)).date(), {symbol for symbol, _ in wanted}
            then = [series.until(day) for series in pool if settings.pooled or series.symbol in symbols]
            unheard = Evening()  # what is wrong with a series is said of tonight's bars
            rounds.append(_due(_plans(settings, exogenous, then, unheard), record, unheard, wanted))
    return rounds


def plan_tonight(
    settings: Settings, exogenous: Exogenous, record: Record, pool: Sequence[Instrument], evening: Evening
) -> list[Due]:
    return _due(_plans(settings, exogenous, pool, evening), record, evening)


def _plans(
    settings: Settings, exogenous: Exogenous, pool: Sequence[Instrument], evening: Evening
) -> list[Plan]:
    alone: dict[str, Plan] = {}
    for series in pool:
        with evening.set_aside(series.symbol):
            (alone[series.symbol],) = plan_forecast([series], settings, exogenous)
    usable = [series for series in pool if series.symbol in alone]
    plans = plan_forecast(usable, settings, exogenous) if settings.pooled and usable else alone.values()
    return [replace(plan, label=plan.label + MORNING) if settings.morning else plan for plan in plans]


def _due(
    plans: Sequence[Plan], record: Record, evening: Evening, only: set[tuple[str, str]] | None = None
) -> list[Due]:
    """`only` holds symbols with their models. A forecast of another horizon stands: one origin has one model."""
    found = []
    for plan in plans:
        due, horizon = [], plan.recipe.horizon
        for series in plan.pool:
            symbol, origin = series.symbol, series.bars.index[-1]
            if last_day(series) != plan.folds[0].cutoff or (only and (symbol, plan.label) not in only):
                continue
            steps = min(record.count(symbol, plan.label, target, origin) for target in plan.recipe.target)
            if not steps:
                due.append(series)
            elif steps < horizon:
                evening.notices.append(
                    Notice(
                        f"The horizon of {horizon} applies from the next bar. What is published stands, with {steps}.",
                        f"{horizon} 天的预测步长从下一根K线起生效；已发布的 {steps} 天预测保持不变。",
                    )
                )
        if due:
            found.append(Due(plan, tuple(due)))
    return found
