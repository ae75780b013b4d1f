"""A decomposition for every day, of the window that ends on it, so that no day's components see later days."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from imfcast.arrays import Floats
from imfcast.settings.recipe import MAX_HORIZON, MAX_LOOKBACK, DecompositionSettings

TAIL = max(MAX_HORIZON, MAX_LOOKBACK) + 1  # the last days of each window's components: all that is ever read


@dataclass(frozen=True)
class Decomposer:
    method: str
    settings: DecompositionSettings

    @property
    def batch(self) -> int:
        """Windows that make a task of a second or so, which an interrupted run can afford to lose."""
        return 128 if self.method in ("iceemdan", "emd") else 2


def trailing_windows(close: Floats, first: int, length: int) -> Floats:
    """Log prices relative to each window's last, as (bars from `first` on, length).

    A window that reaches back before the first bar is padded with that bar's price.
    """
    padded = np.concatenate([np.full(length - 1, close[0]), close])
    windows = sliding_window_view(padded, length)[first:]
    return np.asarray(np.log(windows / windows[:, -1:]))


def decompose_windows(windows: Floats, decomposer: Decomposer, days: int = TAIL) -> Floats:
    """The components' last days, as (window, IMFs + residue, day). An IMF that a window lacks is zero."""
    count = decomposer.settings.imfs
    imfs_of = _imf_finder(decomposer)
    tails = np.zeros((len(windows), count + 1, days))
    for tail, window in zip(tails, windows, strict=True):
        imfs = imfs_of(np.array(window))[:count, -days:]
        tail[: len(imfs)] = imfs
        tail[-1] = window[-days:] - imfs.sum(axis=0)
    return tails


@lru_cache(maxsize=4)
def _imf_finder(decomposer: Decomposer) -> Callable[[Floats], Floats]:
    settings = decomposer.settings
    if decomposer.method != "iceemdan":
        from imfcast.decomposition.pyemd import pyemd_imfs

        return lambda window: pyemd_imfs(window, decomposer.method, settings)
    from imfcast.decomposition.iceemdan import decompose, noise_stages, white_noise

    noise = white_noise(settings.trials, settings.window, settings.seed)
    bank = list(islice(noise_stages(noise, settings.snr), settings.imfs))  # one for all the windows
    return lambda window: decompose(window, [iter(bank)], settings.epsilon, settings.imfs)[:-1]
