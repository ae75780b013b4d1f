"""The spellings of a security's code, and what a code says about its kind and its exchange."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal

Kind = Literal["stock", "index", "fund"]

_VENUES = {
    **dict.fromkeys(("SH", "SS", "XSHG", "SHSE", "SSE"), "SH"),
    **dict.fromkeys(("SZ", "XSHE", "SZSE"), "SZ"),
    **dict.fromkeys(("BJ", "BJSE", "BSE"), "BJ"),
    "CSI": "CSI",
}
_VENUE = "|".join(_VENUES)
_SPELLINGS = (
    re.compile(rf"(?<!\d)(?P<digits>\d{{6}})[._-]?(?P<venue>{_VENUE})(?![A-Z])"),
    re.compile(r"(?<![A-Z0-9])(?P<digits>H\d{5})[._-]?(?P<venue>CSI)(?![A-Z])"),
    re.compile(rf"(?<![A-Z])(?P<venue>{_VENUE})[.#:_-]?(?P<digits>\d{{6}})(?!\d)"),
)
_RANGES: tuple[tuple[str, str, Kind], ...] = (
    (r"60|68|900", "SH", "stock"),
    (r"5", "SH", "fund"),
    (r"000", "SH", "index"),
    (r"00|30|20[01]", "SZ", "stock"),
    (r"1[568]", "SZ", "fund"),
    (r"399|98", "SZ", "index"),
    (r"43|8[37]|920", "BJ", "stock"),
    (r"899", "BJ", "index"),
    (r"93", "CSI", "index"),
)
# Shenzhen has given no stock these numbers, so 000300 can only be Shanghai's index.
_INDEX_ONLY = range(167, 301)

_FOREIGN_SUFFIXES = {
    "HK": "XHKG", "HI": "XHKG", "US": "XNYS", "N": "XNYS", "O": "XNYS", "T": "XTKS", "L": "XLON",
    "DE": "XETR", "PA": "XPAR", "AS": "XAMS", "SW": "XSWX", "MI": "XMIL", "TO": "XTSE", "AX": "XASX",
    "KS": "XKRX", "KQ": "XKRX", "TW": "XTAI", "SI": "XSES", "BO": "XBOM", "NS": "XBOM",
}  # fmt: skip
_FOREIGN_INDICES = {
    **dict.fromkeys(("SP500", "SPX", "GSPC", "DJI", "IXIC", "NDX", "RUT", "VIX"), "XNYS"),
    **dict.fromkeys(("HSI", "HSCE", "HSCEI", "HSTECH"), "XHKG"),
    "N225": "XTKS", "FTSE": "XLON", "GDAXI": "XETR", "FCHI": "XPAR", "KS11": "XKRX", "TWII": "XTAI",
    "HKTECH": "XHKG", "XIN9": "XSHG", "AS51": "XASX", "SENSEX": "XBOM", "SPTSX": "XTSE",
}  # fmt: skip
MAINLAND = "XSHG"


def _spelled(match: re.Match[str]) -> str:
    return f"{match['digits']}.{_VENUES[match['venue']]}"


def readings(digits: str) -> list[str]:
    """Every full code that six bare digits may stand for."""
    codes = [f"{digits}.{venue}" for prefix, venue, _ in _RANGES if re.match(prefix, digits)]
    return codes[:1] if int(digits) in _INDEX_ONLY else codes


@lru_cache(maxsize=2**14)
def parse_code(text: str) -> str | None:
    """`600519.SH` for any spelling of it, six bare digits where they leave the exchange open, else None."""
    text = unicodedata.normalize("NFKC", text).strip().upper()
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(text):
            return _spelled(match)
    if re.fullmatch(r"H[0-9]{5}", text):
        return f"{text}.CSI"
    if not re.fullmatch(r"[0-9]{6}", text):
        return None
    codes = readings(text)
    return codes[0] if len(codes) == 1 else text


def global_index(text: str) -> str | None:
    """`SPX.GI` for any spelling of that: an index abroad, under its name in Tushare's index_global."""
    text = text.strip().upper()
    return text if re.fullmatch(r"[A-Z][A-Z0-9]{1,9}\.GI", text) else None


def is_code(spec: str) -> bool:
    """Whether this is spelt as a code that a source may serve. A file of such a name is written ./600519."""
    return bool(parse_code(spec) or global_index(spec))


def code_in(text: str) -> str | None:
    """The one mainland code that a file's name or title mentions."""
    text = text.upper()
    if spelled := {_spelled(match) for spelling in _SPELLINGS for match in spelling.finditer(text)}:
        return spelled.pop() if len(spelled) == 1 else None
    # Among other words, 201905 and 160104 are dates sooner than codes.
    runs = re.findall(r"(?<![0-9])[0-9]{6}(?![0-9])", text)
    bare = {run for run in runs if readings(run) and (run == text or not re.match(r"2|1(?!59)", run))}
    return parse_code(bare.pop()) if len(bare) == 1 else None


@lru_cache(maxsize=2**14)
def kind_of(symbol: str) -> Kind | None:
    """What a full mainland code stands for. None for any other symbol."""
    digits, _, venue = (parse_code(symbol) or "").partition(".")
    if venue == "CSI":
        return "index"
    return next((kind for prefix, at, kind in _RANGES if at == venue and re.match(prefix, digits)), None)


def is_ambiguous(symbol: str) -> bool:
    """Whether this is a bare code that Shanghai gives to an index and Shenzhen to a stock."""
    return bool(re.fullmatch(r"[0-9]{6}", symbol)) and len(readings(symbol)) > 1


def is_mainland(symbol: str) -> bool:
    """Whether this is a stock, an index or a fund of the Shanghai, Shenzhen or Beijing exchange."""
    return "." in (parse_code(symbol) or "") or is_ambiguous(symbol)


def exchange_of(symbol: str) -> str | None:
    """The name in `exchange_calendars` of the exchange that the symbol itself points to."""
    if is_mainland(symbol):
        return MAINLAND
    ticker, _, suffix = symbol.partition(".")
    if suffix in _FOREIGN_SUFFIXES and re.fullmatch(r"[A-Z0-9-]+", ticker):
        return _FOREIGN_SUFFIXES[suffix]
    return _FOREIGN_INDICES.get(_index_name(symbol))


def _index_name(symbol: str) -> str:
    return symbol.upper().lstrip("^.").removesuffix(".GI")


def is_foreign_index(symbol: str) -> bool:
    """Whether this is a known index of foreign share prices."""
    return _index_name(symbol) in _FOREIGN_INDICES and _index_name(symbol) != "VIX"


def is_ticker(symbol: str) -> bool:
    """Whether a stated symbol names a security, as AAPL does and "my data" does not."""
    if exchange_of(symbol) is not None:
        return not is_ambiguous(symbol)
    return bool(re.fullmatch(r"\^?[A-Z]{1,6}([.=-][A-Z]{1,4})?|\d{3,6}\.[A-Z]{1,3}", symbol))
