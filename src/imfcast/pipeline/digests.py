"""Digests of the data behind a result, by which a rerun knows whether it has the same."""

import hashlib
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from imfcast.data.instrument import PRICES, Instrument
from imfcast.errors import Notice

_NAMED = 5


def _digest(bars: pd.DataFrame) -> str:
    """Of the dates and values alone, so that it stays the same from one release of any library to the next."""
    values = np.nan_to_num(bars.to_numpy("<f8"), nan=np.inf)  # NaN has many bit patterns
    days = bars.index.to_numpy("datetime64[D]").astype("<i8")
    return hashlib.sha256(days.tobytes() + values.tobytes()).hexdigest()[:16]


def digests_of(pool: Iterable[Instrument]) -> dict[str, str]:
    """Each symbol's bars by the symbol, and each of its extras by "SYMBOL extra_NAME"."""
    digests: dict[str, str] = {}
    for series in pool:
        bars = series.bars
        if series.symbol not in digests:
            digests[series.symbol] = _digest(bars.reindex(columns=[*PRICES, "volume", "factor"]))
        for name in (name for name in bars if str(name).startswith("extra_")):
            digests.setdefault(f"{series.symbol} {name}", _digest(bars[[name]]))
    return digests


def whole_digest(digests: Mapping[str, str]) -> str:
    return hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()[:32]


def changes_since(then: Mapping[str, str], now: Mapping[str, str]) -> list[Notice]:
    """A notice if there were digests, and any has changed, come or gone."""
    changed = [name for name in {**then, **now} if then.get(name) != now.get(name)]
    if not (then and changed):
        return []
    names = ", ".join(changed[:_NAMED]) + ", ..." * (len(changed) > _NAMED)
    return [
        Notice(
            f"The data has changed since the run that this repeats ({names}), so the results may differ from it.",
            f"自原回测以来，数据已发生变化（{names}），因此结果可能与原回测不同。",
        )
    ]
