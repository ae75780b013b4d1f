"""What a run must fit and forecast. Forecasts, backtests and pools differ only in symbols and folds."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from imfcast.arrays import Ints
from imfcast.data.instrument import Instrument
from imfcast.errors import DataError, SettingsError
from imfcast.evaluation.walk_forward import Fold
from imfcast.models.sample import Sample, take_sample
from imfcast.notice import Notice
from imfcast.panel import requirements
from imfcast.panel.exogenous import ExogenousInput, read_input, with_extra
from imfcast.panel.rows import Rows
from imfcast.settings.features import Extra
from imfcast.settings.recipe import Recipe
from imfcast.settings.run import Settings

Exogenous = dict[Extra, ExogenousInput | None]


@dataclass(frozen=True)
class Plan:
    """One model on one symbol, or on one pool, refitted at each fold's cut-off."""

    label: str
    recipe: Recipe
    pool: tuple[Instrument, ...]
    folds: tuple[Fold, ...]
    refits: bool = True  # False: a stored model only predicts, which takes the last few rows alone

    def start(self, series: Instrument) -> int:
        """The first bar that any fold reads."""
        if not self.refits:
            return max(
                0,
                requirements.bars_until(series, self.folds[0].cutoff) - 1 - requirements.lead_of(self.recipe),
            )
        return requirements.first_row(series, self.recipe, self.folds[0].cutoff)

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
            if requirements.bars_until(series, fold.cutoff) >= requirements.MIN_BARS
        ]


def last_day(series: Instrument) -> date:
    day: date = series.bars.index[-1].date()
    return day


def read_exogenous(
    settings: Settings, models: Sequence[str], load: Callable[[str], list[Instrument]]
) -> Exogenous:
    """The files and other series that these models' extras name."""
    recipes = [recipe for recipe in map(settings.recipe, models) if not recipe.is_baseline]
    extras = {extra for recipe in recipes for extra in recipe.features.extras}
    return {extra: read_input(extra, settings.data, load) for extra in extras}


def noted(series: Instrument, *notices: Notice) -> Instrument:
    return replace(series, notices=(*series.notices, *notices))


def with_extras_joined(series: Instrument, recipe: Recipe, exogenous: Exogenous) -> Instrument:
    for extra in () if recipe.is_baseline else recipe.features.extras:
        series = with_extra(series, extra, exogenous[extra])
    return series


def require_distinct(pool: Sequence[Instrument]) -> None:
    if not pool:
        raise SettingsError("No series was given. Name one, such as sample:sp500, or set the watchlist.")
    symbol, count = Counter(series.symbol for series in pool).most_common(1)[0]
    if count > 1:
        raise DataError(f"{symbol} was given {count} times. Leave one, or forecast them in separate runs.")


def plan_forecast(pool: Sequence[Instrument], settings: Settings, exogenous: Exogenous) -> list[Plan]:
    """A forecast from each series' last bar."""
    require_distinct(pool)
    recipe, plans = settings.recipe(), []
    for series in pool:
        requirements.require_usable(series, recipe, last_day(series))
    pool = [with_extras_joined(series, recipe, exogenous) for series in pool]
    if recipe.pooled and max(len(series.bars) for series in pool) >= requirements.bars_needed(recipe):
        cutoff = max(map(last_day, pool))
        plans.append(Plan(settings.model, recipe, tuple(pool), (Fold(cutoff, cutoff),)))
        pool = [noted(s, _left_behind(s, cutoff)) for s in pool if last_day(s) < cutoff]
    for series in pool:
        label, own = settings.model, recipe.model_copy(update={"pooled": False})
        if len(series.bars) < requirements.bars_needed(recipe):
            series = noted(series, requirements.too_short_notice(series, recipe))
            label, own = "range", settings.recipe("range")
        plans.append(Plan(label, own, (series,), (Fold(last_day(series), last_day(series)),)))
    return plans


def _left_behind(series: Instrument, cutoff: date) -> Notice:
    symbol, day = series.symbol, last_day(series)
    return Notice(
        f"{symbol} ends on {day}, and the pooled model has seen up to {cutoff}, so it is forecast on its own.",
        f"{symbol} 的数据止于 {day}，而合并模型已用到 {cutoff} 的数据，因此对其单独预测。",
    )
