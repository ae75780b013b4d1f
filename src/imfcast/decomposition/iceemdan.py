"""Improved complete ensemble EMD with adaptive noise (Colominas, Schlotthauer and Torres, 2014)."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from imfcast.arrays import Floats
from imfcast.cores import core_count
from imfcast.decomposition import kernel
from imfcast.errors import DataError, SettingsError

Snr = Literal["rising", "constant"]
Mapper = Callable[[Callable[[Any], Floats], Iterable[Any]], Iterable[Floats]]

MAX_NOISE_VALUES = 10_000_000  # trials x points; the bank holds a dozen modes of each, about 1 GB
_BATCH = 5  # trials in one piece of work; fixed, so that the order of the sums ignores the number of cores


def white_noise(trials: int, length: int, seed: int) -> Floats:
    return np.random.default_rng(seed).standard_normal((trials, length))


def noise_bank(noise: Floats, snr: Snr, spread: Mapper = map) -> Floats:
    """The noise that each stage adds, as (stage, trial, time). The last stage is zero, for all later ones."""

    def stages(trial: Floats) -> Floats:
        modes = kernel.emd(trial)
        for mode in modes if snr == "constant" else modes[:1]:
            mode /= kernel.deviation(mode) or 1.0
        return modes

    trials = list(spread(stages, noise))
    bank = np.zeros((max(map(len, trials)) + 1, *noise.shape))
    for index, modes in enumerate(trials):
        bank[: len(modes), index] = modes
    return bank


def decompose(
    x: Floats, bank: Floats, epsilon: float, max_imfs: int = kernel.MAX_ROWS, spread: Mapper | None = None
) -> Floats:
    """The IMFs of x, at most `max_imfs`, then the residue. `spread` shares the trials out among threads."""
    if kernel.find_extrema(x, np.empty(x.size, np.int64)) < 3:
        return x[None].copy()
    size = np.abs(x).max()  # divided out first, so that squares neither overflow nor vanish
    scale = size * kernel.deviation(x / size)
    rest, imfs = x / scale, list[Floats]()
    while len(imfs) < max_imfs and not (imfs and kernel.is_residue(rest)):
        noise = bank[min(len(imfs), len(bank) - 1)]
        mean = _mean_of_local_means(rest, noise, epsilon, not imfs, spread)
        imfs.append(rest - mean)
        rest = mean
    return np.asarray(np.array([*imfs, rest]) * scale)


def _mean_of_local_means(
    rest: Floats, noise: Floats, epsilon: float, first_stage: bool, spread: Mapper | None
) -> Floats:
    amplitude = epsilon if first_stage else epsilon * kernel.deviation(rest)

    def total(rows: Floats) -> Floats:
        return kernel.sum_of_local_means(rest, rows, amplitude, first_stage)

    if spread is None:
        return total(noise) / len(noise)
    batches = [noise[start : start + _BATCH] for start in range(0, len(noise), _BATCH)]
    return np.asarray(np.sum(list(spread(total, batches)), axis=0) / len(noise))


def iceemdan(
    x: ArrayLike,
    trials: int = 100,
    epsilon: float = 0.2,
    seed: int = 0,
    noise: ArrayLike | None = None,
    snr: Snr = "rising",
) -> Floats:
    """Decompose x into rows that add up to it: the IMFs from fastest to slowest, then the residue.

    `epsilon` is the size of the added noise relative to the signal. `noise`, a row of white noise for each
    trial, replaces `trials` and `seed`. With `snr="rising"` the noise fades at each stage, as in the paper.

    Every value of the result depends on the whole of x, so its past rows are no input for a backtest.
    """
    signal = _finite(x, "x", 1)
    if snr not in ("rising", "constant"):
        raise SettingsError(f"snr is {snr!r}; use 'rising' or 'constant'.")
    if not 0 <= epsilon < np.inf:
        raise SettingsError(f"epsilon is {epsilon}; use a finite number from 0 up, such as 0.2.")
    given = None if noise is None else _finite(noise, "noise", 2)
    if given is not None and given.shape[1] != signal.size:
        raise DataError(f"noise has rows of {given.shape[1]} values; give it rows of {signal.size}, like x.")
    trials = trials if given is None else len(given)
    if trials < 1 or seed < 0:
        raise SettingsError(f"trials is {trials} and seed {seed}; use at least 1 and at least 0.")
    if trials * signal.size > MAX_NOISE_VALUES:
        raise SettingsError(
            f"{trials:,} trials of {signal.size:,} points pass the limit of {MAX_NOISE_VALUES:,} values; "
            "use fewer trials or a shorter series."
        )
    with ThreadPoolExecutor(core_count()) as pool:
        bank = noise_bank(white_noise(trials, signal.size, seed) if given is None else given, snr, pool.map)
        return decompose(signal, bank, float(epsilon), spread=pool.map)


def _finite(values: ArrayLike, name: str, dimensions: int) -> Floats:
    try:
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold numbers only: {error}.") from None
    if array.ndim != dimensions or array.size == 0:
        raise DataError(f"{name} has the shape {array.shape}; give a non-empty {dimensions}-D array.")
    if not np.isfinite(array).all():
        position = np.argwhere(~np.isfinite(array))[0, -1]
        raise DataError(f"{name} is not finite at position {position}; drop or fill such values first.")
    return array
