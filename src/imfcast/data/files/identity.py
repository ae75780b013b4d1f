"""Which security a file's rows belong to: by its contents, its name, or the user's word."""

import re

from imfcast.data.symbols import code_in, exchange_of, is_ambiguous, is_mainland, parse_code

_INDEX_NAME = re.compile(r"指数|指$|^(上证|中证|沪深|科创|全指)|\d\d|index", re.IGNORECASE)
_TITLE = re.compile(r"\d{6}\s+(.+?)\s+日线|([^()（）]+?)\s*[(（]\d{6}[)）]$")
_STATED_ADJUSTED = re.compile(r"(?<![a-z])[qh]fq(?![a-z])|[前后]复权", re.IGNORECASE)


def tidy_symbol(text: str) -> str:
    return parse_code(text) or text.strip()


def from_cell(text: str) -> str:
    """The symbol in a cell, with the leading zeros that a spreadsheet took from a code put back."""
    if match := re.fullmatch(r"([1-9]\d{0,5})(\.0)?", text):
        return tidy_symbol(match[1].zfill(6)) if is_mainland(match[1].zfill(6)) else text
    return tidy_symbol(text)


def from_names(title: str, stem: str) -> str | None:
    """The symbol that a title line or else a file's name gives."""
    # Any title may hold six digits by chance; these two kinds are known to hold a code.
    in_title = code_in(title) if _TITLE.match(title) or parse_code(title) else None
    return fuller(in_title, code_in(stem)) or (stem if exchange_of(stem) else code_in(title))


def fuller(first: str | None, second: str | None) -> str | None:
    """The first symbol, unless the second is the same code with its exchange, or the only one."""
    return second if not first or (second and is_ambiguous(first) and same(first, second)) else first


def name_in(title: str) -> str | None:
    match = _TITLE.match(title)
    return "".join((match[1] or match[2]).split()) if match else None


def says_adjusted(text: str) -> bool:
    return _STATED_ADJUSTED.search(text) is not None


def same(one: str, other: str) -> bool:
    """Whether two symbols may be one security, as 000651 and 000651.SZ may."""
    if is_ambiguous(one) or is_ambiguous(other):
        return one[:6] == other[:6]
    return one.casefold().lstrip("^") == other.casefold().lstrip("^")


def settle(symbol: str, stem: str, name: str | None, venue: str | None) -> str:
    """A bare 000xxx with its exchange, where the file's name, the security's or the column's tells it."""
    if not is_ambiguous(symbol):
        return symbol
    in_stem = code_in(stem) or ""
    if in_stem.startswith(f"{symbol}."):
        return in_stem
    if name and not name.isascii():
        venue = "SH" if _INDEX_NAME.search(name) else "SZ"
    return f"{symbol}.{venue}" if venue else symbol
