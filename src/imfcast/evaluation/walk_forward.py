"""The refits of a walk-forward backtest."""

from datetime import date

import numpy as np

from imfcast.arrays import Days
from imfcast.models.model import Fold

DEFAULT_TEST_BARS = 252


def default_test_start(days: Days, needed: int) -> date:
    """The date that leaves the last 252 bars for testing, or as many as follow the `needed` first ones."""
    day: date = days[min(max(len(days) - DEFAULT_TEST_BARS, needed), len(days) - 1)].item()
    return day


def walk_forward(days: Days, test_start: date, refit_every: int) -> list[Fold]:
    """Folds that forecast each of `days` from `test_start` on, from the day before it."""
    origins = days[max(int(np.searchsorted(days, np.datetime64(test_start))) - 1, 0) : -1]
    return [
        Fold(origins[first].item(), origins[min(first + refit_every, len(origins)) - 1].item())
        for first in range(0, len(origins), refit_every)
    ]
