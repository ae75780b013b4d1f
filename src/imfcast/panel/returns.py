"""What a stock earned after each evening, as far as the panel's bars tell. Arrays are (date, symbol)."""

import numpy as np
import pandas as pd

from imfcast.arrays import Floats
from imfcast.panel.market import at_limit, carried, shifted
from imfcast.panel.panel import Panel

NEXT_OPEN, QLIB, CLOSE = "next open", "qlib", "close"


class Returns:
    """Over `holding` days, from one of three entries. NaN where the last day is not known yet, or a jump was bridged.

    next open  Bought at the next open, unless it is suspended or at the upper limit. It is sold at the first open
               that it has once the days are up, or counted at its last close if it has none.
    qlib       Qlib's label: from the next day's close. Both days must have a bar.
    close      From the evening's own close, which has passed by the time there is a list.
    """

    def __init__(self, panel: Panel, entry: str) -> None:
        close = panel.bars["close"] * panel.bars["factor"]
        self._wait = 0 if entry == CLOSE else 1
        self._bought = self._sold = close
        self._bridges = np.nancumsum(panel.bars["bridged"], axis=0)
        if entry == NEXT_OPEN:
            opens = panel.bars["open"] * panel.bars["factor"]
            self._bought = np.where(at_limit(panel, "open") < 1, opens, np.nan)
            following = carried(opens[::-1])[::-1]
            self._sold = np.where(np.isnan(following), carried(close), following)

    def over(self, holding: int) -> Floats:
        first, last = self._wait, self._wait + holding
        sound = shifted(self._bridges, first) == shifted(self._bridges, last)
        return np.where(sound, shifted(self._sold, last) / shifted(self._bought, first) - 1, np.nan)


def standardised(values: Floats) -> Floats:
    """Each row with a mean of 0 and a variance of 1 over its finite values. NaN for a row without variance."""
    known = np.isfinite(values)
    count = np.maximum(known.sum(axis=1, keepdims=True), 1)
    size = np.nansum(np.abs(values), axis=1, keepdims=True) / count
    centred = values - np.nansum(values, axis=1, keepdims=True) / count
    spread = np.sqrt(np.nansum(centred**2, axis=1, keepdims=True) / count)
    return np.asarray(centred / np.where(spread > 1e-9 * size, spread, np.nan))


def ranks(values: Floats) -> Floats:
    """Within each row, from 1 for the lowest. Ties share their mean."""
    return np.asarray(pd.DataFrame(values).rank(axis=1).to_numpy())
