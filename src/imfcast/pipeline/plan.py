"""What a run must fit and forecast. Forecasts, backtests and pools differ only in symbols and folds."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from imfcast.arrays import Ints
from imfcast.data.series import Series
from imfcast.errors import DataError, SettingsError
from imfcast.evaluation.walk_forward import Fold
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


def noted(series: Series, *notices: Notice) -> Series:
    return replace(series, notices=(*series.notices, *notices))


def with_extras_joined(series: Series, recipe: Recipe, outsides: Outsides) -> Series:
    for extra in () if recipe.is_baseline else recipe.features.extras:
        series = with_extra(series, extra, outsides[extra])
    return series


def require_distinct(pool: Sequence[Series]) -> None:
    if not pool:
        raise SettingsError("No series was given. Name one, such as sample:sp500, or set the watchlist.")
    symbol, count = Counter(series.symbol for series in pool).most_common(1)[0]
    if count > 1:
        raise DataError(f"{symbol} was given {count} times. Leave one, or forecast them in separate runs.")


def plan_forecast(pool: Sequence[Series], settings: Settings, outsides: Outsides) -> list[Plan]:
    """A forecast from each series' last bar."""
    require_distinct(pool)
    recipe, plans = settings.recipe(), []
    for series in pool:
        history.require_usable(series, recipe, last_day(series))
    pool = [with_extras_joined(series, recipe, outsides) for series in pool]
    if recipe.pooled and max(len(series.bars) for series in pool) >= history.bars_needed(recipe):
        cutoff = max(map(last_day, pool))
        plans.append(Plan(settings.model, recipe, tuple(pool), (Fold(cutoff, cutoff),)))
        pool = [noted(s, _left_behind(s, cutoff)) for s in pool if last_day(s) < cutoff]
    for series in pool:
        label, own = settings.model, recipe.model_copy(update={"pooled": False})
        if len(series.bars) < history.bars_needed(recipe):
            series = noted(series, history.too_short_notice(series, recipe))
            label, own = "range", settings.recipe("range")
        plans.append(Plan(label, own, (series,), (Fold(last_day(series), last_day(series)),)))
    return plans


def _left_behind(series: Series, cutoff: date) -> Notice:
    symbol, day = series.symbol, last_day(series)
    return Notice(
        f"{symbol} ends on {day}, and the pooled model has seen up to {cutoff}, so it is forecast on its own.",
        f"{symbol} 的数据止于 {day}，而合并模型已用到 {cutoff} 的数据，因此对其单独预测。",
    )
