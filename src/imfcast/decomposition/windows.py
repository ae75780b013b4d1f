"""A decomposition for every day, of the window that ends on it, so that no day's components see later days."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from imfcast import registry
from imfcast.arrays import Floats, Ints
from imfcast.errors import SettingsError
from imfcast.settings.recipe import DecompositionSettings

_AT_ONCE = 256  # windows: enough to hide the cost of a call, and few enough to stay in the cache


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


def component_names(count: int) -> list[str]:
    return [*(f"imf{k}" for k in range(1, count)), "residue"]


def trailing_windows(close: Floats, ends: Ints, length: int) -> Floats:
    """(end, length): the log prices up to each of these bars, less the last.

    A window that reaches back before the first bar is padded with that bar's price.
    """
    windows = sliding_window_view(np.pad(close, (length - 1, 0), "edge"), length)[ends]
    return np.asarray(np.log(windows / windows[:, -1:]))


def decompose_windows(windows: Floats, decomposer: Decomposer) -> Floats:
    """The components' last days, as (window, IMFs + residue, day). An IMF that a window lacks is zero."""
    count, days = decomposer.settings.imfs, decomposer.days
    tails = np.zeros((len(windows), count + 1, days))
    for first in range(0, len(windows), _AT_ONCE):
        found = _imf_finder(decomposer)(np.array(windows[first : first + _AT_ONCE], float, order="C"))
        for tail, imfs in zip(tails[first:], found, strict=False):
            tail[: min(len(imfs), count)] = imfs[:count, -days:]
    tails[:, -1] = windows[:, -days:] - tails[:, :-1].sum(axis=1)
    return tails


@lru_cache(maxsize=4)
def _imf_finder(decomposer: Decomposer) -> Callable[[Floats], Iterable[Floats]]:
    """From windows to the IMFs of each."""
    settings = decomposer.settings
    if decomposer.method in registry.plugins:
        return partial(map, partial(_plugged_in, decomposer.method, settings.imfs))
    if decomposer.method != "iceemdan":
        from imfcast.decomposition.pyemd import pyemd_imfs

        return lambda windows: (pyemd_imfs(window, decomposer.method, settings) for window in windows)
    from imfcast.decomposition.iceemdan import decompose, noise_stages, white_noise

    noise = white_noise(settings.trials, settings.window, settings.seed)
    bank = list(islice(noise_stages(noise, settings.snr), settings.imfs))  # one for all the windows
    return lambda windows: decompose(windows, [iter(bank)], settings.epsilon, settings.imfs)[:, :-1]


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
