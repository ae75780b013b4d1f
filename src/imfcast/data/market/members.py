"""Who belonged to an index, and when."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from imfcast.arrays import Days, Mask
from imfcast.data.files import identity
from imfcast.data.files.columns import plain, roles_of
from imfcast.data.files.dates import parse_dates
from imfcast.data.files.sheet import Sheet, read_sheet, text_of
from imfcast.data.files.table import listed
from imfcast.data.settings import DataSettings
from imfcast.data.symbols import is_ambiguous, kind_of
from imfcast.errors import DataError

INDEX_OF = {"csi300": "000300.SH", "csi500": "000905.SH", "csi800": "000906.SH", "sse50": "000016.SH"}
PARTS_OF = {"csi800": ("csi300", "csi500")}
_HEADERS = {
    "symbol": "concode 成分券代码 成份券代码 品种代码",
    "start": "start startdate startdatetime from indate entrydate 纳入日期 调入日期 开始日期 起始日期",
    "end": "end enddate enddatetime to outdate removedate 剔除日期 调出日期 结束日期 截止日期",
    "name": "conname 成分券名称 成份券名称 品种名称",
}


@dataclass(frozen=True)
class Members:
    """`spans` has symbol, start and end, both days included, and perhaps name. NaT leaves an end open."""

    name: str
    spans: pd.DataFrame

    @property
    def symbols(self) -> set[str]:
        return set(self.spans["symbol"])

    @property
    def is_dated(self) -> bool:
        return bool(self.spans[["start", "end"]].notna().any(axis=None))

    def mask(self, dates: Days, symbols: Sequence[str]) -> Mask:
        """(date, symbol)"""
        mask = np.zeros((len(dates), len(symbols)), bool)
        starts, ends = (self.spans[side].to_numpy("datetime64[D]") for side in ("start", "end"))
        firsts = np.where(np.isnat(starts), 0, np.searchsorted(dates, starts))
        stops = np.where(np.isnat(ends), len(dates), np.searchsorted(dates, ends, side="right"))
        columns = pd.Index(symbols).get_indexer(self.spans["symbol"])
        for column, first, stop in zip(columns, firsts, stops, strict=True):
            mask[first:stop, column] = True
        return mask


def united(name: str, parts: Sequence[Members]) -> Members:
    return Members(name, pd.concat([part.spans for part in parts], ignore_index=True))


def from_lists(name: str, lists: pd.DataFrame) -> Members:
    """From rows of date, symbol and name, each date's list holding until the next."""
    return Members(name, _until_the_next_list(lists).drop(columns="date"))


def read_members(path: Path, settings: DataSettings) -> Members:
    """From spans (symbol, start, end), from the lists of several dates (symbol, date), or from one list."""
    sheet = _qlib_list(path) or read_sheet(path, settings.columns)
    found = {role: positions[0] for role, positions in roles_of(sheet.names, settings.columns).items()}
    headers = {header: role for role, names in _HEADERS.items() for header in names.split()}
    found |= {headers[plain(name)]: at for at, name in enumerate(sheet.names) if plain(name) in headers}
    if "symbol" not in found:
        raise DataError(
            f"{sheet.label} has no symbol column among: {listed(sheet.names)}. "
            "A file of members has the columns symbol, start and end."
        )
    codes = sheet.cells[found["symbol"]].map(text_of)
    cells = sheet.cells[codes != ""]
    spans = pd.DataFrame({"symbol": codes[cells.index].map(identity.from_cell).map(as_stock)})
    for side in ("start", "end", "date"):
        stated = cells[found[side]] if side in found else pd.Series("", index=cells.index)
        spans[side] = _dates(sheet, stated, settings.date_order)
    if "name" in found:
        spans["name"] = cells[found["name"]].map(text_of)
    # One date alone is the day on which today's members were exported.
    if "start" not in found and spans["date"].nunique() > 1:
        spans = _until_the_next_list(spans)
    backwards = spans.index[spans["end"] < spans["start"]]
    if len(backwards):
        raise DataError(f"{sheet.place(backwards[0])}: the membership ends before it starts. Correct it.")
    # Some of Qlib's lists hold their own index.
    spans = spans[[kind_of(symbol) != "index" for symbol in spans["symbol"]]]
    if spans.empty:
        raise DataError(f"{sheet.label} lists no stock. Add a row for each member.")
    return Members(path.stem, spans.drop(columns="date").reset_index(drop=True))


def _qlib_list(path: Path) -> Sheet | None:
    """Qlib writes three fields a line, and no header."""
    if path.suffix.lower() != ".txt" or not path.is_file():
        return None
    lines = [line.split("\t") for line in path.read_text("utf-8-sig", "replace").strip().splitlines()]
    if not lines or any(len(line) != 3 for line in lines) or not lines[0][1][:1].isdigit():
        return None
    cells = pd.DataFrame(lines, index=range(1, len(lines) + 1), dtype=object)
    return replace(Sheet(path.name, ["symbol", "start", "end"], cells), delimiter="\t")


def as_stock(symbol: str) -> str:
    """Among an index's members a bare 000001 is Shenzhen's stock, not Shanghai's index."""
    return f"{symbol}.SZ" if is_ambiguous(symbol) else symbol


def _dates(sheet: Sheet, cells: pd.Series, order: str) -> pd.Series:
    days = parse_dates(sheet, cells, order)
    texts = cells.map(text_of)
    # Databases write "a member still" as a date in the far future.
    unreadable = texts[days.isna() & ~texts.str.fullmatch(r"|-+|None|NaT|nan|(2[2-9]|[3-9]\d)\d\d\D?\d\d.*")]
    if len(unreadable):
        raise DataError(
            f"{sheet.place(unreadable.index[0])}: cannot read {unreadable.iloc[0][:40]!r} as a date. "
            "Write it as 2024-01-31, or leave it empty."
        )
    return days.dt.normalize()


def _until_the_next_list(spans: pd.DataFrame) -> pd.DataFrame:
    dates = spans["date"].drop_duplicates().sort_values()
    following = pd.Series(dates.shift(-1).to_numpy(), index=dates)
    return spans.assign(start=spans["date"], end=spans["date"].map(following) - pd.Timedelta(days=1))
