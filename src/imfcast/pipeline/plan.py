"""What a run must fit and forecast. Forecasts, backtests and pools differ only in symbols and folds."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from imfcast.arrays import Days, Ints
from imfcast.data.series import Series
from imfcast.errors import DataError, SettingsError
from imfcast.evaluation.held_out import rivals_of
from imfcast.evaluation.walk_forward import Fold, default_test_start, walk_forward
from imfcast.models.sample import Sample, take_sample
from imfcast.notice import Notice
from imfcast.prepare import history
from imfcast.prepare.extras import Outside, read_outside, with_extra
from imfcast.prepare.rows import Rows
from imfcast.settings.features import Extra
from imfcast.settings.recipe import Recipe
from imfcast.settings.run import Settings

Outsides = dict[Extra, Outside | None]


@dataclass(frozen=True)
class Plan:
    """One model on one symbol, or on one pool, refitted at each fold's cut-off."""

    label: str
    recipe: Recipe
    pool: tuple[Series, ...]
    folds: tuple[Fold, ...]
    refits: bool = True  # False: a stored model only predicts, which takes the last few rows alone

    def start(self, series: Series) -> int:
        """The first bar that any fold reads."""
        if not self.refits:
            return max(0, history.bars_until(series, self.folds[0].cutoff) - 1 - history.lead_of(self.recipe))
        return history.first_row(series, self.recipe, self.folds[0].cutoff)

    def sample(self, rows: Sequence[Rows], fold: Fold) -> Sample:
        return take_sample([member for member, _ in self._members(rows, fold)], self.recipe, fold.cutoff)

    def origins(self, rows: Sequence[Rows], fold: Fold) -> list[tuple[Rows, Ints]]:
        """The rows to forecast from in a fold, for each symbol that has any."""
        return [(member, index) for member, index in self._members(rows, fold) if index.size]

    def _members(self, rows: Sequence[Rows], fold: Fold) -> list[tuple[Rows, Ints]]:
        first, last = np.datetime64(fold.cutoff), np.datetime64(fold.last)
        return [
            (member, np.flatnonzero((member.origins >= first) & (member.origins <= last)))
            for member, series in zip(rows, self.pool, strict=True)
            if history.bars_until(series, fold.cutoff) >= history.MIN_BARS
        ]


def last_day(series: Series) -> date:
    day: date = series.bars.index[-1].date()
    return day


def read_outsides(settings: Settings, models: Sequence[str], load: Callable[[str], list[Series]]) -> Outsides:
    """The files and other series that these models' extras name."""
    recipes = [recipe for recipe in map(settings.recipe, models) if not recipe.is_baseline]
    extras = {extra for recipe in recipes for extra in recipe.features.extras}
    return {extra: read_outside(extra, settings.data, load) for extra in extras}


def _noted(series: Series, *notices: Notice) -> Series:
    return replace(series, notices=(*series.notices, *notices))


def _joined(series: Series, recipe: Recipe, outsides: Outsides) -> Series:
    for extra in () if recipe.is_baseline else recipe.features.extras:
        series = with_extra(series, extra, outsides[extra])
    return series


def _require_distinct(pool: Sequence[Series]) -> None:
    if not pool:
        raise SettingsError("No series was given. Name one, such as sample:sp500, or set the watchlist.")
    symbol, count = Counter(series.symbol for series in pool).most_common(1)[0]
    if count > 1:
        raise DataError(f"{symbol} was given {count} times. Leave one, or forecast them in separate runs.")


def plan_forecast(pool: Sequence[Series], settings: Settings, outsides: Outsides) -> list[Plan]:
    """A forecast from each series' last bar."""
    _require_distinct(pool)
    recipe, plans = settings.recipe(), []
    for series in pool:
        history.require_usable(series, recipe, last_day(series))
    pool = [_joined(series, recipe, outsides) for series in pool]
    if recipe.pooled and max(len(series.bars) for series in pool) >= history.bars_needed(recipe):
        cutoff = max(map(last_day, pool))
        plans.append(Plan(settings.model, recipe, tuple(pool), (Fold(cutoff, cutoff),)))
        pool = [_noted(s, _left_behind(s, cutoff)) for s in pool if last_day(s) < cutoff]
    for series in pool:
        label, own = settings.model, recipe.model_copy(update={"pooled": False})
        if len(series.bars) < history.bars_needed(recipe):
            series = _noted(series, history.too_short_notice(series, recipe))
            label, own = "range", settings.recipe("range")
        plans.append(Plan(label, own, (series,), (Fold(last_day(series), last_day(series)),)))
    return plans


def _left_behind(series: Series, cutoff: date) -> Notice:
    symbol, day = series.symbol, last_day(series)
    return Notice(
        f"{symbol} ends on {day}, and the pooled model has seen up to {cutoff}, so it is forecast on its own.",
        f"{symbol} 的数据止于 {day}，而合并模型已用到 {cutoff} 的数据，因此对其单独预测。",
    )


def backtest_models(settings: Settings) -> list[str]:
    chosen = settings.backtest.models or (settings.model, *settings.variants)
    return list(dict.fromkeys([*chosen, *rivals_of(settings)]))


def plan_backtest(pool: Sequence[Series], settings: Settings, outsides: Outsides) -> list[Plan]:
    """Every model on the same folds, and each network model once for every seed."""
    _require_distinct(pool)
    window = slice(*(day and pd.Timestamp(day) for day in (settings.backtest.start, settings.backtest.end)))
    pool = [replace(series, bars=series.bars.loc[window]) for series in pool]
    recipes = {label: settings.recipe(label) for label in backtest_models(settings)}
    plans = []
    for group, folds in _schedule(pool, settings, max(recipes.values(), key=history.bars_needed)):
        for label, recipe in recipes.items():
            _require_untuned(label, recipe, folds[0])
            for members in [group] if recipe.pooled else [[series] for series in group]:
                own = [fold for fold in folds if _longest(members, fold.cutoff) >= history.MIN_BARS]
                joined = tuple(_joined(series, recipe, outsides) for series in members)
                for seed in range(1 if recipe.is_baseline else settings.backtest.seeds):
                    seeded = recipe.model_copy(update={"seed": recipe.seed + seed})
                    plans.append(Plan(label, seeded, joined, tuple(own)))
    return plans


def _longest(group: Sequence[Series], day: date) -> int:
    return max(history.bars_until(series, day) for series in group)


def days_of(group: Sequence[Series]) -> Days:
    return np.unique(np.concatenate([series.bars.index.to_numpy("datetime64[D]") for series in group]))


def _schedule(
    pool: Sequence[Series], settings: Settings, hungriest: Recipe
) -> list[tuple[list[Series], list[Fold]]]:
    """Each group's folds. A recent listing among older ones joins at the first refit that it can support."""
    needed, schedule, on_time = history.bars_needed(hungriest), [], False
    for group in [list(pool)] if settings.pooled else [[series] for series in pool]:
        longest = max(group, key=lambda series: len(series.bars))
        if len(longest.bars) <= needed:
            raise DataError(
                f"{longest.symbol} has too short a history: {len(longest.bars)} bars, where {hungriest.model} "
                f"needs {needed} before the first day it is tested on. Give more bars, or an earlier --start."
            )
        days, earliest = days_of(group), longest.bars.index[needed].date()
        start = settings.backtest.test_start or max(default_test_start(days, needed), earliest)
        folds = walk_forward(days, start, settings.backtest.refit_every)
        if not folds:
            raise DataError(f"{longest.symbol} has no bars from {start} on. Give an earlier --test-start.")
        on_time |= start >= earliest
        folds = [fold for fold in folds if _longest(group, fold.cutoff) >= needed]
        if not folds or (not on_time and group[-1] is pool[-1]):
            raise DataError(
                f"{longest.symbol} has too few bars before {start}: {hungriest.model} needs {needed}. "
                f"Give a --test-start from {earliest} on."
            )
        schedule.append(([_admitted(series, folds, start, hungriest) for series in group], folds))
    return schedule


def _admitted(series: Series, folds: Sequence[Fold], start: date, recipe: Recipe) -> Series:
    ready = [fold.cutoff for fold in folds if history.bars_until(series, fold.cutoff) >= history.MIN_BARS]
    for cutoff in ready or [folds[-1].cutoff]:
        history.require_usable(series, recipe, cutoff)
    if ready[0] < start:
        return series
    notice = Notice(
        f"{series.symbol} is too recent a listing for the first refits, and is tested from {ready[0]} on.",
        f"{series.symbol} 上市时间较短，自 {ready[0]} 起参与回测。",
    )
    return _noted(series, notice)


def _require_untuned(label: str, recipe: Recipe, first: Fold) -> None:
    tuned = recipe.training.tuned_until
    if tuned and not recipe.is_baseline and first.cutoff < tuned:
        raise SettingsError(
            f"The settings of {label} were tuned on days up to {tuned}, so scores on them would flatter it. "
            "Give a --test-start after that day, or tune again with an earlier --end."
        )
