"""A decomposition for every day, of the window that ends on it, so that no day's components see later days."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from imfcast import registry
from imfcast.arrays import Floats, Ints
from imfcast.errors import SettingsError
from imfcast.settings.recipe import DecompositionSettings


@dataclass(frozen=True)
class Decomposer:
    method: str
    settings: DecompositionSettings
    days: int  # the last days of each window's components: all that is ever read
    digest: str = ""  # of a plug-in's source

    @classmethod
    def of(cls, method: str, settings: DecompositionSettings, days: int) -> "Decomposer":
        """Bands are added up afterwards, so they are no part of it."""
        return cls(method, settings.model_copy(update={"bands": ()}), days, registry.digest_of(method))


def trailing_windows(close: Floats, ends: Ints, length: int) -> Floats:
    """(end, length): the log prices up to each of these bars, less the last.

    A window that reaches back before the first bar is padded with that bar's price.
    """
    windows = sliding_window_view(np.pad(close, (length - 1, 0), "edge"), length)[ends]
    return np.asarray(np.log(windows / windows[:, -1:]))


def decompose_windows(windows: Floats, decomposer: Decomposer) -> Floats:
    """The components' last days, as (window, IMFs + residue, day). An IMF that a window lacks is zero."""
    count, days = decomposer.settings.imfs, decomposer.days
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
    if decomposer.method in registry.plugins:
        return partial(_plugged_in, decomposer.method, settings.imfs)
    if decomposer.method != "iceemdan":
        from imfcast.decomposition.pyemd import pyemd_imfs

        return lambda window: pyemd_imfs(window, decomposer.method, settings)
    from imfcast.decomposition.iceemdan import decompose, noise_stages, white_noise

    noise = white_noise(settings.trials, settings.window, settings.seed)
    bank = list(islice(noise_stages(noise, settings.snr), settings.imfs))  # one for all the windows
    return lambda window: decompose(window, [iter(bank)], settings.epsilon, settings.imfs)[:-1]


def _plugged_in(name: str, count: int, window: Floats) -> Floats:
    returned = registry.plugins[name].function(window, count)
    remedy = f"Return an array of at most {count} rows of {len(window)} finite values."
    try:
        imfs = np.asarray(returned, dtype=float)
    except (TypeError, ValueError):
        raise SettingsError(f"The decomposition {name} returned no array of numbers. {remedy}") from None
    if imfs.shape == (0,):
        return np.empty((0, len(window)))
    if imfs.ndim != 2 or len(imfs) > count or imfs.shape[1] != len(window):
        raise SettingsError(f"The decomposition {name} returned the shape {imfs.shape}. {remedy}")
    if not np.isfinite(imfs).all():
        raise SettingsError(f"The decomposition {name} returned values that are not finite. {remedy}")
    return imfs
