"""ICEEMDAN beside PyEMD's CEEMDAN and the `emd` package's, at 100 trials each."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from launching import MARKET, peer_seconds
from PyEMD import CEEMDAN

import imfcast
from imfcast.decomposition.windows import Decomposer, decompose_windows, trailing_windows
from imfcast.settings.recipe import DecompositionSettings


def _timed(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    started = clock()
    work()
    return clock() - started


def _pyemd(series: np.ndarray, seed: int, imfs: int = -1) -> float:
    peer = CEEMDAN(trials=100, parallel=False)
    peer.noise_seed(seed)
    return _timed(lambda: peer(series, max_imf=imfs))


def _emd(series: np.ndarray) -> float:
    with TemporaryDirectory() as scratch:
        np.save(Path(scratch, "series.npy"), series)
        return peer_seconds("emd_timing.py", Path(scratch, "series.npy"))


def measure() -> dict[str, float]:
    close = imfcast.read_bars(MARKET / "000300.SH.csv").loc["2018":"2022", "close"].to_numpy()
    windows = trailing_windows(close, np.arange(255, len(close)), 256)
    decomposer = Decomposer("iceemdan", DecompositionSettings(), 21)
    batches = np.array_split(windows, 8)
    imfcast.iceemdan(close)  # compiles the kernel, or loads it

    def rolling(threads: int) -> None:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda batch: decompose_windows(batch, decomposer), batches))

    figures = {
        "series": median(_timed(lambda seed=seed: imfcast.iceemdan(close, seed=seed)) for seed in range(5)),
        "series_pyemd": median(_pyemd(close, seed) for seed in range(5)),
        "series_emd": _emd(close),
        "window": _timed(lambda: rolling(1)) / len(windows),
        "window_pyemd": float(np.mean([_pyemd(window, 0, imfs=5) for window in windows[::96]])),
        "window_emd": _emd(windows[-1]),
    }
    pairs = [[_timed(lambda n=n: rolling(n), time.perf_counter) for n in (1, 2)] for _ in range(3)]
    return figures | {
        "one_core": median(one for one, _ in pairs),
        "two_cores": median(two for _, two in pairs),
    }
