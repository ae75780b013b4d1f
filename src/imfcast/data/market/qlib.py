"""Qlib's data folder: a calendar, lists of members, and a binary file for each symbol and field."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from imfcast.arrays import Floats
from imfcast.data.instrument import PRICES
from imfcast.data.quotes import Quotes
from imfcast.data.symbols import parse_code
from imfcast.errors import DataError

_EXACT_BELOW = 2**22  # a float32 under this still shows whether it has a fraction


def is_qlib(folder: Path) -> bool:
    return (folder / "calendars" / "day.txt").is_file() and (folder / "features").is_dir()


class QlibFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def calendar(self) -> pd.DatetimeIndex:
        path = self.folder / "calendars" / "day.txt"
        try:
            days = np.array(path.read_text(encoding="utf-8-sig").split(), dtype="datetime64[D]")
        except ValueError:
            raise DataError(f"{path} must hold one date a line, such as 2024-01-31. Correct it.") from None
        return pd.DatetimeIndex(days.astype("datetime64[us]"))

    @cached_property
    def symbols(self) -> dict[str, Path]:
        """The folder of each symbol, however its name is spelt."""
        folders = sorted((self.folder / "features").iterdir())
        return {parse_code(path.name) or path.name.upper(): path for path in folders if path.is_dir()}

    def quotes(self, symbol: str) -> Quotes:
        """Qlib stores adjusted prices. Dividing by its factor gives the quoted ones back."""
        if symbol not in self.symbols or not self._file(symbol, "close").is_file():
            raise DataError(f"The Qlib folder {self.folder} has no bars of {symbol}. Check the code.")
        names = [name for name in (*PRICES, "volume", "factor") if self._file(symbol, name).is_file()]
        fields = {name: self._field(symbol, name) for name in names}
        traded = np.isfinite(fields["close"])
        fields = {name: values[traded] for name, values in fields.items()}
        stated = fields.pop("factor", np.empty(0))
        if (stated > 0).any():
            factor = pd.Series(np.where(stated > 0, stated, np.nan)).ffill().bfill().to_numpy()
            fields |= {name: fields[name] / factor for name in PRICES if name in fields} | {"factor": factor}
            if "volume" in fields and _has_fractions(fields["volume"]):
                fields["volume"] = fields["volume"] * factor
        rows = pd.DataFrame(fields, index=self.calendar[traded])
        return Quotes(
            symbol, rows, symbol, "file", adjusted="factor" not in fields, quoted="factor" in fields
        )

    def _file(self, symbol: str, name: str) -> Path:
        return self.symbols[symbol] / f"{name}.day.bin"

    def _field(self, symbol: str, name: str) -> Floats:
        """By day of the calendar. The file's first number is the position of its first value."""
        path, values = self._file(symbol, name), np.full(len(self.calendar), np.nan)
        stored = np.fromfile(path, "<f4")
        if len(stored) < 2:
            return values
        if not 0 <= stored[0] <= len(values) - len(stored) + 1:
            raise DataError(f"{path} does not fit calendars/day.txt. Download the Qlib folder again.")
        values[int(stored[0]) :][: len(stored) - 1] = stored[1:]
        return values


def _has_fractions(volume: Floats) -> bool:
    """The official copy divides the volume by the factor. Some others keep it raw, in whole numbers."""
    telling = volume[(volume > 0) & (volume < _EXACT_BELOW)]
    return not len(telling) or bool((telling % 1).any())
