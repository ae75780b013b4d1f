"""Numbers as people and terminals write them: 3,242.09, 3.242,09, 1.2万, 60.13K, +0.17%, (5), --."""

import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

import pandas as pd

from imfcast.data.files.sheet import Sheet, text_of
from imfcast.errors import DataError

_EMPTY = {"", "nan", "none", "null", "na", "n/a", "n.a.", "#n/a", "<na>", "nil", "\\n", ".", "停牌", "无"}
_POWERS = {
    "": 0,
    "k": 3,
    "千": 3,
    "万": 4,
    "m": 6,
    "百万": 6,
    "千万": 7,
    "亿": 8,
    "b": 9,
    "万亿": 12,
    "t": 12,
}
_NOISE = re.compile(r"hk\$|us\$|rmb|cny|usd|hkd|eur|[\s'’¥$€£元股手点%]")
_NUMBER = re.compile(rf"([-+]?)([\d.,]*\d[.,]?)(e[-+]?\d{{1,3}})?({'|'.join(_POWERS)})")
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?"),
}
_PLAIN = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?")


def _tidy(cell: str) -> str:
    text = _NOISE.sub("", unicodedata.normalize("NFKC", text_of(cell)).casefold()).replace("−", "-")
    return re.sub(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", text)


def parse_number(cell: object, mark: str) -> float | None:
    """The value under the decimal `mark`: NaN for an empty cell, None for one that is no number."""
    if not isinstance(cell, str):
        if not isinstance(cell, int | float | Decimal):
            return parse_number(text_of(cell), ".")
        return None if math.isinf(cell) else float(cell)
    if mark == "." and _PLAIN.fullmatch(cell):
        return float(cell)
    text = _tidy(cell)
    if text.strip("-–—") in _EMPTY:
        return math.nan
    match = _NUMBER.fullmatch(text)
    if not match or not _DIGITS[mark].fullmatch(match[2]):
        return None
    digits = match[2].replace("." if mark == "," else ",", "").replace(",", ".")
    value = float(Decimal(match[1] + digits + (match[3] or "")).scaleb(_POWERS[match[4]]))
    return None if math.isinf(value) else value


def decimal_mark(sheet: Sheet, cells: pd.DataFrame, setting: str) -> str:
    """The mark under which more of these cells are numbers."""
    if setting != "auto":
        return {"point": ".", "comma": ","}[setting]
    texts = [cell for _, column in cells.select_dtypes(exclude="number").items() for cell in column.tolist()]
    texts = [cell for cell in texts if isinstance(cell, str)]
    with_comma = [text for text in texts if "," in text]
    if not with_comma:
        return "."
    marked = {text for text in texts if "," in text or "." in text}
    point, comma = _readable(marked, "."), _readable(marked, ",")
    if point != comma:
        return "." if point > comma else ","
    doubtful = next((text for text in with_comma if parse_number(text, ".") is not None), None)
    if doubtful is None or sheet.delimiter == ",":
        return "."
    raise DataError(
        f"{sheet.label}: nothing settles whether the comma in {doubtful} is a decimal mark. "
        "Set data.decimal to comma or point."
    )


def _readable(texts: Iterable[str], mark: str) -> int:
    return sum(parse_number(text, mark) is not None for text in texts)


def parse_numbers(cells: pd.Series, mark: str) -> tuple[pd.Series, pd.Series]:
    """The values, and the cells that are neither numbers nor empty."""
    if pd.api.types.is_numeric_dtype(cells):
        values = cells.astype("float64")
        unreadable = values.abs() == math.inf
        return values.mask(unreadable), cells[unreadable]
    parsed = [parse_number(cell, mark) for cell in cells.tolist()]
    unreadable = cells.loc[[value is None for value in parsed]]
    return pd.Series(parsed, index=cells.index, dtype="float64"), unreadable
