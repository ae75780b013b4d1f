"""The track record: every published forecast, in an SQLite file from which nothing is ever taken."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from imfcast.distribution.table import COLUMNS
from imfcast.errors import DataError, ServiceError
from imfcast.operations.record_format import FORMAT, format_of, upgrade
from imfcast.workspace.home import Workspace

KEY = ["symbol", "model", "target", "origin", "step"]
# `previous` is the close before the origin's, which gives the scale of an export when the origin's own is corrected.
_PUBLISHED = [*COLUMNS, "issued", "version", "live", "previous", "fit", "inputs", "withheld"]
_SAME_KEY = " AND ".join(f"{column} = :{column}" for column in KEY)
# A column has one type in all the tables. Any other column holds a float.
_TYPES = (
    dict.fromkeys(["symbol", "model", "target", "version", "fit", "reason"], "str")
    | dict.fromkeys(["universe", "name", "ranking", "entry", "basis", "benchmark", "notices"], "str")
    | dict.fromkeys(["step", "revision", "inputs", "id", "list", "rank", "limit", "holding", "book"], "int64")
    | dict.fromkeys(["date_estimated", "live", "withheld"], "bool")
    | dict.fromkeys(["origin", "date", "actual_date"], "datetime64[ns]")
    | dict.fromkeys(["issued", "superseded", "noticed"], "datetime64[ns, UTC]")
)
_MOMENT = "%Y-%m-%dT%H:%M:%SZ"
_ROWS_AT_A_TIME = 20_000


def record_path(workspace: Workspace, project: str | None) -> Path:
    return workspace.record / (f"forecasts-{project}.db" if project else "forecasts.db")


def moment(now: datetime) -> str:
    return now.astimezone(UTC).strftime(_MOMENT)


def as_text(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with their days and moments written out."""
    days = {name: rows[name].dt.strftime("%Y-%m-%d") for name in rows.select_dtypes("datetime")}
    moments = {name: rows[name].dt.strftime(_MOMENT) for name in rows.select_dtypes("datetimetz")}
    return rows.assign(**days, **moments)


def public(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of the record for --out and --json."""
    return rows.drop(columns=["previous", "inputs"]).assign(**as_text(rows[["issued", "superseded"]]))


def counted(rows: pd.DataFrame) -> pd.Series:
    """Which rows are scored: of a forecast that was issued more than once, the latest live issue."""
    live = rows["live"]
    if "revision" not in rows or not rows["revision"].any():
        return live
    latest = rows["revision"].where(live).groupby([rows[name] for name in KEY]).transform("max")
    return rows["revision"] == latest


class Record:
    """Each change is one transaction, so a crash or a full disk leaves all of it or none. For one thread."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._database: sqlite3.Connection | None = None
        path.parent.mkdir(parents=True, exist_ok=True)
        with self.transaction("DEFERRED") as database:
            found = format_of(database)
        if found > FORMAT:
            raise DataError(f"The track record {path} has format {found}, from a newer imfcast. Upgrade it.")
        if found < FORMAT:
            with self.transaction() as database:
                upgrade(database)

    def publish(self, rows: pd.DataFrame) -> None:
        """Add the forecasts that are not there yet, or only superseded. Any other stays as it was first issued."""
        same = " AND ".join(f"{column} = :{column}" for column in KEY[:-1])
        self.write(
            f"""INSERT INTO forecasts ({", ".join(_PUBLISHED)}, revision)
            SELECT :{", :".join(_PUBLISHED)}, (SELECT COUNT(*) FROM forecasts WHERE {_SAME_KEY})
            WHERE NOT EXISTS (SELECT 1 FROM forecasts WHERE {same} AND superseded IS NULL AND inputs != :inputs)
            ON CONFLICT DO NOTHING""",
            rows[_PUBLISHED],
        )

    def settle(self, rows: pd.DataFrame) -> None:
        """Write these rows' outcomes. One that replaces another needs `noticed` and `reason`, kept with the old."""
        which, key = f"{_SAME_KEY} AND revision = :revision", ", ".join([*KEY, "revision"])
        with self.transaction():
            self.write(
                f"""INSERT INTO replaced_outcomes SELECT {key}, actual, :actual, :noticed, :reason
                FROM forecasts WHERE {which} AND actual IS NOT NULL""",
                rows,
            )
            self.write(
                f"UPDATE forecasts SET actual = :actual, actual_date = :actual_date, live = :live WHERE {which}",
                rows,
            )

    def correct(self, symbol: str, reasons: Mapping[pd.Timestamp, str], now: datetime) -> None:
        """Note that the bars of these days were corrected, and supersede the forecasts from them."""
        rows = pd.DataFrame({"date": pd.DatetimeIndex(list(reasons)), "reason": list(reasons.values())})
        rows = rows.assign(symbol=symbol, noticed=moment(now))
        with self.transaction():
            self.write("INSERT INTO corrected_bars VALUES (:symbol, :date, :noticed, :reason)", rows)
            self.write(
                "UPDATE forecasts SET superseded = :noticed WHERE symbol = :symbol AND origin = :date "
                "AND superseded IS NULL",
                rows,
            )

    def rows(self, symbol: str | None = None) -> pd.DataFrame:
        return self._forecasts("TRUE") if symbol is None else self._forecasts("symbol = ?", symbol)

    def symbols(self, after: int = 0) -> list[str]:
        """Those with a row beyond the first `after`."""
        query = "SELECT DISTINCT symbol FROM forecasts WHERE rowid > ?"
        return sorted(symbol for (symbol,) in self.fetch(query, after))

    def recent(self) -> pd.DataFrame:
        """Each symbol's rows from its last month of origins."""
        return self.select(
            """SELECT forecasts.* FROM forecasts JOIN (
                SELECT symbol, date(MIN(MAX(origin), MAX(issued)), '-31 days') AS since FROM forecasts GROUP BY symbol
            ) USING (symbol) WHERE origin >= since"""
        )

    def unsettled(self) -> pd.DataFrame:
        return self._forecasts("actual IS NULL")

    def after(self, count: int) -> pd.DataFrame:
        """The rows that came after the first `count`."""
        return self._forecasts("rowid > ?", count)

    def corrected_bars(self) -> pd.DataFrame:
        return self.select("SELECT * FROM corrected_bars ORDER BY rowid")

    def replaced_outcomes(self) -> pd.DataFrame:
        return self.select("SELECT * FROM replaced_outcomes ORDER BY rowid")

    def to_reissue(self) -> pd.DataFrame:
        """The symbol, model and origin of each superseded forecast that has not been issued anew."""
        same = " AND ".join(f"{column} = old.{column}" for column in KEY[:-1])
        return self.select(
            f"""SELECT DISTINCT symbol, model, origin FROM forecasts AS old WHERE superseded IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM forecasts WHERE {same} AND superseded IS NULL)"""
        )

    def count(self, symbol: str, model: str, target: str, origin: pd.Timestamp) -> int:
        """How many steps are published from this origin, and not superseded."""
        query = """SELECT COUNT(*) FROM forecasts
            WHERE symbol = ? AND model = ? AND target = ? AND origin = ? AND superseded IS NULL"""
        return int(self.fetch(query, symbol, model, target, f"{origin:%Y-%m-%d}")[0][0])

    def size(self) -> tuple[int, int, int]:
        """The number of rows, of rows with an outcome, and of all else. Any change to the record shows in them."""
        query = """SELECT COUNT(*), COUNT(actual),
            (SELECT COUNT(*) FROM corrected_bars) + (SELECT COUNT(*) FROM replaced_outcomes)
            + (SELECT COUNT(*) FROM lists) + (SELECT COUNT(*) FROM list_scores)
            + (SELECT COUNT(*) + COUNT(actual) FROM book_risk) FROM forecasts"""
        rows, scored, others = self.fetch(query)[0]
        return rows, scored, others

    def recall(self, name: str) -> str:
        """What was last noted under this name, if anything: how far an evening's later stages have got."""
        found = self.fetch("SELECT value FROM notes WHERE name = ?", name)
        return str(found[0][0]) if found else ""

    def note(self, name: str, value: str) -> None:
        with self.transaction() as database:
            database.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, value))

    def _forecasts(self, condition: str, *values: object) -> pd.DataFrame:
        return self.select(
            f"SELECT * FROM forecasts WHERE {condition} ORDER BY {', '.join(KEY)}, revision", *values
        )

    def fetch(self, query: str, *values: object) -> list[Any]:
        with self.transaction("DEFERRED") as database:
            return database.execute(query, values).fetchall()

    def select(self, query: str, *values: object) -> pd.DataFrame:
        with self.transaction("DEFERRED") as database:
            cursor = database.execute(query, values)
            types = {name: _TYPES.get(name, "float64") for name, *_ in cursor.description}
            chunks = iter(lambda: cursor.fetchmany(_ROWS_AT_A_TIME), [])
            parts = [pd.DataFrame(chunk, columns=list(types)).astype(types) for chunk in chunks]
        return (
            pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=list(types)).astype(types)
        )

    def write(self, statement: str, rows: pd.DataFrame) -> None:
        """Run the statement for each row, whose columns it names as :column."""
        names = [name for name in rows if f":{name}" in statement]
        values = as_text(rows[names]).to_numpy(object).tolist()
        with self.transaction() as database:
            database.executemany(statement, (dict(zip(names, row, strict=True)) for row in values))

    @contextmanager
    def transaction(self, kind: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        """All that the block does to the record is one change. A DEFERRED one only reads."""
        if self._database is not None:
            yield self._database
            return
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                database.execute(f"BEGIN {kind}")
                self._database = database
                yield database
        except sqlite3.OperationalError as error:
            raise ServiceError(
                f"Cannot use the track record {self.path}: {error}. Check that the disk has room, and run again."
            ) from None
        except sqlite3.IntegrityError:
            raise
        except sqlite3.DatabaseError as error:
            raise ServiceError(
                f"The track record {self.path} is damaged: {error}. Restore a backup, or move it away to start anew."
            ) from None
        finally:
            self._database = None
