"""The tables of the track record, and the migration of earlier formats. docs/record.md describes them."""

import sqlite3
import uuid

FORMAT = 2

# Days are YYYY-MM-DD, and moments are in UTC.
_TABLES = """
CREATE TABLE forecasts (
    symbol TEXT NOT NULL, model TEXT NOT NULL, target TEXT NOT NULL, origin TEXT NOT NULL, step INTEGER NOT NULL,
    date TEXT NOT NULL, date_estimated INTEGER NOT NULL, reference REAL NOT NULL, forecast REAL NOT NULL,
    lo95 REAL, lo80 REAL, lo50 REAL, hi50 REAL, hi80 REAL, hi95 REAL, p_up REAL, actual REAL,
    issued TEXT NOT NULL, version TEXT NOT NULL, live INTEGER NOT NULL, previous REAL NOT NULL,
    fit TEXT NOT NULL DEFAULT '', inputs INTEGER NOT NULL DEFAULT 0, withheld INTEGER NOT NULL DEFAULT 0,
    revision INTEGER NOT NULL DEFAULT 0, superseded TEXT, actual_date TEXT,
    PRIMARY KEY (symbol, model, target, origin, step, revision)
);
CREATE UNIQUE INDEX standing ON forecasts (symbol, model, target, origin, step) WHERE superseded IS NULL;
CREATE INDEX unscored ON forecasts (symbol) WHERE actual IS NULL;
CREATE INDEX withdrawn ON forecasts (symbol) WHERE superseded IS NOT NULL;
CREATE TABLE replaced_outcomes (
    symbol TEXT NOT NULL, model TEXT NOT NULL, target TEXT NOT NULL, origin TEXT NOT NULL, step INTEGER NOT NULL,
    revision INTEGER NOT NULL, old REAL NOT NULL, new REAL, noticed TEXT NOT NULL, reason TEXT NOT NULL
);
CREATE TABLE corrected_bars (symbol TEXT NOT NULL, date TEXT NOT NULL, noticed TEXT NOT NULL, reason TEXT NOT NULL);
CREATE TABLE bar_changes (
    id INTEGER PRIMARY KEY, symbol TEXT NOT NULL, part TEXT NOT NULL, noticed TEXT NOT NULL,
    first TEXT NOT NULL, last TEXT NOT NULL, columns TEXT NOT NULL, content BLOB NOT NULL
);
CREATE INDEX changes_of ON bar_changes (symbol, part);
CREATE TABLE inputs (id INTEGER PRIMARY KEY, fit TEXT NOT NULL, version TEXT NOT NULL, series TEXT NOT NULL);
CREATE INDEX cited ON inputs (version);
CREATE TABLE files (digest TEXT PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE lists (
    id INTEGER PRIMARY KEY, universe TEXT NOT NULL, model TEXT NOT NULL, origin TEXT NOT NULL, date TEXT NOT NULL,
    issued TEXT NOT NULL, version TEXT NOT NULL, fit TEXT NOT NULL, live INTEGER NOT NULL,
    UNIQUE (universe, model, origin)
);
CREATE TABLE ranks (
    list INTEGER NOT NULL, symbol TEXT NOT NULL, name TEXT, score REAL NOT NULL, rank INTEGER NOT NULL,
    expected REAL, change REAL, "limit" INTEGER NOT NULL, PRIMARY KEY (list, symbol)
) WITHOUT ROWID;
CREATE TABLE list_scores (
    list INTEGER NOT NULL, ranking TEXT NOT NULL, entry TEXT NOT NULL, holding INTEGER NOT NULL,
    ic REAL NOT NULL, rank_ic REAL, neutral_ic REAL, neutral_rank_ic REAL, top_minus_bottom REAL,
    quintile1 REAL, quintile2 REAL, quintile3 REAL, quintile4 REAL, quintile5 REAL, turnover REAL,
    PRIMARY KEY (list, ranking, entry, holding)
);
CREATE TABLE books (
    id INTEGER PRIMARY KEY, origin TEXT NOT NULL, date TEXT NOT NULL, issued TEXT NOT NULL, basis TEXT NOT NULL,
    beta REAL, benchmark TEXT, notices TEXT NOT NULL
);
CREATE TABLE holdings (
    book INTEGER NOT NULL, symbol TEXT NOT NULL, shares REAL NOT NULL, price REAL NOT NULL, value REAL NOT NULL,
    weight REAL, risk_share REAL, beta REAL, PRIMARY KEY (book, symbol)
);
CREATE TABLE book_risk (
    book INTEGER NOT NULL, model TEXT NOT NULL, step INTEGER NOT NULL, level REAL NOT NULL, value REAL NOT NULL,
    var REAL, es REAL, actual REAL, live INTEGER NOT NULL, PRIMARY KEY (book, step, model, level)
);
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT NOT NULL)
"""
_COLUMNS_OF_FORMAT_1 = """
    symbol, model, target, origin, step, date, date_estimated, reference, forecast,
    lo95, lo80, lo50, hi50, hi80, hi95, p_up, actual, issued, version, live, previous
"""
_FROM_FORMAT_1 = f"""
ALTER TABLE forecasts RENAME TO format1;
{_TABLES};
INSERT INTO forecasts (rowid, {_COLUMNS_OF_FORMAT_1}, actual_date, superseded)
    SELECT rowid, {_COLUMNS_OF_FORMAT_1},
        CASE WHEN actual IS NOT NULL THEN date END,
        CASE WHEN substr(issued, 1, 10) < origin THEN issued END  -- format 1 took bars that were dated in the future
    FROM format1;
DROP TABLE format1
"""


def format_of(database: sqlite3.Connection) -> int:
    """0 for a new file."""
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def upgrade(database: sqlite3.Connection) -> None:
    """Bring a new or an older file to this format, within the caller's transaction."""
    found = format_of(database)
    if found >= FORMAT:  # another process was first
        return
    for statement in (_FROM_FORMAT_1 if found else _TABLES).split(";"):
        database.execute(statement)
    database.execute("INSERT OR IGNORE INTO notes VALUES ('identity', ?)", (uuid.uuid4().hex,))
    database.execute(f"PRAGMA user_version = {FORMAT}")
