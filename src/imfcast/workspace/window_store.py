"""Decomposed windows, found again by their own values, so that a new bar costs one new window."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from imfcast.arrays import Floats32, Ints
from imfcast.decomposition.windows import Decomposer
from imfcast.panel.components import Stretch
from imfcast.workspace.cache import Cache
from imfcast.workspace.files import safe_name


@dataclass(frozen=True)
class _Stored:
    keys: Ints
    tails: Floats32


class WindowFile:
    """Those of one stretch. A file holds no more than a year's, so that an evening rewrites little."""

    def __init__(self, cache: Cache, folder: Path, decomposer: Decomposer, stretch: Stretch) -> None:
        self._cache, self._path = cache, folder / safe_name(stretch.symbol) / f"{stretch.period}.parquet"
        digests = [hashlib.sha256(window).digest()[:8] for window in stretch.windows(decomposer)]
        self._keys = np.frombuffer(b"".join(digests), np.int64)
        self._shape = (decomposer.settings.imfs + 1, decomposer.days)

    def read(self) -> Floats32:
        """(window, part, day), with NaN for a window that is not stored."""
        stored, tails = self._stored(), np.full((len(self._keys), *self._shape), np.nan, np.float32)
        found = np.isin(self._keys, stored.keys)
        tails[found] = stored.tails[np.searchsorted(stored.keys, self._keys[found])]
        return tails

    def add(self, tails: Floats32) -> None:
        stored = self._stored()
        keys, first = np.unique(np.concatenate([self._keys, stored.keys]), return_index=True)
        if len(keys) > len(stored.keys):
            self._cache.save(self._path, _Stored(keys, np.concatenate([tails, stored.tails])[first]))

    def _stored(self) -> _Stored:
        nothing = _Stored(np.empty(0, np.int64), np.empty((0, *self._shape), np.float32))
        return self._cache.load(self._path) or nothing
