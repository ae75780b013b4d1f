"""Whether some bars are those of the series that a model was fitted on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from imfcast.data.files.table import listed
from imfcast.data.instrument import Instrument, adjusted
from imfcast.errors import DataError

_FILE = "fitted_on.json"
_KEPT, _FEWEST = 60, 5  # bars


@dataclass(frozen=True)
class LastMoves:
    """The log returns of the last bars of a fit. Unlike the prices, they survive a restated export."""

    days: tuple[date, ...]
    moves: tuple[float, ...]
    has_volume: bool

    def match(self, series: Instrument) -> bool | None:
        """None if too few of the days are among the series'."""
        known = pd.Series(self.moves, pd.DatetimeIndex(self.days))
        gaps = (known - _moves(series)).dropna().abs()
        if len(gaps) < _FEWEST:
            return None
        # The median overlooks a corrected bar or a dividend. Two banks differ by half of a typical move.
        return bool(gaps.median() <= 0.15 * known.abs().mean())


FittedOn = dict[str, LastMoves]  # by symbol
_FITTED_ON = TypeAdapter(FittedOn)


def _moves(series: Instrument) -> pd.Series:
    return np.log(adjusted(series.bars)["close"]).diff().iloc[1:]


def fitted_on(pool: Sequence[Instrument]) -> FittedOn:
    moves = [(series, _moves(series).tail(_KEPT)) for series in pool]
    return {s.symbol: LastMoves(tuple(own.index.date), tuple(own), "volume" in s.bars) for s, own in moves}


def save_fitted_on(pool: Sequence[Instrument], folder: Path) -> None:
    (folder / _FILE).write_bytes(_FITTED_ON.dump_json(fitted_on(pool)))


def load_fitted_on(folder: Path, symbols: Sequence[str]) -> FittedOn:
    """A model from imfcast 0.1 knows its symbols alone."""
    if (folder / _FILE).exists():
        return _FITTED_ON.validate_json((folder / _FILE).read_bytes())
    return dict.fromkeys(symbols, LastMoves((), (), False))


def require_own_bars(known: Mapping[str, LastMoves], pool: Sequence[Instrument], whole: bool = True) -> None:
    """Refuse another series' bars, and unless `whole` is false, a part of the pool."""
    given = [series.symbol for series in pool]
    if strangers := [symbol for symbol in given if symbol not in known]:
        raise DataError(
            f"The model was fitted on {listed(list(known))}, not on {listed(strangers)}. Use that series' own model."
        )
    if whole and (absent := [symbol for symbol in known if symbol not in given]):
        raise DataError(
            f"The pooled model reads all its symbols at once, and the bars lack {listed(absent)}. Give them too, "
            "told apart by a symbol column."
        )
    for series in pool:
        own = known[series.symbol]
        if own.match(series) is False:
            raise DataError(
                f"These bars are not those of {series.symbol}: they differ from the ones that the model was fitted "
                f"on, up to {own.days[-1]}. Use their own series' model."
            )
        if own.has_volume and "volume" not in series.bars:
            raise DataError(f"The model of {series.symbol} reads the volume. Add a column named volume.")
