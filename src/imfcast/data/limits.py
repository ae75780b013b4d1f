"""The daily price limits of the mainland boards."""

import numpy as np

from imfcast.arrays import Days, Floats
from imfcast.data.symbols import kind_of, parse_code

WIDEST = 0.3

_MAIN = (("1996-12-16", 0.1),)
_CHINEXT = (("2009-10-30", 0.1), ("2020-08-24", 0.2))
_STAR = (("2019-07-22", 0.2),)
_BEIJING = (("2020-07-27", WIDEST),)
_SIDES = np.array([-1.0, 1.0])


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


def price_limit(symbol: str, dates: Days) -> Floats:
    """The board's limit on each date, as a fraction of the last close. NaN: none, or not known.

    The narrower limit of a stock under special treatment (ST) cannot be told from its code.
    """
    limits = np.full(np.shape(dates), np.nan)
    for since, limit in _regimes(parse_code(symbol) or symbol):
        limits[dates >= np.datetime64(since)] = limit
    return limits


def ticks_per_unit(symbol: str) -> int:
    """Funds and Shanghai's B shares are quoted to 0.001, and all else is taken to be quoted to 0.01."""
    code = parse_code(symbol) or symbol
    return 1000 if kind_of(code) == "fund" or (kind_of(code) and code.startswith("900")) else 100


def limit_prices(symbol: str, reference: Floats, dates: Days) -> Floats:
    """The lowest and highest price allowed, as (origin, step, 2), or NaN where there is no known limit.

    `reference` is each origin's quoted close, and `dates` (origin, step) the sessions that follow it.
    Each day's limits are rounded to the tick: to the nearest, but inward in Beijing.
    """
    ticks = ticks_per_unit(symbol)
    inward = (parse_code(symbol) or "").endswith(".BJ")
    # A close between ticks was adjusted, so the true rounding is unknown, and at most half a tick outward.
    quoted = np.isclose(reference * ticks, np.round(reference * ticks), rtol=0, atol=1e-6)[:, None]
    price, steps = np.column_stack([reference, reference]), []
    for limit in price_limit(symbol, dates).T:
        exact = price * (1 + _SIDES * limit[:, None])
        if inward:
            rounded, loosest = _SIDES * np.floor(_SIDES * exact * ticks + 1e-7) / ticks, exact
        else:
            rounded, loosest = np.floor(exact * ticks + 0.5 + 1e-7) / ticks, exact + _SIDES * 0.5 / ticks
        price = np.where(quoted, rounded, loosest)
        steps.append(price)
    return np.stack(steps, axis=1)
