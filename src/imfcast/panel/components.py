"""A panel's windows in batches of a task's size, and their components put back in the order of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from imfcast.arrays import Floats, Floats32, Ints
from imfcast.decomposition.windows import Decomposer, trailing_windows
from imfcast.panel.panel import Panel

_MOST_BATCHES = 200
# Windows in a batch of the compiled method; any other may take a second for each.
_LEAST_ALONE, _LEAST_AMONG_MANY = 128, 2048


@dataclass(frozen=True)
class Stretch:
    """One symbol's windows that end in one year, or for a slow method in one month."""

    symbol: str
    period: str
    close: Floats  # adjusted
    ends: Ints  # in `close`
    rows: Ints  # in the panel

    def windows(self, decomposer: Decomposer) -> Floats:
        return trailing_windows(self.close, self.ends, decomposer.settings.window)


@dataclass(frozen=True)
class Components:
    rows: Ints
    tails: Floats32  # (row, part, day): each part as it was decomposed on that row's evening

    def by_row(self, count: int) -> Floats32:
        """For all the rows of the panel, with NaN for those that were not decomposed."""
        if np.array_equal(self.rows, np.arange(count)):
            return self.tails
        return gathered(count, self).tails


def batches_of(
    panel: Panel, rows: Ints, decomposer: Decomposer, alone: bool = True
) -> Iterator[list[Stretch]]:
    """Enough for all the workers to share a panel that they have `alone`, and a few hundred for a whole market."""
    compiled = decomposer.method == "iceemdan"
    least = _LEAST_ALONE if alone else _LEAST_AMONG_MANY
    size = max(len(rows) / _MOST_BATCHES, least if compiled else 1)
    batch, windows = [], 0
    for stretch in _stretches(panel, rows, decomposer.settings.window, "Y" if compiled else "M"):
        batch.append(stretch)
        windows += len(stretch.rows)
        if windows >= size:
            yield batch
            batch, windows = [], 0
    if batch:
        yield batch


def _stretches(panel: Panel, rows: Ints, window: int, unit: str) -> Iterator[Stretch]:
    close, rows = panel.adjusted("close"), rows[np.argsort(panel.column[rows], kind="stable")]
    periods = panel.origins[rows].astype(f"datetime64[{unit}]")
    starts = np.flatnonzero((np.diff(panel.column[rows]) != 0) | (periods[1:] != periods[:-1])) + 1
    for own, period in zip(np.split(rows, starts), periods[[0, *starts]], strict=True):
        column, ends = panel.column[own[0]], panel.bar_number[own]
        first = max(ends[0] - window + 1, 0)
        yield Stretch(
            panel.symbols[column], str(period), close[first : ends[-1] + 1, column], ends - first, own
        )


def gathered(count: int, *batches: Components) -> Components:
    tails = np.full((count, *batches[0].tails.shape[1:]), np.nan, np.float32)
    for batch in batches:
        tails[batch.rows] = batch.tails
    return Components(np.arange(count), tails)
