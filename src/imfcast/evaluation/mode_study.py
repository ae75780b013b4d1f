"""A series' components for a person to study: their periods and sizes, and how the latest get revised."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from imfcast.arrays import Floats
from imfcast.data.instrument import Instrument, adjusted
from imfcast.decomposition.windows import Decomposer, component_names, decompose_windows, trailing_windows
from imfcast.errors import DataError
from imfcast.registry import plugins
from imfcast.settings.recipe import DecompositionSettings

MIN_BARS = 30
_REVISED_DAYS = 60  # fewer than the shortest window, so that the last one holds them all
_LAGS = (1, 5, 20)


@dataclass(frozen=True)
class Revisions:
    """Of the trailing windows that forecasts use. Values are log prices less the last close's."""

    window: int
    first: pd.DataFrame  # by date, a column a part: as decomposed on that day
    latest: pd.DataFrame  # the same, as decomposed on the last day
    sizes: pd.DataFrame  # by part, a column a lag: the revisions' root mean square over the part's deviation


@dataclass(frozen=True)
class Study:
    series: Instrument
    close: pd.Series  # adjusted, in the last day's terms
    modes: pd.DataFrame  # by date, the whole series' IMFs and residue; they have looked ahead
    summary: pd.DataFrame  # by part: period in days, variance_share and sample_entropy
    revisions: Revisions
    method: str

    @property
    def table(self) -> pd.DataFrame:
        columns = {"symbol": self.series.symbol, "date": self.close.index, "close": self.close, **self.modes}
        return pd.DataFrame(columns).assign(looked_ahead=True).reset_index(drop=True)


def study_of(series: Instrument, settings: DecompositionSettings, method: str = "iceemdan") -> Study:
    from numba import njit

    if len(series.bars) < MIN_BARS:
        raise DataError(
            f"{series.symbol} has {len(series.bars)} bars in that period, and a decomposition needs {MIN_BARS}. "
            "Give more bars, an earlier --start or a later --end."
        )
    close = adjusted(series.bars)["close"] / series.bars["factor"].iloc[-1]
    rows = _whole(close.to_numpy(), settings, method)
    modes = pd.DataFrame(rows.T, close.index, component_names(len(rows)))
    variances = modes.var()
    periods = [*map(mean_period, rows[:-1]), np.nan]
    summary = pd.DataFrame({"period": periods, "variance_share": variances / (variances.sum() or 1.0)})
    summary["sample_entropy"] = list(map(njit(cache=True)(sample_entropy), rows))
    return Study(series, close, modes, summary, revisions_of(close, settings, method), method)


def _whole(close: Floats, settings: DecompositionSettings, method: str) -> Floats:
    """Every IMF that the method finds, and the residue. A plug-in is asked for as many as in a forecast."""
    from imfcast.decomposition.iceemdan import iceemdan

    if method == "iceemdan":
        return iceemdan(close, settings.trials, settings.epsilon, settings.seed, snr=settings.snr)
    most = settings.imfs if method in plugins else len(close).bit_length()
    whole = Decomposer.of(method, settings.model_copy(update={"imfs": most}), len(close))
    *imfs, residue = decompose_windows(close[None], whole)[0]
    return np.array([*(imf for imf in imfs if imf.any()), residue])


def sample_entropy(mode: Floats, length: int = 2, tolerance: float = 0.2) -> float:
    """Richman and Moorman's (2000): 0 for a regular series, and about 2.2 for white noise.

    It is minus the log of the chance that two stretches of `length` days which stay within `tolerance` standard
    deviations of each other do so for one more day.
    """
    reach, shorter, longer = tolerance * mode.std(), 0, 0
    for lag in range(1, len(mode) - length):
        run = 0  # of days within reach of those `lag` later
        for day in range(len(mode) - lag):
            shorter += run >= length
            run = (run + 1) * (abs(mode[day] - mode[day + lag]) <= reach)
            longer += run > length
    return math.log(shorter / longer) if longer else np.nan


def mean_period(mode: Floats) -> float:
    """Twice the days for each crossing of zero; NaN if it never crosses."""
    crossings = np.count_nonzero(np.diff(np.sign(mode[mode != 0])))
    return 2 * len(mode) / crossings if crossings else np.nan


def revisions_of(close: pd.Series, settings: DecompositionSettings, method: str = "iceemdan") -> Revisions:
    days, prices = min(_REVISED_DAYS, len(close) // 2), close.to_numpy()
    windows = trailing_windows(prices, np.arange(len(prices))[-days:], settings.window)
    # (origin, part, day), where the last day is the origin
    parts = decompose_windows(windows, Decomposer.of(method, settings, settings.window))
    # Each window is relative to its own last close.
    parts[:, -1] += np.log(prices[-days:] / prices[-1])[:, None]
    first, names, dates = parts[:, :, -1], component_names(parts.shape[1]), close.index[-days:]
    deviation = parts[-1, :, -len(prices) :].std(axis=1)
    sizes = {
        lag: np.sqrt(np.mean((parts[lag:, :, -1 - lag] - first[:-lag]) ** 2, axis=0))
        / np.where(deviation > 1e-12, deviation, np.nan)
        for lag in _LAGS
        if lag < days
    }
    latest = pd.DataFrame(parts[-1, :, -days:].T, dates, names)
    return Revisions(settings.window, pd.DataFrame(first, dates, names), latest, pd.DataFrame(sizes, names))
