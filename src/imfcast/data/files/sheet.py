"""From a file or a DataFrame to named columns of raw cells."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from imfcast.data.files.columns import plain, roles_of
from imfcast.data.settings import Role
from imfcast.errors import DataError

SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".parquet")
MAX_MEGABYTES = 50
MAX_ROWS = 1_000_000
_MAX_UNPACKED_MEGABYTES = 5 * MAX_MEGABYTES
_HEADER_WITHIN = 60
_DELIMITERS = "\t;,| "
_VALUE = re.compile(r"[-+]?\d[\d\s.,:/-]*")

Row = Sequence[Any]


@dataclass(frozen=True)
class Sheet:
    """`cells` has a column for each of `names`, by position, and is indexed by line number.

    `tickers` gives each column's symbol where several stand side by side. `title` precedes the header.
    """

    label: str
    names: list[str]
    cells: pd.DataFrame
    title: str = ""
    tickers: list[str] | None = None
    delimiter: str | None = None
    attrs: Mapping[str, Any] = field(default_factory=dict)

    def place(self, line: object) -> str:
        return f"{self.label}, {'line' if self.delimiter else 'row'} {line}"


def text_of(cell: object) -> str:
    return "" if pd.isna(cell) is True else str(cell).strip().lstrip("='\"").rstrip("'\"")


def _too_large(path: Path, found: str, limit: str) -> DataError:
    return DataError(f"{path.name} is too large: {found}, and the limit is {limit}. Split it by symbol.")


def require_readable(path: Path) -> None:
    if not path.is_file():
        raise DataError(f"There is no file {path}. Check the name and the folder.")
    size = path.stat().st_size
    if size > MAX_MEGABYTES * 2**20:
        raise _too_large(path, f"{size / 2**20:.0f} MB", f"{MAX_MEGABYTES} MB")
    if not size:
        raise DataError(f"{path.name} is empty. Export it again.")


def read_sheet(path: Path, chosen: Mapping[Role, str]) -> Sheet:
    """The content decides the format: trading terminals save plain text under the name .xls."""
    try:
        require_readable(path)
        data = path.read_bytes()
    except OSError as error:
        raise DataError(
            f"Cannot open {path}: {error.strerror}. Close the program that is using it, or check access."
        ) from None
    if not data.startswith((b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _from_text(path, data, chosen)
    try:
        return _from_parquet(path, data) if data.startswith(b"PAR1") else _from_workbook(path, data, chosen)
    except DataError:
        raise
    except Exception as error:  # the readers have no base class in common
        raise DataError(
            f"{path.name} is damaged, or not a workbook or Parquet file. Export it again."
        ) from error


def from_dataframe(frame: pd.DataFrame, label: str) -> Sheet:
    attrs, tickers = dict(frame.attrs), None
    index = frame.index.to_frame(index=False)
    index_names = [text_of(name) for name in frame.index.names]
    names = [text_of(name) for name in frame.columns]
    if frame.columns.nlevels == 2:
        levels = [[text_of(name) for name in frame.columns.get_level_values(level)] for level in (0, 1)]
        names, tickers = sorted(levels, key=lambda level: -len(roles_of(level, {})))
        tickers = [""] * len(index_names) + tickers
    cells = pd.concat([index, frame.reset_index(drop=True)], axis=1, ignore_index=True)
    cells.index += 1
    cells.attrs = {}
    # An index that was also kept as a column is not a second column of that name.
    index_names = ["" if plain(name) in map(plain, names) else name for name in index_names]
    return Sheet(label, index_names + names, cells, tickers=tickers, attrs=attrs)


def _from_parquet(path: Path, data: bytes) -> Sheet:
    import pyarrow.parquet as pq

    rows = pq.read_metadata(io.BytesIO(data)).num_rows
    if rows > MAX_ROWS:
        raise _too_large(path, f"{rows:,} rows", f"{MAX_ROWS:,}")
    return from_dataframe(pd.read_parquet(io.BytesIO(data)), path.name)


def _from_workbook(path: Path, data: bytes, chosen: Mapping[Role, str]) -> Sheet:
    if data.startswith(b"PK"):
        unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()) / 2**20
        if unpacked > _MAX_UNPACKED_MEGABYTES:
            raise _too_large(path, f"{unpacked:.0f} MB unpacked", f"{_MAX_UNPACKED_MEGABYTES} MB")
    book = pd.read_excel(io.BytesIO(data), sheet_name=None, header=None, dtype=object, engine="calamine")
    pages = {name: page.to_numpy().tolist() for name, page in book.items()}
    headers = {name: _header(rows, chosen) for name, rows in pages.items()}
    with_bars = [name for name in pages if "close" in roles_of(_texts(pages[name], headers[name][1]), chosen)]
    if len(with_bars) > 1:
        raise DataError(
            f"{path.name} has bars on several sheets ({', '.join(with_bars[:5])}). Save each as its own file."
        )
    name = with_bars[0] if with_bars else max(pages, key=lambda name: headers[name][0])
    return _from_rows(path.name, pages[name], headers[name][1], None, name)


def _split(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    if delimiter == " ":
        return [line.split() for line in lines]
    return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))


def _from_text(path: Path, data: bytes, chosen: Mapping[Role, str]) -> Sheet:
    from charset_normalizer import from_bytes

    decoded = from_bytes(data, cp_isolation=["utf_8", "gb18030", "utf_16"]).best()
    if decoded is None:
        raise DataError(f"{path.name} is not text in UTF-8, GBK or UTF-16. Save it as CSV in UTF-8.")
    lines = io.StringIO(str(decoded).lstrip("\ufeff"), newline=None).readlines()
    if len(lines) > MAX_ROWS:
        raise _too_large(path, f"{len(lines):,} rows", f"{MAX_ROWS:,}")
    try:
        # The delimiter is the one under which a header appears.
        heads = {delimiter: _split(lines[:_HEADER_WITHIN], delimiter) for delimiter in _DELIMITERS}
        headers = {delimiter: _header(rows, chosen) for delimiter, rows in heads.items()}
        delimiter = max(headers, key=lambda delimiter: headers[delimiter][0])
        at = headers[delimiter][1]
        rows = _split(lines, delimiter)
        if all(len(row) < 2 for row in rows[at + 1 : at + 4]):
            # TongDaXin keeps blanks in its header whichever delimiter is chosen for the rows.
            body = "".join(lines[at + 1 : at + 4])
            delimiter = next((other for other in _DELIMITERS if other in body), delimiter)
            rows[at + 1 :] = _split(lines[at + 1 :], delimiter)
    except csv.Error as error:
        raise DataError(f"{path.name} is not a readable table ({error}). Save it as CSV.") from None
    return _from_rows(path.name, rows, at, delimiter, "")


def _texts(rows: Sequence[Row], at: int) -> list[str]:
    return [text_of(cell) for cell in rows[at]] if 0 <= at < len(rows) else []


def _count_values(row: Row) -> int:
    return sum(isinstance(cell, date) or bool(_VALUE.fullmatch(text_of(cell))) for cell in row)


def _header(rows: Sequence[Row], chosen: Mapping[Role, str]) -> tuple[int, int]:
    """The score and position of the row of names that is best understood: (0, -1) if there is none."""
    best = (0, -1)
    for at in range(min(len(rows), _HEADER_WITHIN)):
        names = _texts(rows, at)
        if len(names) > 1 and 2 * _count_values(rows[at]) < sum(map(bool, names)):
            score = 2 * len(roles_of(names, chosen)) + (sum(map(bool, names)) > 1) + 1
            best = max(best, (score, at), key=lambda candidate: candidate[0])
    return best


def _from_rows(label: str, rows: Sequence[Row], at: int, delimiter: str | None, tab: str) -> Sheet:
    if at < 0:
        raise DataError(
            f"{label} has no row of column names in its first {_HEADER_WITHIN} lines. "
            "Add one, such as date,open,high,low,close,volume."
        )
    names = _texts(rows, at)
    beside = (_texts(rows, at - 1), _texts(rows, at + 1))
    tickers = next(
        (["", *row[1:]] for row in beside if len(row) == len(names) and plain(row[0]) == "ticker"), None
    )
    title = " ".join(text for line in range(at) for text in _texts(rows, line) if text)
    body = {line: row for line, row in enumerate(rows[at + 1 :], at + 2) if any(map(text_of, row))}
    padding = [None] * len(names)
    cells = pd.DataFrame(
        [[*row, *padding][: len(names)] for row in body.values()], index=list(body), dtype=object
    )
    sheet = Sheet(label, names, cells, title or tab, tickers, delimiter)
    if delimiter:
        _require_aligned(sheet, body)
    return sheet


def _require_aligned(sheet: Sheet, body: Mapping[int, Row]) -> None:
    """A row with a field too many or too few would put its numbers under the wrong names."""
    widths = Counter(map(len, body.values()))
    if not widths or (len(widths) == 1 and max(widths) <= len(sheet.names)):
        return
    usual = min(len(sheet.names), widths.most_common(1)[0][0])
    last = max(body)
    for line, row in body.items():
        too_long = any(map(text_of, row[len(sheet.names) :]))
        # Elsewhere than at the end, a short row has only lost its trailing empty cells.
        cut_off = 1 < len(row) < usual and (line == last or sheet.delimiter == " ")
        if (too_long or cut_off) and 2 * _count_values(row) > len(row):
            raise DataError(
                f"{sheet.place(line)} has {len(row)} fields under {len(sheet.names)} column names. "
                "Export the file again, or correct that line."
            )
