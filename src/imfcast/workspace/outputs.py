"""Tables for people: CSV that Excel opens as it should, or Parquet."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from errno import ENOSPC
from pathlib import Path

import pandas as pd

from imfcast.errors import ServiceError, SettingsError
from imfcast.workspace.files import atomic

REPORT = "report.html"
TABLE_SUFFIXES = (".csv", ".parquet")
_LOCKED = "Close it in Excel or whatever else has it open, or choose another name."


def require_writable(path: Path, suffixes: tuple[str, ...]) -> None:
    """Refuse an output file before the work is done, not after."""
    if path.suffix.lower() not in suffixes:
        raise SettingsError(f"Cannot write {path}: end the name with {' or '.join(suffixes)}.")
    if not path.absolute().parent.is_dir() or path.is_dir():
        raise SettingsError(f"Cannot write {path}: give a file in a folder that exists.")
    if path.exists():
        with _explained(path):
            path.open("ab").close()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == ENOSPC:
            raise ServiceError(f"Cannot write {path}: the disk is full. Free some space.") from None
        raise SettingsError(f"Cannot write {path}: {error.strerror}. {_LOCKED}") from None


def write_text(text: str, path: Path) -> None:
    with _explained(path), atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_table(table: pd.DataFrame, path: Path) -> None:
    with _explained(path), atomic(path) as scratch, scratch.open("wb") as file:
        if path.suffix.lower() == ".parquet":
            table.to_parquet(file, index=False, use_dictionary=list(table.select_dtypes(exclude="floating")))
            return
        # A spreadsheet would run a name such as "=cmd|..." as a formula. The mark tells Excel it is UTF-8.
        texts = table.select_dtypes(include=["str", "object"], exclude=["number"])
        inert = {name: table[name].replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True) for name in texts}
        # With this ending, a name that holds either character is quoted, and cannot start a row of its own.
        table.assign(**inert).to_csv(file, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def write_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    """Those that have rows, by their files' names. Encoding and syncing leave Python free for the next."""
    with ThreadPoolExecutor(4) as pool:
        filled = {folder / name: table for name, table in tables.items() if len(table)}
        list(pool.map(write_table, filled.values(), filled))
