"""Improved complete ensemble EMD with adaptive noise (Colominas, Schlotthauer and Torres, 2014)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Literal

import numpy as np
from joblib import cpu_count
from numpy.typing import ArrayLike

from imfcast.arrays import Floats
from imfcast.decomposition import kernel
from imfcast.errors import DataError, SettingsError

Snr = Literal["rising", "constant"]

MAX_NOISE_VALUES = 20_000_000  # trials x points
_MAX_IMFS = 40  # each about halves the extrema, so no series that fits in memory has more
_BATCHES = 8  # of trials; fixed, so that the order of the sums ignores the number of cores


def white_noise(trials: int, length: int, seed: int) -> Floats:
    return np.random.default_rng(seed).standard_normal((trials, length))


def emd_modes(signals: Floats) -> Iterator[Floats]:
    """The first mode of every row, then the second, and so on: the trend, and after it zeros for ever."""
    rests, negligible = signals.copy(), 1e-10 * np.abs(signals).max(axis=1)
    while True:
        yield kernel.take_modes(rests, negligible)


def noise_stages(noise: Floats, snr: Snr) -> Iterator[Floats]:
    """What each stage adds, as (trial, time). A stage that is never reached is never sifted."""
    for stage, modes in enumerate(emd_modes(noise)):
        if stage == 0 or snr == "constant":
            deviations = modes.std(axis=1, ddof=1, keepdims=True)
            modes /= np.where(deviations > 0, deviations, 1.0)
        yield modes


def decompose(
    signals: Floats,
    batches: Sequence[Iterator[Floats]],
    epsilon: float,
    max_imfs: int = _MAX_IMFS,
    spread: Callable[..., Iterable[tuple[Floats, int]]] = map,
) -> Floats:
    """(signal, IMFs and then the residue, time). An IMF that a signal lacks is zero.

    Each batch gives its trials' noise, which all the signals share; `spread` may map the batches to threads.
    """
    live = np.flatnonzero(kernel.have_modes(signals, True))
    if not len(live):
        return signals[:, None].copy()
    size = np.abs(signals[live]).max(axis=1, keepdims=True)  # divided out, so that squares stay in range
    scale = np.ones((len(signals), 1))
    scale[live] = size * (signals[live] / size).std(axis=1, ddof=1, keepdims=True)
    rests, imfs = signals / scale, list[Floats]()
    while len(live) and len(imfs) < max_imfs:
        own = rests[live]
        amplitudes = epsilon * own.std(axis=1, ddof=1) if imfs else np.full(len(live), epsilon)
        sums, counts = zip(*spread(partial(_local_means, own, amplitudes, not imfs), batches), strict=True)
        imfs.append(rests.copy())
        rests[live] = np.sum(sums, axis=0) / sum(counts)
        imfs[-1] -= rests
        live = live[kernel.have_modes(rests[live], False)]
    return np.asarray(np.stack([*imfs, rests], axis=1) * scale[:, None])


def _local_means(
    rests: Floats, amplitudes: Floats, first_stage: bool, batch: Iterator[Floats]
) -> tuple[Floats, int]:
    noise = next(batch)
    return kernel.sums_of_local_means(rests, noise, amplitudes, first_stage), len(noise)


def iceemdan(
    x: ArrayLike,
    trials: int = 100,
    epsilon: float = 0.2,
    seed: int = 0,
    noise: ArrayLike | None = None,
    snr: Snr = "rising",
    max_imfs: int | None = None,
) -> Floats:
    """Decompose x into rows that add up to it: the IMFs from fastest to slowest, then the residue.

    `epsilon` is the size of the added noise relative to the signal. `noise`, a row of white noise for each
    trial, replaces `trials` and `seed`. With `snr="rising"` the noise fades at each stage, as in the paper.
    `max_imfs` stops after that many IMFs, and leaves all that is slower in the residue.

    Every value of the result depends on the whole of x, so its past rows are no input for a backtest.
    """
    signal = finite(x, "x", 1)
    if snr not in ("rising", "constant"):
        raise SettingsError(f"snr is {snr!r}; use 'rising' or 'constant'.")
    if not 0 <= epsilon < np.inf:
        raise SettingsError(f"epsilon is {epsilon}; use a finite number from 0 up, such as 0.2.")
    if max_imfs is not None and not (isinstance(max_imfs, int | np.integer) and max_imfs >= 1):
        raise SettingsError(f"max_imfs is {max_imfs!r}; use a whole number from 1 up, or None.")
    given = None if noise is None else finite(noise, "noise", 2)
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
    rows = white_noise(trials, signal.size, seed) if given is None else given
    batches = [noise_stages(batch, snr) for batch in np.array_split(rows, min(_BATCHES, trials))]
    with ThreadPoolExecutor(cpu_count()) as pool:
        return np.asarray(
            decompose(signal[None], batches, float(epsilon), max_imfs or _MAX_IMFS, pool.map)[0]
        )


def finite(values: ArrayLike, name: str, dimensions: int) -> Floats:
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
