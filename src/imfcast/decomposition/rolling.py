"""The leak-free decomposition of any series, for work of the user's own."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from joblib import cpu_count
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from imfcast.decomposition.iceemdan import finite
from imfcast.decomposition.windows import Decomposer, component_names, decompose_windows
from imfcast.errors import DataError, SettingsError
from imfcast.settings.loading import load_settings

_A_TASK = 64  # windows


def rolling_components(
    x: ArrayLike,
    method: str = "iceemdan",
    window: int = 256,
    imfs: int = 5,
    *,
    trials: int = 100,
    epsilon: float = 0.2,
    seed: int = 0,
) -> pd.DataFrame:
    """Each component as it was known on each day: the last value of the decomposition of that day's window.

    Parameters
    ----------
    x
        The series, oldest first. It is taken as it is; imfcast's own models decompose log prices.
    method
        iceemdan, emd, eemd, ceemdan, or a registered decomposition.
    window, imfs, trials, epsilon, seed
        As the settings under ``decomposition``.

    Returns
    -------
    A row a day, with the index of `x` if it has one, and the columns imf1, ..., residue, which add up to `x`.
    The days before the first full window are NaN. No row depends on a later one.

    Examples
    --------
    >>> parts = imfcast.rolling_components(np.log(bars["close"]), window=128, imfs=4)
    """
    options = {"window": window, "imfs": imfs, "trials": trials, "epsilon": epsilon, "seed": seed}
    settings = load_settings({"model": f"{method}-lstm", "decomposition": options})
    if settings.architecture.method != method:
        raise SettingsError(f"{method!r} is no decomposition. Use one such as iceemdan.")
    values, decomposer = finite(x, "x", 1), Decomposer.of(method, settings.decomposition, 1)
    if len(values) < window:
        raise DataError(
            f"x has {len(values)} values, and the window {window}. Give more, or a shorter window."
        )
    windows = sliding_window_view(values, window)
    batches = (windows[first : first + _A_TASK] for first in range(0, len(windows), _A_TASK))
    with ThreadPoolExecutor(cpu_count()) as threads:
        parts = np.concatenate(list(threads.map(lambda batch: decompose_windows(batch, decomposer), batches)))
    rows = np.pad(parts[..., 0], [(window - 1, 0), (0, 0)], constant_values=np.nan)
    return pd.DataFrame(rows, x.index if isinstance(x, pd.Series) else None, component_names(imfs + 1))
