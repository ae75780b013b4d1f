"""The plans of a backtest: every model on the same folds."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from imfcast.arrays import Days
from imfcast.data.instrument import Instrument
from imfcast.errors import DataError, Notice, SettingsError
from imfcast.evaluation.verdict import rivals_of
from imfcast.models.model import Fold
from imfcast.models.prices import MIN_BARS
from imfcast.pipeline.digests import changes_since, digests_of
from imfcast.pipeline.plan import (
    Exogenous,
    Plan,
    noted,
    require_distinct,
    usable,
    with_extras_joined,
)
from imfcast.pipeline.requirements import bars_needed, bars_until, require_usable
from imfcast.settings.recipe import Recipe
from imfcast.settings.run import Settings

_Group = tuple[list[Instrument], list[Fold]]  # a pool, or one symbol

DEFAULT_TEST_BARS = 252


def backtest_models(settings: Settings) -> list[str]:
    chosen = settings.backtest.models or (settings.model, *settings.variants)
    if settings.backtest.ablate:
        if not settings.ablations():
            raise SettingsError(
                f"{chosen[0]} has no part to take out. Ablate a model such as pca-iceemdan-lstm."
            )
        chosen = (chosen[0], *settings.ablations(), *chosen)
    return list(dict.fromkeys([*chosen, *rivals_of(settings.recipe("regression"))]))


def plan_backtest(pool: Sequence[Instrument], settings: Settings, exogenous: Exogenous) -> list[Plan]:
    """A plan for each model and group, and for each network model, one for every seed."""
    require_distinct(pool)
    window = slice(*(day and pd.Timestamp(day) for day in (settings.backtest.start, settings.backtest.end)))
    pool = [replace(series, bars=series.bars.loc[window]) for series in pool]
    recipes = {label: settings.recipe(label) for label in backtest_models(settings)}
    plans = []
    for group, folds in _groups(pool, settings, max(recipes.values(), key=bars_needed)):
        for label, recipe in recipes.items():
            _require_untuned(label, recipe, folds[0])
            for members in [group] if recipe.pooled else [[series] for series in group]:
                own = tuple(fold for fold in folds if _longest(members, fold.cutoff) >= MIN_BARS)
                joined = tuple(with_extras_joined(series, recipe, exogenous) for series in members)
                seeds = range(recipe.seed, recipe.seed + (settings.backtest.seeds if recipe.networks else 1))
                plans += [
                    Plan(label, recipe.model_copy(update={"seed": s}), joined, own) for s in seeds if own
                ]
    if settings.backtest.digests:
        changes = changes_since(settings.backtest.digests, digests_of(s for plan in plans for s in plan.pool))
        plans[0] = replace(plans[0], pool=(noted(plans[0].pool[0], *changes), *plans[0].pool[1:]))
    return plans


def _longest(group: Sequence[Instrument], day: date) -> int:
    return max(bars_until(series, day) for series in group)


def days_of(group: Sequence[Instrument]) -> Days:
    return np.unique(np.concatenate([series.bars.index.to_numpy("datetime64[D]") for series in group]))


def _groups(pool: Sequence[Instrument], settings: Settings, hungriest: Recipe) -> list[_Group]:
    """Beside symbols that can be tested as asked, a recent listing joins late and a delisted one is left out."""
    groups: list[_Group] = []
    shortfalls: list[str] = []
    on_time, tested = False, set()
    for group in [list(pool)] if settings.pooled else [[series] for series in pool]:
        longest = max(group, key=lambda series: len(series.bars))
        start, folds, shortfall = _folds(group, longest, settings, hungriest)
        on_time |= shortfall is None
        shortfalls += [shortfall] if shortfall else []
        if folds:
            tested |= {series.symbol for series in group if len(series.bars)}
            admitted = partial(_admitted, folds=folds, start=start, recipe=hungriest)
            groups.append((usable([s for s in group if len(s.bars)], admitted, settings.pooled), folds))
    if not on_time:
        raise DataError(shortfalls[0])
    left_out = [_untested(series) for series in pool if series.symbol not in tested]
    groups[0][0][0] = noted(groups[0][0][0], *left_out)
    return groups


def _folds(
    group: Sequence[Instrument], longest: Instrument, settings: Settings, recipe: Recipe
) -> tuple[date, list[Fold], str | None]:
    """The first date to forecast, the folds that have enough history, and why there are not more."""
    needed, symbol = bars_needed(recipe), longest.symbol
    if len(longest.bars) <= needed:
        return date.min, [], (
            f"{symbol} has too short a history: {len(longest.bars)} bars, where {recipe.model} needs {needed} "
            "before the first day it is tested on. Give more bars, or an earlier --start."
        )  # fmt: skip
    days, earliest = days_of(group), longest.bars.index[needed].date()
    start = settings.backtest.test_start or max(default_test_start(days, needed), earliest)
    folds = walk_forward(days, start, settings.backtest.series_refit)
    if not folds:
        return start, [], f"{symbol} has no bars from {start} on. Give an earlier --test-start."
    ready = [fold for fold in folds if _longest(group, fold.cutoff) >= needed]
    late = f"{symbol} has too few bars before {start}: {recipe.model} needs {needed}. "
    return start, ready, None if ready == folds else f"{late}Give a --test-start from {earliest} on."


def _untested(series: Instrument) -> Notice:
    return Notice(
        f"{series.symbol} is not tested: it has too few bars before the test days, or none among them.",
        f"{series.symbol} 未参与回测：测试期之前的K线太少，或测试期内没有K线。",
    )


def _admitted(series: Instrument, folds: Sequence[Fold], start: date, recipe: Recipe) -> Instrument:
    ready = [fold.cutoff for fold in folds if bars_until(series, fold.cutoff) >= MIN_BARS]
    for cutoff in ready:
        require_usable(series, recipe, cutoff)
    if not ready:
        return noted(series, _untested(series))
    late = Notice(
        f"{series.symbol} is too recent a listing for the first refits, and is tested from {ready[0]} on.",
        f"{series.symbol} 上市时间较短，自 {ready[0]} 起参与回测。",
    )
    return series if ready[0] < start else noted(series, late)


def _require_untuned(label: str, recipe: Recipe, first: Fold) -> None:
    tuned = recipe.training.tuned_until
    if tuned and recipe.networks and first.cutoff < tuned:
        raise SettingsError(
            f"The settings of {label} were tuned on days up to {tuned}, so scores on them would flatter it. "
            "Give a --test-start after that day, or tune again with an earlier --end."
        )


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
