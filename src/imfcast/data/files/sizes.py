"""How large a file may be, checked before anything of that size is built in memory."""

import io
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

from imfcast.errors import DataError


@dataclass(frozen=True)
class Limits:
    megabytes: int
    rows: int
    cells: int  # rows times columns


SERIES = Limits(50, 1_000_000, 10_000_000)
MARKET = Limits(1000, 20_000_000, 200_000_000)  # for Parquet and plain CSV
MAX_COLUMNS = 5000
_MAX_UNPACKED_MEGABYTES = 5 * SERIES.megabytes
_PACKED_CELLS = 5  # a number in Parquet takes this many times less memory than one read as text
# A row's number, or a cell that has a value and may give its own place.
_PLACE = re.compile(
    rb"<(?:\w+:)?(row|c)(?=[\s>])(?:[^<>]*?\sr\s*=\s*[\"']([A-Za-z]*)([0-9]+))?[^<>]*(?<!/)>(?!</)"
)


def _too_large(name: str, found: str, limit: str, remedy: str = "Split it by symbol.") -> DataError:
    return DataError(f"{name} is too large: {found}, and the limit is {limit}. {remedy}")


def require_readable(path: Path, limits: Limits = SERIES) -> None:
    if not path.is_file():
        raise DataError(f"There is no file {path}. Check the name and the folder.")
    size = path.stat().st_size
    if size > limits.megabytes * 2**20:
        raise _too_large(path.name, f"{size / 2**20:.0f} MB", f"{limits.megabytes} MB")
    if not size:
        raise DataError(f"{path.name} is empty. Export it again.")


def require_cells(name: str, cells: int, limit: int = SERIES.cells, where: str = "") -> None:
    if cells > limit:
        remedy = "Delete what lies outside the table, or split it by symbol."
        raise _too_large(name, f"{cells:,} cells{where}", f"{limit:,}", remedy)


def require_table(
    name: str, rows: int, columns: int, limits: Limits = SERIES, *, packed: bool = False
) -> None:
    require_cells(name, rows * columns, limits.cells * (_PACKED_CELLS if packed and limits is SERIES else 1))
    if rows > limits.rows:
        raise _too_large(name, f"{rows:,} rows", f"{limits.rows:,}")
    if columns > MAX_COLUMNS:
        raise _too_large(name, "too many columns", f"{MAX_COLUMNS:,}")


def require_small_workbook(name: str, data: bytes) -> None:
    """The reader of xlsx fills the whole rectangle up to the furthest cell, so find that first."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    unpacked = sum(member.file_size for member in archive.infolist()) / 2**20
    if unpacked > _MAX_UNPACKED_MEGABYTES:
        raise _too_large(name, f"{unpacked:.0f} MB unpacked", f"{_MAX_UNPACKED_MEGABYTES} MB")
    if not any(member.lower().endswith("workbook.xml") for member in archive.namelist()):
        raise DataError(f"{name} is not a workbook in xlsx format. Unpack it, or save it as xlsx or CSV.")
    cells = 0
    for member in archive.namelist():
        if b"sheetData" in (content := archive.read(member)):
            rows, columns = _extent(content)
            cells += rows * columns
            require_cells(name, cells, where=f" up to row {rows:,} and column {columns:,}")


def _extent(sheet: bytes) -> tuple[int, int]:
    row = column = rows = columns = 0
    for place in _PLACE.finditer(sheet):
        tag, letters, number = place.groups()
        if tag == b"row":
            row, column = int(number or row + 1), 0
            continue
        column = 0 if letters else column + 1
        for letter in letters or b"":
            column = 26 * column + letter % 32
        rows, columns = max(rows, int(number or row)), max(columns, column)
    return rows, columns
