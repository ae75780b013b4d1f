"""What ranking a market must fit and score: one evening, or every day of a walk forward."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from imfcast.arrays import Days
from imfcast.data.market.members import united
from imfcast.data.market.reading import MarketReader, Spec
from imfcast.errors import DataError, Notice
from imfcast.models.model import Fold
from imfcast.panel.market import MIN_SYMBOLS, Market, market_of
from imfcast.panel.panel import Panel
from imfcast.pipeline import graph
from imfcast.pipeline.runner import Runner
from imfcast.ranking.fitted import Ranker
from imfcast.ranking.model import COLUMNS, RankingModel
from imfcast.settings.market import TREES, RankingRecipe
from imfcast.settings.run import Settings

MIN_TRAINING_DAYS = 120
DEFAULT_TEST_DAYS = 252
# Seconds of one core: a network's step, a row in a round of boosting, and a point in a trial of an IMF.
_A_STEP, _A_ROW, _A_POINT = 4e-3, 1.4e-7, 6e-8


@dataclass(frozen=True)
class RankingPlan:
    label: str
    recipe: RankingRecipe
    market: Market
    folds: tuple[Fold, ...]
    refits: bool = True  # False: a stored model only ranks, which takes the day before and no more

    @cached_property
    def model(self) -> RankingModel:
        return RankingModel(self.recipe)

    @property
    def subject(self) -> str:
        return self.market.name

    @property
    def seconds(self) -> float:
        recipe, market, jobs, total = self.recipe, self.market, self.model.jobs, 0.0
        days = market.panel.dates[market.trained.any(axis=1)]
        stocks, sifting = market.trained.sum() / max(len(days), 1), recipe.decomposition
        for fold in self.folds:
            count = min(int((days <= np.datetime64(fold.cutoff)).sum()), recipe.origins)
            steps = count * (recipe.network.epochs + 1)
            total += sum(
                count * stocks * recipe.trees * _A_ROW if job == TREES else steps * _A_STEP for job in jobs
            )
        windows = len(days) * stocks if self.model.decomposer else 0
        return float(total + windows * sifting.window * sifting.trials * sifting.imfs * _A_POINT)

    def panel(self) -> Panel:
        market = self.market.known_on(self.folds[-1].last)
        panel = market.panel
        known = int(np.searchsorted(panel.dates, np.datetime64(self.folds[0].cutoff), side="right"))
        member = panel.member.copy()
        member[: max(known - (self.recipe.origins if self.refits else 2), 0)] = False
        roles = {"universe": panel.member, "ranked": market.listed, "trained": market.trained}
        return replace(panel, bars=panel.bars | roles, member=member)

    def known_until(self, fold: Fold) -> date:
        return fold.cutoff


def read_universe(reader: MarketReader, universe: Spec, train_on: Sequence[Spec] = ()) -> Market:
    members = reader.members(universe)
    lists = [reader.members(spec) for spec in train_on] or [members]
    pool, notices = reader.series(united(members.name, [members, *lists]), [universe, *train_on])
    undated = [
        Notice(
            f"{name} lists members without dates. Today's members are yesterday's winners, which flatters a backtest.",
            f"{name} 的成分股没有起止日期。今天的成分股是过去的赢家，回测结果会因此偏好。",
        )
        for name in dict.fromkeys(part.name for part in (members, *lists) if not part.is_dated)
    ]
    return market_of(pool, members, united(members.name, lists), [*undated, *notices])


def within(market: Market, settings: Settings) -> Market:
    """As it stood on the last day that may be seen, and with no member before `backtest.start`."""
    if last := settings.last_backtest_day:
        market = market.known_on(last)
    return market.since(settings.backtest.start) if settings.backtest.start else market


def recipe_of(settings: Settings, model: str | None = None, seed: int | None = None) -> RankingRecipe:
    method = settings.ranking.model_dump(exclude={"models"}) | {"model": model or settings.ranking.model}
    seed = settings.seed if seed is None else seed
    return RankingRecipe.model_validate(method | {"seed": seed, "device": settings.training.device})


def ranked_days(market: Market) -> Days:
    """The days with enough members to rank."""
    days: Days = market.panel.dates[(market.listed & market.panel.traded).sum(axis=1) >= MIN_SYMBOLS]
    if not len(days):
        raise DataError(
            f"{market.name} has no day up to {market.last_day} on which {MIN_SYMBOLS} members traded. "
            "Check the members' dates against those of the bars."
        )
    return days


def evening_of(market: Market) -> Fold:
    day = ranked_days(market)[-1].item()
    return Fold(day, day)


def walk_forward(market: Market, test_start: date | None, refit_every: int | None) -> tuple[Fold, ...]:
    """Each fit is made on the evening of its first ranking: by default, once a year."""
    days = ranked_days(market)
    if test_start is None:
        test_start = days[
            min(max(len(days) - DEFAULT_TEST_DAYS, 2 * MIN_TRAINING_DAYS), len(days) - 1)
        ].item()
    tested = days[days >= np.datetime64(test_start)]
    if not len(tested):
        raise DataError(f"{market.name} has no day to rank from {test_start}: its last is {days[-1]}.")
    if refit_every is None:
        dates = pd.DatetimeIndex(tested)
        before_anniversary = dates.month * 100 + dates.day < test_start.month * 100 + test_start.day
        period = np.asarray(dates.year - before_anniversary)
    else:
        period = np.arange(len(tested)) // refit_every
    blocks = np.split(tested, np.flatnonzero(np.diff(period)) + 1)
    return tuple(Fold(block[0].item(), block[-1].item()) for block in blocks)


def plan_rankings(market: Market, settings: Settings, folds: Sequence[Fold]) -> list[RankingPlan]:
    """A plan for each model, and for each further seed of those that learn."""
    plans = []
    for model in settings.ranking.models or (settings.ranking.model,):
        for extra in range(settings.backtest.seeds):
            recipe = recipe_of(settings, model, settings.seed + extra)
            plan = RankingPlan(
                f"{model} seed {recipe.seed}" if extra else model, recipe, market, tuple(folds)
            )
            require_history(plan)
            if plan.model.jobs or not extra:
                plans.append(plan)
    return plans


def require_history(plan: RankingPlan) -> None:
    market, recipe, cutoff = plan.market, plan.recipe, plan.folds[0].cutoff
    known = market.known_on(cutoff)
    count = int(((known.trained & known.panel.traded)[-recipe.origins :].sum(axis=1) >= MIN_SYMBOLS).sum())
    if plan.model.jobs and count < MIN_TRAINING_DAYS:
        raise DataError(
            f"{market.name} has {count} days to train on by {cutoff}, and {recipe.model} needs "
            f"{MIN_TRAINING_DAYS}, each with {MIN_SYMBOLS} members. Start later, give longer bars or earlier "
            "members, or rank by low-volatility."
        )


def listed(table: pd.DataFrame, fold: Fold) -> pd.DataFrame:
    """A fold's own days, best first."""
    return table[table["origin"] >= pd.Timestamp(fold.cutoff)].sort_values(
        ["origin", "rank"], ignore_index=True
    )


def joined(tables: Iterable[pd.DataFrame], market: Market) -> pd.DataFrame:
    """The table that users get."""
    table = pd.concat([part[COLUMNS] for part in tables], ignore_index=True)
    return table.assign(name=table["symbol"].map(defaultdict(str, market.names)))


def rank_with(runner: Runner, ranker: Ranker, market: Market, folds: Sequence[Fold] = ()) -> pd.DataFrame:
    """The lists of a stored model: of the market's last evening, unless other days are given."""
    folds = tuple(folds) or (evening_of(market),)
    plan = RankingPlan(ranker.recipe.model, ranker.recipe, market, folds, refits=False)
    prepared = graph.prepare(runner, plan)
    tables = [listed(graph.predict(runner, prepared, fold, ranker).result(), fold) for fold in folds]
    return joined(tables, market)
