"""From a file or a DataFrame to named columns of raw cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from imfcast.data.files import sizes
from imfcast.data.files.columns import plain, roles_of
from imfcast.data.settings import Role
from imfcast.errors import DataError

SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".parquet")
_HEADER_WITHIN = 60
_LAST_SERIAL_DATE = 2_958_466  # the year 10000, in Excel's days
_DELIMITERS = "\t;,| "
_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*(\[\s*[\[{]|\{\s*\")")
_VALUE = re.compile(r"[-+]?\d[\d\s.,:/-]*")

Row = Sequence[Any]


@dataclass(frozen=True)
class Sheet:
    """`cells` has a column for each of `names`, by position, and is indexed by line number.

    `tickers` gives each column's symbol where several stand side by side. `title` precedes the header.
    A file without a header has empty `names`.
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
    if not isinstance(cell, str) and pd.isna(cell) is True:
        return ""
    return str(cell).strip().lstrip("='\"").rstrip("'\"")


def read_sheet(path: Path, chosen: Mapping[Role, str], limits: sizes.Limits = sizes.SERIES) -> Sheet:
    """The content decides the format: trading terminals save plain text under the name .xls."""
    try:
        sizes.require_readable(path, limits)
        data = path.read_bytes()
    except OSError as error:
        raise DataError(
            f"Cannot open {path}: {error.strerror}. Close the program that is using it, or check access."
        ) from None
    if path.suffix.lower() == ".day":
        raise DataError(
            f"{path.name} is in TongDaXin's binary .day format. Export it from there as text (数据导出)."
        )
    if _JSON.match(data):
        raise DataError(f"{path.name} is JSON, which is not read. Save it as CSV.")
    if not data.startswith((b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        regular = _from_regular_text(path, data, chosen) if limits is sizes.MARKET else None
        return regular or _from_text(path, data, chosen)
    try:
        if data.startswith(b"PAR1"):
            return _from_parquet(path, data, limits)
        return _from_workbook(path, data, chosen)
    except (DataError, KeyboardInterrupt, SystemExit):
        raise
    # The readers have no base class in common, and a panic in Rust is no Exception.
    except BaseException as error:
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


def _from_parquet(path: Path, data: bytes, limits: sizes.Limits) -> Sheet:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(io.BytesIO(data))
    sizes.require_table(path.name, metadata.num_rows, metadata.num_columns, limits, packed=True)
    return from_dataframe(pd.read_parquet(io.BytesIO(data)), path.name)


def _xlsx_pages(name: str, data: bytes) -> Iterator[tuple[str, Iterable[Row]]]:
    from python_calamine import CalamineWorkbook

    sizes.require_small_workbook(name, data)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for tab in book.sheet_names:
        page = book.get_sheet_by_name(tab)
        last_row, last_column = page.end or (0, 0)
        sizes.require_table(name, last_row + 1, last_column + 1)
        yield tab, page.to_python(skip_empty_area=False)


def _xls_pages(name: str, data: bytes) -> Iterator[tuple[str, Iterable[Row]]]:
    """By xlrd, since calamine allocates whatever size a damaged file states, and aborts the process."""
    import xlrd

    def value(cell: xlrd.sheet.Cell) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE and 1 <= cell.value < _LAST_SERIAL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        return "" if cell.ctype == xlrd.XL_CELL_ERROR else cell.value

    lenient = {"ragged_rows": True, "ignore_workbook_corruption": True, "logfile": io.StringIO()}
    book, cells = xlrd.open_workbook(file_contents=data, on_demand=True, **lenient), 0
    for page in book:
        cells += sum(map(page.row_len, range(page.nrows)))
        sizes.require_cells(name, cells)
        yield page.name, ([*map(value, row)] for row in page)


def _trimmed(row: Row) -> Row:
    """A workbook holds every number as a float, codes included."""
    if row.count("") == len(row):
        return []
    return [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]


def _from_workbook(path: Path, data: bytes, chosen: Mapping[Role, str]) -> Sheet:
    sizes.require_readable(path)
    read = _xlsx_pages if data.startswith(b"PK") else _xls_pages
    pages = {tab: [*map(_trimmed, rows)] for tab, rows in read(path.name, data)}
    headers = {name: _header(rows, chosen) for name, rows in pages.items()}
    with_bars = [name for name in pages if "close" in roles_of(_texts(pages[name], headers[name][1]), chosen)]
    if len(with_bars) > 1:
        raise DataError(
            f"{path.name} has bars on several sheets ({', '.join(with_bars[:5])}). Save each as its own file."
        )
    name = with_bars[0] if with_bars else max(pages, key=lambda name: headers[name][0])
    return _from_rows(path.name, pages[name], headers[name][1], None, name)


def _split(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    """Rows of fields. One that is too wide keeps a single field past the limit, or none if they are empty."""
    rows = (
        map(str.split, lines)
        if delimiter == " "
        else csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    )
    widest = sizes.MAX_COLUMNS
    return [row if len(row) <= widest else row[: widest + any(row[widest:])] for row in rows]


def _layout(lines: Sequence[str], chosen: Mapping[Role, str]) -> tuple[str, int]:
    """The delimiter under which a header appears, or else the most values, and the header's position."""
    heads = {delimiter: _split(lines[:_HEADER_WITHIN], delimiter) for delimiter in _DELIMITERS}
    headers = {delimiter: _header(rows, chosen) for delimiter, rows in heads.items()}
    delimiter = max(headers, key=lambda delimiter: headers[delimiter][0])
    if headers[delimiter][1] < 0:
        delimiter = max(heads, key=lambda delimiter: sum(map(_count_values, heads[delimiter][:5])))
    return delimiter, headers[delimiter][1]


def _from_regular_text(path: Path, data: bytes, chosen: Mapping[Role, str]) -> Sheet | None:
    """Plain CSV in UTF-8 as programs write it, by pandas' parser, which is 30 times as fast. Else None."""
    head, last = data[: data.find(b"\n")], data[data.rstrip().rfind(b"\n") :]
    if head.count(b",") != last.count(b",") or head.count(b",") > sizes.MAX_COLUMNS:
        return None
    try:
        (names,) = _split([head.decode("utf-8-sig")], ",")
        roles = roles_of(names, chosen)
        if "close" not in roles or "date" not in roles:
            return None
        texts = {at: "category" for role in ("date", "symbol", "name") for at in roles.get(role, ())}
        cells = pd.read_csv(io.BytesIO(data), header=None, skiprows=1, dtype=texts, low_memory=False)
    except (ValueError, csv.Error):
        return None
    sizes.require_table(path.name, len(cells), cells.shape[1], sizes.MARKET)
    if cells.shape[1] != len(names) or cells[roles["date"][0]].isna().any():
        return None
    return Sheet(path.name, [*map(text_of, names)], cells.set_axis(cells.index + 2), delimiter=",")


def _from_text(path: Path, data: bytes, chosen: Mapping[Role, str]) -> Sheet:
    from charset_normalizer import from_bytes

    sizes.require_readable(path)
    decoded = from_bytes(data, cp_isolation=["utf_8", "gb18030", "utf_16"], threshold=1).best()
    if decoded is None:
        raise DataError(f"{path.name} is not text in UTF-8, GBK or UTF-16. Save it as CSV in UTF-8.")
    text = str(decoded).lstrip("\ufeff")
    sizes.require_table(path.name, max(text.count("\n"), text.count("\r")), 1)
    sizes.require_cells(path.name, max(map(text.count, _DELIMITERS.strip())))
    lines = io.StringIO(text, newline=None).readlines()
    try:
        delimiter, at = _layout(lines, chosen)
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
    return sum(isinstance(cell, date) or bool(_VALUE.fullmatch(text_of(cell))) for cell in row if cell != "")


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
    body = {
        line: row for line, row in enumerate(rows[at + 1 :], at + 2) if any(row) and any(map(text_of, row))
    }
    widest = max(map(len, body.values()), default=0)
    names = _texts(rows, at) if at >= 0 else [""] * widest
    # Delimiters that trail the header name nothing.
    names = names[: max(widest, *(position + 1 for position, name in enumerate(names) if name), 0)]
    sizes.require_table(label, len(body), len(names))
    beside = (_texts(rows, at - 1), _texts(rows, at + 1))
    tickers = next(
        (["", *row[1:]] for row in beside if row and len(row) == len(names) and plain(row[0]) == "ticker"),
        None,
    )
    title = " ".join(text for line in range(at) for text in _texts(rows, line) if text)
    padding = [None] * len(names)
    cells = pd.DataFrame(
        [[*row[: len(names)], *padding[len(row) :]] for row in body.values()], index=list(body), dtype=object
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
