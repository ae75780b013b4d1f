"""What a run must fit and forecast. Forecasts, backtests and pools differ only in symbols and folds."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Protocol

import numpy as np

from imfcast.data.instrument import Instrument
from imfcast.data.symbols import exchange_of
from imfcast.errors import DataError, Notice, SettingsError
from imfcast.models.model import Fold, Model
from imfcast.models.prices import BaselineModel, model_of
from imfcast.panel.exogenous import ExogenousInput, read_input, with_extra
from imfcast.panel.inputs import aligned
from imfcast.panel.morning import with_morning_extra
from imfcast.panel.panel import Panel
from imfcast.pipeline import requirements
from imfcast.settings.features import Extra
from imfcast.settings.recipe import Recipe
from imfcast.settings.run import Settings

Exogenous = dict[Extra, ExogenousInput | None]
_SECONDS_A_FIT, _SECONDS_A_NETWORK = 0.1, 0.4  # of one core, for each symbol, with the default settings


class AnyPlan(Protocol):
    """What the graph runs: one model on one panel, refitted at each fold's cut-off."""

    @property
    def label(self) -> str: ...
    @property
    def subject(self) -> str: ...
    @property
    def model(self) -> Model: ...
    @property
    def folds(self) -> tuple[Fold, ...]: ...
    @property
    def refits(self) -> bool: ...
    @property
    def seconds(self) -> float:
        """Roughly what all its folds take of one core."""

    def panel(self) -> Panel: ...
    def known_until(self, fold: Fold) -> date: ...


@dataclass(frozen=True)
class Plan:
    """For the prices of one symbol, or of one pool."""

    label: str
    recipe: Recipe
    pool: tuple[Instrument, ...]
    folds: tuple[Fold, ...]
    refits: bool = True  # False: a stored model only predicts, which takes the last few rows alone

    @cached_property
    def model(self) -> BaselineModel:
        return model_of(self.recipe)

    @property
    def subject(self) -> str:
        return self.pool[0].symbol if len(self.pool) == 1 else f"{len(self.pool)} symbols"

    @property
    def seconds(self) -> float:
        a_fit = _SECONDS_A_FIT + _SECONDS_A_NETWORK * len(self.recipe.networks)
        return len(self.folds) * len(self.pool) * a_fit

    def start(self, series: Instrument) -> int:
        """The first bar that any fold reads."""
        lead = self.recipe.lead + self.model.older if self.refits else self.model.lead
        return max(self._first_origin(series) - lead, 0)

    def _first_origin(self, series: Instrument) -> int:
        origins = self.recipe.training.origins if self.refits else 1
        return max(requirements.bars_until(series, self.folds[0].cutoff) - origins, self.recipe.lead)

    def panel(self) -> Panel:
        panel = aligned(self.pool, [self.start(series) for series in self.pool], self.recipe)
        firsts = np.array([self._first_origin(series) for series in self.pool])
        return panel.with_inputs({"is_origin": panel.bar_number >= firsts[panel.column]})

    def known_until(self, fold: Fold) -> date:
        """The last day that a fit sees. When one market of a pool closes, another's bar of that date may be unknown."""
        exchanges = {exchange_of(series.symbol) or series.symbol for series in self.pool}
        return fold.cutoff if len(exchanges) == 1 else fold.cutoff - timedelta(days=1)


def last_day(series: Instrument) -> date:
    day: date = series.bars.index[-1].date()
    return day


def read_exogenous(
    settings: Settings, models: Sequence[str], load: Callable[[str], list[Instrument]]
) -> Exogenous:
    """The files and other series that these models' extras name."""
    extras = {extra for model in models for extra in settings.recipe(model).extras}
    return {extra: read_input(extra, settings.data, load) for extra in extras}


def noted(series: Instrument, *notices: Notice) -> Instrument:
    return replace(series, notices=(*series.notices, *notices))


def with_extras_joined(series: Instrument, recipe: Recipe, exogenous: Exogenous) -> Instrument:
    for extra in recipe.extras:
        given = exogenous[extra]
        if recipe.morning and isinstance(given, Instrument):
            series = with_morning_extra(series, extra, given)
        else:
            series = with_extra(series, extra, given)
    return series


def require_distinct(pool: Sequence[Instrument]) -> None:
    if not pool:
        raise SettingsError("No series was given. Name one, such as sample:sp500, or set the watchlist.")
    symbol, count = Counter(series.symbol for series in pool).most_common(1)[0]
    if count > 1:
        raise DataError(f"{symbol} was given {count} times. Leave one, or forecast them in separate runs.")


def usable(
    pool: Sequence[Instrument], check: Callable[[Instrument], Instrument], pooled: bool
) -> list[Instrument]:
    """A symbol that fails the check does not stop a pool, but is set aside with a note."""
    kept, errors = [], {}
    for series in pool:
        try:
            kept.append(check(series))
        except DataError as error:
            errors[series.symbol] = error
    if errors and not (pooled and kept):
        raise next(iter(errors.values()))
    notes = [
        Notice(f"{s} is left out of the pool. {e}", f"{s} 未纳入合并模型。{e}") for s, e in errors.items()
    ]
    return [noted(kept[0], *notes), *kept[1:]]


def plan_forecast(pool: Sequence[Instrument], settings: Settings, exogenous: Exogenous) -> list[Plan]:
    """A forecast from each series' last bar."""
    require_distinct(pool)
    recipe, plans = settings.recipe(), []

    def checked(series: Instrument) -> Instrument:
        requirements.require_usable(series, recipe, last_day(series))
        return with_extras_joined(series, recipe, exogenous)

    pool = usable(pool, checked, recipe.pooled)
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


def estimate(plans: Sequence[AnyPlan], workers: int) -> str | None:
    """What to say before a thousand fits, or five minutes of them."""
    fits = sum(len(plan.folds) for plan in plans)
    minutes = sum(plan.seconds for plan in plans) / workers / 60
    if fits < 1000 and minutes < 5:
        return None
    duration = f"{minutes / 60:.0f} hours" if minutes > 120 else f"{max(minutes, 1):.0f} min"
    return (
        f"This makes {fits:,} fits, which take roughly {duration} on {workers} core(s) unless stored. "
        "For fewer, give fewer symbols, models, seeds or days, or raise backtest.refit_every."
    )
