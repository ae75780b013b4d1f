"""The daily price limits of the mainland boards."""

import numpy as np
from numpy.typing import NDArray

from imfcast.data.symbols import kind_of, parse_code

WIDEST = 0.3

_MAIN = (("1996-12-16", 0.1),)
_CHINEXT = (("2009-10-30", 0.1), ("2020-08-24", 0.2))
_STAR = (("2019-07-22", 0.2),)
_BEIJING = (("2020-07-27", WIDEST),)


def _regimes(code: str) -> tuple[tuple[str, float], ...]:
    kind = kind_of(code)
    if kind == "fund":
        # Any other fund has 10% or 20% according to its holdings, which its code does not reveal.
        return _STAR if code.startswith(("588", "589")) else ()
    if kind != "stock":
        return ()
    if code.endswith(".BJ"):
        return _BEIJING
    return {"68": _STAR, "30": _CHINEXT}.get(code[:2], _MAIN)


def price_limit(symbol: str, dates: NDArray[np.datetime64]) -> NDArray[np.float64]:
    """The board's limit on each date, as a fraction of the last close. NaN: none, or not known.

    The narrower limit of a stock under special treatment (ST) cannot be told from its code.
    """
    limits = np.full(np.shape(dates), np.nan)
    for since, limit in _regimes(parse_code(symbol) or symbol):
        limits[dates >= np.datetime64(since)] = limit
    return limits
