"""Dates as people and terminals write them, read in one order for the whole column."""

import re
import unicodedata
from datetime import date, datetime, timedelta
from statistics import median

import pandas as pd

from imfcast.data.files.sheet import Sheet, text_of
from imfcast.errors import DataError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = re.compile(
    r"\(?(\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(星期|周)[一二三四五六日天]|[一二三四五六]|, ?日)\)?"
)
_CLOCK = re.compile(
    r"(?:t|\b)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(am|pm)? ?(?:z|utc|gmt|cst)? ?(?:[-+]\d\d:?\d\d)?"
)
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[t ]?(\d\d)(\d\d)(\d\d)?\d{0,3})?")
_PARTS = re.compile(r"(\d{1,4}|[a-z]{3,9})[-/., 年]+(\d{1,2}|[a-z]{3,9})[-/., 月]+(\d{1,4})日?")
_MONTH_ONLY = re.compile(r"((?:19|20)\d\d)[-/.年](\d\d?)月?")
_ISO = re.compile(r"(19|20)\d\d-\d\d-\d\d")
_YEARS = range(1900, 2200)
_SPREADSHEET_EPOCH, _UNIX_EPOCH = datetime(1899, 12, 30), datetime(1970, 1, 1)
_COUNT = re.compile(r"-?[0-9]{1,19}(\.[0-9]+)?(e\+?[0-9]{1,2})?")
_UNIX_UNITS, _UNIX_SPAN = (1, 1e3, 1e6, 1e9), 4e9
_ORDERS = ("ymd", "mdy", "dmy")

# A date, or its three numbers and its time of day while their order is open.
_Open = tuple[tuple[str, ...], timedelta]


def _ordered(parts: tuple[str, ...], order: str, clock: timedelta) -> datetime | None:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4) or not (year + month + day).isdecimal():
        return None
    full_year = int(year) + (0 if len(year) == 4 else 2000 if int(year) < 69 else 1900)
    try:
        return datetime(full_year, int(month), int(day)) + clock if full_year in _YEARS else None
    except ValueError:
        return None


def _from_count(count: float) -> datetime | None:
    if 10_000 < count < 80_000:
        return _SPREADSHEET_EPOCH + timedelta(days=count)
    seconds = next((count / unit for unit in _UNIX_UNITS if 3e8 < count / unit < _UNIX_SPAN), None)
    return None if seconds is None else _UNIX_EPOCH + timedelta(seconds=seconds)


def _unix_times(cells: list[object]) -> list[datetime | _Open | None] | None:
    """A column of Unix times. Near 1970 one alone could be in any unit, or be a date such as 20240131."""
    texts = [text_of(cell) for cell in cells]
    counts = {text: float(text) for text in texts if _COUNT.fullmatch(text)}
    compact = sum(bool(_COMPACT.fullmatch(text.partition(".")[0]) and _read(text)) for text in counts)
    if 2 * len(counts) <= len(texts) or 2 * compact >= len(counts):
        return None
    usual = median(map(abs, counts.values()))
    if usual < 80_000:
        return None
    unit = next((unit for unit in _UNIX_UNITS if usual / unit < _UNIX_SPAN), 1)
    seconds = {text: count / unit for text, count in counts.items() if -2.2e9 < count / unit < _UNIX_SPAN}
    return [_UNIX_EPOCH + timedelta(seconds=seconds[text]) if text in seconds else None for text in texts]


def _read(cell: object) -> datetime | _Open | None:
    if isinstance(cell, datetime) and cell is not pd.NaT:
        return cell.replace(tzinfo=None)
    if isinstance(cell, date) and cell is not pd.NaT:
        return datetime(cell.year, cell.month, cell.day)
    text, clock = text_of(cell), timedelta()
    if _ISO.fullmatch(text):
        return _ordered(tuple(text.split("-")), "ymd", clock)
    text = _WEEKDAY.sub("", unicodedata.normalize("NFKC", text).casefold())
    if match := _CLOCK.search(text):
        hour = int(match[1]) % 12 + 12 * (match[4] == "pm") if match[4] else int(match[1])
        clock = timedelta(hours=hour % 24, minutes=int(match[2]), seconds=int(match[3] or 0))
        text = text[: match.start()] + text[match.end() :]
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", " ".join(text.split())).strip(" ,-.")
    # A spreadsheet takes 20240131 for a number, and may save it as 20,240,131 or 20240131.00.
    ungrouped = re.sub(r"^(\d\d)[,.' ](\d{3})[,.' ](\d{3})", r"\1\2\3", text)
    if match := _COMPACT.fullmatch(re.sub(r"[.,]0+$", "", ungrouped)):
        hours, minutes, seconds = (int(part or 0) for part in match.groups()[3:])
        clock += timedelta(hours=hours, minutes=minutes, seconds=seconds)
        return _ordered(match.groups()[:3], "ymd", clock)
    if match := _MONTH_ONLY.fullmatch(text):
        return _ordered((*match.groups(), "1"), "ymd", clock)
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return _from_count(float(text))
    if not (match := _PARTS.fullmatch(text)):
        return None
    parts = tuple(
        str(_MONTHS.index(part[:3]) + 1) if part[:3] in _MONTHS else part for part in match.groups()
    )
    if len(parts[0]) == 4 or "年" in text:
        return _ordered(parts, "ymd", clock)
    if parts != match.groups():
        return _ordered(parts, "mdy" if match[1].isalpha() else "dmy", clock)
    return parts, clock


def _stamps(read: list[datetime | _Open | None], order: str, index: pd.Index) -> pd.Series:
    values = [_ordered(item[0], order, item[1]) if isinstance(item, tuple) else item for item in read]
    return pd.Series(values, index=index, dtype="datetime64[us]")


def looks_like_dates(cells: pd.Series) -> bool:
    """Whether a column that is not named as the dates holds them. Prices and counts do not pass."""
    texts = [text for text in map(text_of, cells.head(40)) if text]
    dated = [text for text in texts if _read(text) and not re.fullmatch(r"\d{1,7}(\.\d+)?", text)]
    return 2 * len(dated) > len(texts)


def parse_dates(sheet: Sheet, cells: pd.Series, order: str) -> pd.Series:
    """Naive timestamps as written, whatever their time zone, and NaT where a cell holds no date."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        return cells.dt.tz_localize(None)
    positions, distinct = pd.factorize(cells, use_na_sentinel=False)
    return (
        _parse_distinct(sheet, pd.Series(distinct, dtype=object), order).take(positions).set_axis(cells.index)
    )


def _parse_distinct(sheet: Sheet, cells: pd.Series, order: str) -> pd.Series:
    read = _unix_times(cells.tolist()) or [_read(cell) for cell in cells.tolist()]
    doubtful = [cell for cell, item in zip(cells, read, strict=True) if isinstance(item, tuple)]
    if not doubtful or order != "auto":
        return _stamps(read, order, cells.index)
    readings = [_stamps(read, order, cells.index) for order in _ORDERS]
    most = max(reading.count() for reading in readings)
    readings = [reading for reading in readings if reading.count() == most]
    if not re.search(r"\d{4}", str(doubtful[0])):
        # 24/01/15 fits two orders for ever, but only one of them runs from day to day.
        daily = [reading for reading in readings if reading.diff().abs().median() < pd.Timedelta(days=5)]
        readings = daily if most > 12 and daily else readings
    # More than twelve firsts of the month are not the first days of every January.
    monthly = [reading for reading in readings if most > 12 and (reading.dropna().dt.day == 1).all()]
    first, *others = monthly or readings
    if all(first.equals(other) for other in others):
        return first
    raise DataError(
        f"{sheet.label}: nothing settles the order of day and month in dates such as {doubtful[0]}. "
        "Set data.date_order to dmy, mdy or ymd."
    )
