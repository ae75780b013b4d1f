"""How much history a model needs, and what to do with less."""

from datetime import date

import numpy as np

from imfcast.data.actions import require_adjusted
from imfcast.data.instrument import Instrument
from imfcast.decomposition.windows import Decomposer
from imfcast.errors import DataError, Notice
from imfcast.models.prices import MIN_BARS, model_of
from imfcast.settings.recipe import Recipe

_SECONDS_A_TRIAL = {"eemd": 0.008, "ceemdan": 0.01}  # PyEMD on one core, for 256 points


def bars_needed(recipe: Recipe) -> int:
    return model_of(recipe).bars_to_fit


def bars_until(series: Instrument, day: date) -> int:
    return int(np.searchsorted(series.bars.index, np.datetime64(day), side="right"))


def require_usable(series: Instrument, recipe: Recipe, cutoff: date) -> None:
    """Refuse a series that no model could forecast from `cutoff`."""
    count = bars_until(series, cutoff)
    if count < MIN_BARS:
        raise DataError(
            f"{series.symbol} has too short a history: {count} bars up to {cutoff}. "
            f"Give at least {MIN_BARS}, and {bars_needed(recipe)} for {recipe.model}."
        )
    used = series.bars.iloc[max(count - recipe.training.origins - recipe.lead, 0) : count]
    if used["close"].iloc[-MIN_BARS:].nunique() == 1:
        raise DataError(
            f"{series.symbol} has a constant close of {used['close'].iloc[-1]:g} in its last {MIN_BARS} bars, "
            "so there is nothing to forecast. Check that the right column was exported."
        )
    if recipe.target != ("close",) and not series.until(cutoff).has_range:
        raise DataError(f"{series.symbol} has no highs and lows. Use --target close, or export them too.")
    require_adjusted(series, used.index[0].date())


def require_recent_bars(series: Instrument, recipe: Recipe) -> None:
    """Refuse fewer bars than a fitted model's inputs reach back."""
    needed = model_of(recipe).bars_to_predict
    if len(series.bars) < needed:
        raise DataError(f"{series.symbol} has {len(series.bars)} bars. Give the model at least {needed}.")


def too_short_notice(series: Instrument, recipe: Recipe) -> Notice:
    count, needed = len(series.bars), bars_needed(recipe)
    return Notice(
        f"{series.symbol} has {count} bars and {recipe.model} needs {needed}, so this is the forecast of the "
        "range baseline.",
        f"{series.symbol} 只有 {count} 根K线，而 {recipe.model} 需要 {needed} 根，因此给出 range 基准模型的预测。",
    )


def slow_method_warning(decomposer: Decomposer, windows: int) -> str | None:
    """A warning for decompositions that take far longer than ICEEMDAN's few seconds."""
    method, settings = decomposer.method, decomposer.settings
    if method not in ("emd", "eemd", "ceemdan"):
        return None
    each = _SECONDS_A_TRIAL[method] * settings.trials if method in _SECONDS_A_TRIAL else 0.008
    seconds = each * windows * settings.window / 256
    if seconds < 3:
        return None
    duration = f"{seconds / 60:.0f} minutes" if seconds > 90 else f"{seconds:.0f} seconds"
    return f"PyEMD's {method.upper()} will take about {duration} for {windows:,} windows, unless they are stored."
