"""What a published row was computed from, kept in the track record: the model, the bars and the calendar."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from datetime import date, datetime
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import pandas as pd
from pydantic import TypeAdapter

from imfcast.data.calendar import TradingCalendar
from imfcast.data.instrument import Instrument
from imfcast.evaluation.verdict import rejected_rows
from imfcast.operations.champion import Version
from imfcast.operations.corrections import FACTOR_STEP
from imfcast.operations.kept_bars import keep, kept, last_change
from imfcast.operations.record import Record
from imfcast.operations.schedule import MORNING
from imfcast.panel.morning import deadline
from imfcast.pipeline.plan import Plan
from imfcast.tracking.model_files import StoredModel, load_model, save_model

_CALENDAR = TypeAdapter(TradingCalendar)


def issued(table: pd.DataFrame, series: Instrument, now: datetime, version: str) -> pd.DataFrame:
    """The forecast from the series' last bar, as rows of the record."""
    live = [now < series.calendar.opens_at(day.date()) for day in table["date"]]
    if table["model"].iloc[0].endswith(MORNING):
        live = [now < deadline(series.calendar, table["date"].min().date())] * len(table)
    return table.assign(
        issued=pd.Timestamp(now).tz_convert("UTC"),
        version=version,
        live=live,
        previous=series.bars["close"].iloc[-2],
        fit="",
        inputs=0,
        withheld=False,
    )


def enter(
    record: Record,
    plan: Plan,
    version: Version,
    tables: Sequence[tuple[Instrument, pd.DataFrame]],
    now: datetime,
) -> None:
    """Publish these series' forecasts, with all that they came from. The record has followed the plan's bars."""
    with record.transaction() as database:
        citation = _citation(record, version)
        if not record.fetch("SELECT 1 FROM files WHERE digest = ?", version.fit):
            database.execute("INSERT INTO files VALUES (?, ?)", (version.fit, _zipped(version, plan)))
        inputs = {series.symbol: _keep_inputs(record, series, plan.label, now) for series in plan.pool}
        number = database.execute(
            "INSERT INTO inputs VALUES (NULL, ?, ?, ?)", (version.fit, citation, json.dumps(inputs))
        ).lastrowid
        rows = pd.concat(issued(table, series, now, citation) for series, table in tables)
        withheld = rejected_rows(rows, version.rejected)
        record.publish(rows.assign(fit=version.fit, inputs=number, withheld=withheld))


def _citation(record: Record, version: Version) -> str:
    """A registry that starts anew repeats its numbers, and the record must not."""
    taken = record.fetch("SELECT 1 FROM inputs WHERE version = ? AND fit != ?", version.citation, version.fit)
    return f"{version.citation}+{version.fit[:8]}" if version.citation and taken else version.citation


def _zipped(version: Version, plan: Plan) -> bytes:
    with TemporaryDirectory() as scratch:
        save_model(
            StoredModel(plan.label, version.model, pd.DataFrame({"n": [0]})[:0], {}), Path(scratch, "model")
        )
        return Path(shutil.make_archive(f"{scratch}/zipped", "zip", f"{scratch}/model")).read_bytes()


def _keep_inputs(record: Record, series: Instrument, label: str, now: datetime) -> tuple[int, int, str]:
    """The last change to the bars, that to the extras as joined for this model, and the calendar's digest."""
    extras = series.bars.filter(regex="^extra_")
    if len(extras.columns):
        keep(record, series.symbol, extras, now, label)
    digest, content = _as_file(series.calendar)
    with record.transaction() as database:
        database.execute("INSERT OR IGNORE INTO files VALUES (?, ?)", (digest, content))
    joined = last_change(record, series.symbol, label) if len(extras.columns) else 0
    return last_change(record, series.symbol), joined, digest


@lru_cache(maxsize=8)
def _as_file(calendar: TradingCalendar) -> tuple[str, bytes]:
    content = _CALENDAR.dump_json(calendar)
    return hashlib.sha256(content).hexdigest()[:32], content


def _file(record: Record, digest: str) -> bytes:
    return bytes(record.fetch("SELECT content FROM files WHERE digest = ?", digest)[0][0])


def inputs_of(record: Record, number: int, origin: date) -> tuple[StoredModel, list[Instrument]]:
    """The model and the series behind the rows whose `inputs` is this number."""
    ((fit, inputs),) = record.fetch("SELECT fit, series FROM inputs WHERE id = ?", number)
    with TemporaryDirectory() as scratch, ZipFile(BytesIO(_file(record, fit))) as files:
        files.extractall(scratch)
        stored = load_model(Path(scratch))
    pool = []
    for symbol, (change, extras_change, calendar) in json.loads(inputs).items():
        own, extras = kept(record, symbol, "", change), kept(record, symbol, stored.label, extras_change)
        assert own is not None
        bars = own.table.drop(columns=FACTOR_STEP).astype({"bridged": bool})
        if extras is not None:
            bars = bars.assign(**extras.table)
        series = Instrument(
            symbol, bars, _CALENDAR.validate_json(_file(record, calendar)), None, "record", ()
        )
        pool.append(series.until(origin))
    return stored, pool
