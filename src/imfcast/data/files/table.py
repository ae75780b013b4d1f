"""From raw cells to dated rows of numbers, under the names that the rest of the package uses."""

import re
from collections.abc import Collection

import pandas as pd

from imfcast.data.files.columns import plain, roles_of
from imfcast.data.files.dates import looks_like_dates, parse_dates
from imfcast.data.files.numbers import decimal_mark, parse_number, parse_numbers
from imfcast.data.files.sheet import Sheet, text_of
from imfcast.data.instrument import PRICES
from imfcast.data.quotes import EVIDENCE
from imfcast.data.settings import DataSettings
from imfcast.errors import DataError

_TEXT_ROLES = ("symbol", "name")
_NUMBER_ROLES = (*PRICES, "volume", "pre_close", "adj_close", "factor")
_RESERVED = {"date", *_TEXT_ROLES, *_NUMBER_ROLES, *EVIDENCE}
_ONE_OF_A_KIND = (*PRICES, "pre_close", "adj_close", "factor")
_YES = re.compile(r"1(\.0*)?|true|yes|是", re.IGNORECASE)
_HALTED = re.compile(r"0(\.0*)?|false|停牌(一天)?|连续停牌|暂停上市", re.IGNORECASE)
_SUMMARY = re.compile(
    r"(sub|grand )?total|sum|average|avg|mean|median|count|max|min|highest|lowest"
    r"|[合总小]计|汇总|平均|均值|最[大小高低]",
    re.IGNORECASE,
)
_ROW_NUMBERS = re.compile(r"|unnamed\d+|index|level\d|序号")


def listed(names: Collection[str]) -> str:
    shown = [" ".join(name.split())[:30] for name in names if name]
    return ", ".join(shown[:12]) + (", …" if len(shown) > 12 else "")


def find_columns(sheet: Sheet, settings: DataSettings) -> dict[str, int]:
    """The position of each recognised column, the dates' among them."""
    found = roles_of(sheet.names, settings.columns)
    for role, (first, *others) in found.items():
        if role in _ONE_OF_A_KIND and any(not sheet.cells[first].equals(sheet.cells[at]) for at in others):
            raise DataError(
                f"{sheet.label} has several columns for the {role} ({sheet.names[first]}). "
                f"Keep one, or give them different names and choose with data.columns.{role}."
            )
    columns = {role: positions[0] for role, positions in found.items()}
    if sheet.cells.empty:
        raise DataError(f"{sheet.label} has column names but no rows. Export it again.")
    if "date" not in columns:
        # pandas saves its index of dates with no name, and yfinance saves it under "Price".
        free = [at for at in range(min(3, len(sheet.names))) if at not in columns.values()]
        dated = next((at for at in free if looks_like_dates(sheet.cells[at])), None)
        if dated is None:
            raise missing_column(sheet, "date")
        columns["date"] = dated
    return columns


def missing_column(sheet: Sheet, role: str) -> DataError:
    return DataError(
        f"{sheet.label} has no {role} column among: {listed(sheet.names)}. "
        f'Add one, or name it with the setting data.columns.{role} = "NAME".'
    )


def _dates(sheet: Sheet, columns: dict[str, int], key: str | None, order: str) -> pd.Series:
    """The dated lines. One with no date is a note or a summary, or else a row of data in error."""
    cells = sheet.cells[columns["date"]]
    stamps = parse_dates(sheet, cells, order)
    values = sheet.cells[columns[key]][stamps.isna()] if key else cells[:0]
    numbers = [
        value for value in values.unique() if any(abs(parse_number(value, mark) or 0) > 0 for mark in ".,")
    ]
    for line in values.index[values.isin(numbers)]:
        text = text_of(cells[line])
        if not any(_SUMMARY.match(text_of(cell)) for cell in sheet.cells.loc[line].iloc[:3]):
            raise DataError(
                f"{sheet.place(line)}: cannot read {text[:40]!r} as a date. "
                "Write it as 2024-01-31, remove the row, or check data.date_order."
            )
    if stamps.isna().all():
        raise DataError(f"{sheet.label} has no row with a date and a value. Export it again.")
    return stamps.dropna()


def read_rows(sheet: Sheet, columns: dict[str, int], key: str | None, settings: DataSettings) -> pd.DataFrame:
    """Rows by timestamp: `columns` under their keys, then any other numeric columns under their own names.

    `key` is the column that a row of data must have a number in, if there is one.
    """
    stamps = _dates(sheet, columns, key, settings.date_order)
    cells = sheet.cells if len(stamps) == len(sheet.cells) else sheet.cells.loc[stamps.index]
    not_numbers = [columns[role] for role in ("date", *_TEXT_ROLES) if role in columns]
    mark = decimal_mark(sheet, cells.drop(columns=not_numbers), settings.decimal)
    rows = {}
    for role, at in columns.items():
        if role in _NUMBER_ROLES or role == key:
            rows[role], unreadable = parse_numbers(cells[at], mark)
            if not unreadable.empty:
                raise DataError(
                    f"{sheet.place(unreadable.index[0])}: cannot read {str(unreadable.iloc[0])[:40]!r} as a "
                    f"number in the column {sheet.names[at]}. Correct it, or leave it empty."
                )
        elif role in _TEXT_ROLES:
            rows[role] = _texts(cells[at])
        elif role == "bridged":
            rows[role] = _matches(cells[at], _YES).astype("float64")
        elif role in ("status", "paused"):
            rows["status"] = 1.0 - _matches(cells[at], _HALTED if role == "status" else _YES)
    taken = {*rows, *(_RESERVED if key == "close" else ())}
    for at, name in enumerate(sheet.names):
        if at in columns.values() or name in taken or _ROW_NUMBERS.fullmatch(plain(name)):
            continue
        # A glance spares a long column of text the full parse.
        if len(parse_numbers(cells[at].head(50), mark)[1]) < 25:
            values, unreadable = parse_numbers(cells[at], mark)
            if values.count() > 9 * len(unreadable):
                rows[name] = values
    return pd.DataFrame(rows).set_axis(pd.DatetimeIndex(stamps))


def _texts(cells: pd.Series) -> pd.Series:
    positions, distinct = pd.factorize(cells, use_na_sentinel=False)
    return pd.Series([text_of(cell) for cell in distinct], dtype="str").take(positions).set_axis(cells.index)


def _matches(cells: pd.Series, pattern: re.Pattern[str]) -> pd.Series:
    texts = _texts(cells)
    return texts.isin([text for text in texts.unique() if pattern.fullmatch(text)])
