"""The track record: every published forecast, in an SQLite file that is only ever added to."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd

from imfcast.distribution.table import COLUMNS
from imfcast.errors import DataError, ServiceError
from imfcast.workspace.home import Workspace

FORMAT = 1
KEY = ["symbol", "model", "target", "origin", "step"]
# `previous` is the close before the origin's, by which a rescaled export is told from a corrected bar.
RECORD_COLUMNS = [*COLUMNS, "issued", "version", "live", "previous"]

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS forecasts (
    symbol TEXT NOT NULL, model TEXT NOT NULL, target TEXT NOT NULL, origin TEXT NOT NULL, step INTEGER NOT NULL,
    date TEXT NOT NULL, date_estimated INTEGER NOT NULL, reference REAL NOT NULL, forecast REAL NOT NULL,
    lo95 REAL, lo80 REAL, lo50 REAL, hi50 REAL, hi80 REAL, hi95 REAL, p_up REAL, actual REAL,
    issued TEXT NOT NULL, version TEXT NOT NULL, live INTEGER NOT NULL, previous REAL NOT NULL,
    PRIMARY KEY (symbol, model, target, origin, step)
);
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT OR IGNORE INTO notes VALUES ('identity', '{{identity}}');
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_TEXTS = dict.fromkeys(["symbol", "model", "target", "version"], "str")
_TYPES = dict.fromkeys(RECORD_COLUMNS, "float64") | _TEXTS | {
    "step": "int64", "date_estimated": "bool", "live": "bool",
    "origin": "datetime64[ns]", "date": "datetime64[ns]", "issued": "datetime64[ns, UTC]",
}  # fmt: skip
_ROWS_AT_A_TIME = 20_000


def record_path(workspace: Workspace, project: str | None) -> Path:
    return workspace.record / (f"forecasts-{project}.db" if project else "forecasts.db")


class Record:
    """Each change is one transaction, so a crash or a full disk leaves all of it or none."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._open() as database:
            found = database.execute("PRAGMA user_version").fetchone()[0]
            if found > FORMAT:
                raise DataError(
                    f"The track record {path} has format {found}, from a newer imfcast. Upgrade it."
                )
            if not found:
                database.executescript(_SCHEMA.format(identity=uuid.uuid4().hex))

    def publish(self, rows: pd.DataFrame) -> None:
        """Add the rows that are not there yet. One that is stays as it was first issued."""
        values = _plain(rows)[RECORD_COLUMNS].itertuples(index=False)
        with self._open() as database:
            database.executemany(
                f"INSERT INTO forecasts VALUES ({', '.join('?' * len(RECORD_COLUMNS))}) ON CONFLICT DO NOTHING",
                values,
            )

    def settle(self, rows: pd.DataFrame) -> None:
        """Fill in `actual`, where it is still unknown."""
        where = " AND ".join(f"{column} = ?" for column in KEY)
        with self._open() as database:
            database.executemany(
                f"UPDATE forecasts SET actual = ? WHERE actual IS NULL AND {where}",
                _plain(rows)[["actual", *KEY]].itertuples(index=False),
            )

    def rows(self) -> pd.DataFrame:
        return self._select("TRUE")

    def unsettled(self) -> pd.DataFrame:
        return self._select("actual IS NULL")

    def count(self, symbol: str, model: str, target: str, origin: pd.Timestamp) -> int:
        """How many steps are published from this origin."""
        with self._open() as database:
            query = (
                "SELECT COUNT(*) FROM forecasts WHERE symbol = ? AND model = ? AND target = ? AND origin = ?"
            )
            return int(database.execute(query, (symbol, model, target, f"{origin:%Y-%m-%d}")).fetchone()[0])

    def size(self) -> tuple[int, int]:
        """The number of rows, and of scored rows. Neither ever falls."""
        with self._open() as database:
            published, scored = database.execute("SELECT COUNT(*), COUNT(actual) FROM forecasts").fetchone()
        return published, scored

    def after(self, count: int) -> pd.DataFrame:
        """The rows that came after the first `count`."""
        return self._select("rowid > ?", count)

    def recall(self, name: str) -> str:
        """What was last noted under this name, if anything: how far an evening's later stages have got."""
        with self._open() as database:
            found = database.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return str(found[0]) if found else ""

    def note(self, name: str, value: str) -> None:
        with self._open() as database:
            database.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, value))

    def _select(self, condition: str, *values: object) -> pd.DataFrame:
        with self._open() as database:
            cursor = database.execute(
                f"SELECT * FROM forecasts WHERE {condition} ORDER BY {', '.join(KEY)}", values
            )
            chunks = iter(lambda: cursor.fetchmany(_ROWS_AT_A_TIME), [])
            return pd.concat([_typed(chunk) for chunk in chunks] or [_typed([])], ignore_index=True)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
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


def _typed(rows: list[tuple[object, ...]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=RECORD_COLUMNS).astype(_TYPES)


def _plain(rows: pd.DataFrame) -> pd.DataFrame:
    days = {name: rows[name].dt.strftime("%Y-%m-%d") for name in ("origin", "date")}
    return rows.assign(**days, issued=rows["issued"].dt.strftime("%Y-%m-%dT%H:%M:%SZ")).astype(object)
