"""Decomposed windows, found again by their own values, so that a new bar costs one new window."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from imfcast.arrays import Days, Floats, Ints
from imfcast.decomposition.windows import TAIL, Decomposer
from imfcast.workspace.cache import Cache, read_table, write_table
from imfcast.workspace.files import safe_name


class WindowStore:
    """One symbol's windows for some origins. A file holds a year's, so that an evening rewrites little."""

    def __init__(
        self, cache: Cache, decomposer: Decomposer, symbol: str, origins: Days, windows: Floats
    ) -> None:
        self.decomposer, self.windows = decomposer, windows
        self._folder = cache.path("windows", decomposer).with_suffix("") / safe_name(symbol)
        self._years = [str(year) for year in origins.astype("datetime64[Y]")]
        self._keys = [hashlib.sha256(window.tobytes()).hexdigest()[:32] for window in windows]
        self._shape = (decomposer.settings.imfs + 1, TAIL)
        self._tails = {year: self._read(year) for year in set(self._years)}

    def missing(self) -> list[Ints]:
        """The positions of the windows that are not stored, in batches of a task's size."""
        pairs = enumerate(zip(self._years, self._keys, strict=True))
        index = np.array([at for at, (year, key) in pairs if key not in self._tails[year]], dtype=np.int64)
        return [index[at : at + self.decomposer.batch] for at in range(0, len(index), self.decomposer.batch)]

    def add(self, index: Sequence[int] | Ints, tails: Floats) -> None:
        for at, tail in zip(index, tails, strict=True):
            self._tails[self._years[at]][self._keys[at]] = tail
        for year in {self._years[at] for at in index}:
            stored = self._tails[year] = self._read(year) | self._tails[year]
            values = pa.array([tail.ravel() for tail in stored.values()], pa.list_(pa.float64()))
            write_table(pa.table({"window": list(stored), "tails": values}), self._path(year))

    def tails(self) -> Floats:
        found = [self._tails[year][key] for year, key in zip(self._years, self._keys, strict=True)]
        return np.array(found).reshape(-1, *self._shape)

    def _path(self, year: str) -> Path:
        return self._folder / f"{year}.parquet"

    def _read(self, year: str) -> dict[str, Floats]:
        table = read_table(self._path(year))
        if table is None:
            return {}
        tails = table["tails"].combine_chunks().flatten().to_numpy().reshape(-1, *self._shape)
        return dict(zip(table["window"].to_pylist(), tails, strict=True))
