"""Names for the columns of a file that has none, where the values leave no doubt about them."""

from dataclasses import replace

import numpy as np

from imfcast.arrays import Floats
from imfcast.data.files.dates import looks_like_dates, parse_dates
from imfcast.data.files.numbers import decimal_mark, parse_numbers
from imfcast.data.files.sheet import Sheet
from imfcast.data.settings import DataSettings
from imfcast.errors import DataError

_FEWEST_ROWS = 10
_MOST_COLUMNS = 12


def named_by_values(sheet: Sheet, settings: DataSettings) -> Sheet:
    """A date, four prices in any order and perhaps a volume, as TongDaXin and MetaTrader write them."""
    cells = sheet.cells
    unclear = DataError(
        f"{sheet.label} has no row of column names, and its values do not show what they are. "
        "Add one, such as date,open,high,low,close,volume."
    )
    dated = next((at for at in cells.columns[:3] if looks_like_dates(cells[at])), None)
    if dated is None or len(sheet.names) > _MOST_COLUMNS:
        raise unclear
    stamps = parse_dates(sheet, cells[dated], settings.date_order).dropna().sort_values()
    following = cells.loc[stamps.index, dated + 1 :]
    mark = decimal_mark(sheet, following, settings.decimal)
    # A column of text, such as MetaTrader's time of day, is passed over.
    parsed = {at: parse_numbers(following[at], mark)[0].to_numpy() for at in following}
    numbers = {at: own for at, own in parsed.items() if np.sum(np.abs(own) > 0) > len(own) / 2}
    places = list(numbers)
    roles = _price_roles(np.array([numbers[at] for at in places[:4]])) if len(places) >= 4 else None
    if roles is None:
        raise unclear
    names = {dated: "date", **dict(zip(places, roles, strict=False))}
    if others := places[4:6]:
        # Of a volume and an amount, the amount is the one that is the other times the price.
        with np.errstate(all="ignore"):
            ratios = numbers[others[0]] / numbers[others[-1]] / numbers[places[0]]
        swapped = len(others) == 2 and np.mean(np.abs(ratios - 1) < 0.1) > 0.9
        names[others[-1] if swapped else others[0]] = "volume"
    return replace(sheet, names=[names.get(at, "") for at in range(len(sheet.names))])


def _price_roles(prices: Floats) -> list[str] | None:
    """Which of four ascending series is which. The open is the one that lies nearer to the last close."""
    prices = prices[:, np.isfinite(prices).all(axis=0)]
    if prices.shape[1] < _FEWEST_ROWS:
        return None
    highest, lowest = (
        (prices == extreme).mean(axis=1) for extreme in (prices.max(axis=0), prices.min(axis=0))
    )
    high, low = int(highest.argmax()), int(lowest.argmax())
    if (
        high == low
        or min(highest[high], lowest[low]) < 0.98
        or np.median(prices[low]) < 0.7 * np.median(prices[high])
    ):
        return None
    first, second = (at for at in range(4) if at not in (high, low))
    for open_, close in ((first, second), (second, first)):
        overnight, reversed_ = (
            np.median(np.abs(prices[a, 1:] - prices[b, :-1])) for a, b in ((open_, close), (close, open_))
        )
        if overnight < 0.7 * reversed_:
            roles = {open_: "open", high: "high", low: "low", close: "close"}
            return [roles[at] for at in range(4)]
    return None
