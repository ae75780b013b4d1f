"""The risk of the holdings in the track record: as it is published each evening, and against what was lost."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from imfcast.analysis.evenings import evenings
from imfcast.analysis.holdings import RISK_COLUMNS, Book, BookRisk, score_risk
from imfcast.data.instrument import Instrument
from imfcast.errors import DataError, Notice
from imfcast.operations.record import Record, moment
from imfcast.operations.schedule import MORNING
from imfcast.settings.run import Settings
from imfcast.workspace.records import fingerprint

_NOTICES = TypeAdapter(tuple[Notice, ...])
_HOLDINGS = ["symbol", "shares", "price", "value", "weight", "risk_share", "beta"]
_RESCORED = "-45 days"  # the longest horizon, and two weeks in which a bar may still come or be corrected


@dataclass(frozen=True)
class Assessed:
    """A published book."""

    date: pd.Timestamp  # its first day
    book: BookRisk


def publish_book(record: Record, pool: Sequence[Instrument], settings: Settings, now: datetime) -> bool:
    """From the holdings' published forecasts. It is issued again whenever those or the shares change."""
    book = Book(pool, settings.holdings)
    forecasts = [_forecast_of(record, series) for series in book.pool]
    # One that is suspended may still have its forecast of an earlier horizon.
    horizon = min(int(rows["step"].max()) for rows in forecasts)
    table = pd.concat(forecasts).query(f"step <= {horizon}")
    basis = fingerprint(settings.holdings, settings.seed, table["inputs"].to_numpy())
    if record.fetch("SELECT 1 FROM books WHERE basis = ? AND id = (SELECT MAX(id) FROM books)", basis):
        return False
    (evening,) = evenings(book.pool, table, settings.seed, last_only=True)
    summary, risk = book.summary(evening), book.risk(evening, baselines=True)
    current = table[table["origin"] == evening.origin]
    days, calendar = current.groupby("step")["date"].min(), book.series[current["symbol"].iloc[0]].calendar
    live = risk["step"].map(lambda step: now < calendar.opens_at(days[step].date()))
    dates = (f"{day:%Y-%m-%d}" for day in (evening.origin, days[1]))
    with record.transaction() as database:
        number = database.execute(
            "INSERT INTO books VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (
                *dates,
                moment(now),
                basis,
                summary.beta,
                summary.benchmark,
                _NOTICES.dump_json(summary.notices).decode(),
            ),
        ).lastrowid
        record.write(f"INSERT INTO holdings VALUES ({number}, :{', :'.join(_HOLDINGS)})", summary.holdings)
        record.write(
            f"INSERT INTO book_risk VALUES ({number}, :model, :step, :level, :value, :var, :es, NULL, :live)",
            risk.assign(live=live),
        )
    return True


def _forecast_of(record: Record, series: Instrument) -> pd.DataFrame:
    """The latest evening forecast from its last bar."""
    rows = record.select(
        """SELECT * FROM forecasts WHERE symbol = ? AND origin = ? AND superseded IS NULL AND model NOT LIKE ?
        ORDER BY rowid""",
        *(series.symbol, f"{series.bars.index[-1]:%Y-%m-%d}", f"%{MORNING}"),
    )
    if rows.empty:
        raise DataError(
            Notice(
                f"{series.symbol} has no forecast from its last bar, so their risk is not given.",
                f"{series.symbol} 没有基于最新K线的预测，因此未给出持仓风险。",
            )
        )
    return rows[rows["model"] == rows["model"].iloc[-1]]


def score_books(record: Record, pool: Sequence[Instrument], now: datetime) -> None:
    """What the recent books lost, and any that still waits, as far as all their holdings are still read."""
    held = record.select(
        f"""SELECT book, origin, symbol, value, (SELECT MAX(step) FROM book_risk WHERE book = id) AS step
        FROM holdings JOIN books ON book = id WHERE origin >= (SELECT date(MAX(origin), '{_RESCORED}') FROM books)
        OR id IN (SELECT book FROM book_risk WHERE actual IS NULL) ORDER BY holdings.rowid"""
    )
    if held.empty:
        return
    read, books, outcomes = {series.symbol for series in pool}, dict[tuple[str, ...], Book](), []
    for number, own in held.groupby("book"):
        symbols, origin = tuple(own["symbol"]), own["origin"].iloc[0]
        if read.issuperset(symbols):
            book = books.setdefault(symbols, Book(pool, dict.fromkeys(symbols, 1.0)))
            if any(origin in series.bars.index for series in book.pool):
                losses = book.actual(origin, own["value"].to_numpy(), int(own["step"].iloc[0]))
                outcomes += [
                    (number, origin, step, loss) for step, loss in enumerate(losses, 1) if np.isfinite(loss)
                ]
    rows = pd.DataFrame(outcomes, columns=["book", "origin", "step", "actual"])
    which = "book = :book AND step = :step AND (actual IS NULL OR abs(actual - :actual) > 1e-4 * value)"
    with record.transaction():
        record.write(
            f"""INSERT INTO replaced_outcomes
            SELECT 'holdings', model, 'loss', :origin, step, 0, actual, :actual, :noticed, :reason
            FROM book_risk WHERE {which} AND actual IS NOT NULL LIMIT 1""",
            rows.assign(noticed=moment(now), reason="a holding's bar came late, or was corrected"),
        )
        record.write(f"UPDATE book_risk SET actual = :actual WHERE {which}", rows)


def book_rows(record: Record) -> pd.DataFrame:
    """Every published figure. Of those from one origin, the latest live ones are `counted`."""
    rows = record.select(
        "SELECT origin, issued, book_risk.* FROM book_risk JOIN books ON book = id ORDER BY book"
    )
    latest = rows["book"].where(rows["live"]).groupby([rows["origin"], rows["step"]]).transform("max")
    return rows.assign(counted=rows["book"] == latest)


def live_risk_scores(rows: pd.DataFrame) -> pd.DataFrame:
    return score_risk(rows[rows["counted"]])


def latest_book(record: Record) -> Assessed | None:
    for row in record.select("SELECT * FROM books ORDER BY origin DESC, id DESC LIMIT 1").itertuples():
        risk = record.select(
            "SELECT * FROM book_risk WHERE book = ? AND model = 'paths' ORDER BY step, level", row.id
        )
        holdings = record.select("SELECT * FROM holdings WHERE book = ? ORDER BY rowid", row.id)[_HOLDINGS]
        benchmark = None if pd.isna(row.benchmark) else row.benchmark
        notices = _NOTICES.validate_json(row.notices)
        figures = risk.assign(origin=row.origin)[RISK_COLUMNS]
        return Assessed(row.date, BookRisk(figures, holdings, row.beta, benchmark, notices))
    return None
