"""When a registered model may go on serving, and when a new one may take its place."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
from pydantic import BaseModel

from imfcast.data.files.table import listed
from imfcast.distribution.table import QUANTILE_COLUMNS
from imfcast.errors import Notice
from imfcast.models.fitted import Fitted
from imfcast.operations.seen_bars import SeenBars, has_changed
from imfcast.pipeline.plan import Plan, last_day
from imfcast.pipeline.requirements import bars_until
from imfcast.ranking.fitted import Ranker
from imfcast.settings.loading import flattened
from imfcast.tracking.fitted_on import FittedOn
from imfcast.workspace.files import safe_name

SEEN_LATER = "the champion has seen later bars"
_WORST_ERROR = 1.5  # times naive's, on held-out days; the shrunk networks stay within a few percent of it
_LARGEST_DAILY_MOVE = 0.3  # in log price; no mainland board allows much more


@dataclass(frozen=True, kw_only=True)
class Registered:
    """A version of a registered model, loaded."""

    name: str
    number: str = ""  # empty if the registry was out of reach
    source: str = ""
    fit: str  # a digest of the fit, which unlike the number cannot repeat
    pinned: bool = False

    @property
    def citation(self) -> str:
        return f"{self.name}/{self.number}" if self.number else ""


@dataclass(frozen=True)
class Version(Registered):
    model: Fitted
    seen: SeenBars  # empty for one that the user registered
    fitted_on: FittedOn
    rejected: tuple[str, ...]  # the forecasts that its held-out scores reject


@dataclass(frozen=True)
class RankerVersion(Registered):
    model: Ranker
    train_on: str


def name_prefix(project: str | None, symbol: str | None) -> str:
    """How the names of a symbol's models start, or with no symbol, those of a pool's."""
    return "".join(f"{part}." for part in (project, safe_name(symbol) if symbol else "watchlist") if part)


def registered_name(plan: Plan, project: str | None) -> str:
    recipe = plan.recipe
    prefix = name_prefix(project, None if recipe.pooled else plan.pool[0].symbol)
    label = f"{plan.label}-pooled" if recipe.pooled else plan.label
    return f"{prefix}{label}.{'-'.join(recipe.target)}.h{recipe.horizon}"


def has_seen_later(version: Version, plan: Plan) -> bool:
    return version.model.cutoff > plan.folds[0].cutoff


def saw_a_false_bar(version: Version, plan: Plan, today: date) -> bool:
    """Whether its cut-off is a day that can have had no bar, and not merely one that an older file lacks."""
    cutoff = version.model.cutoff
    sessions = (series.calendar.sessions_between(cutoff - timedelta(1), cutoff) for series in plan.pool)
    return has_seen_later(version, plan) and (cutoff > today or not any(sessions))


def reason_to_retrain(
    version: Version | None, plan: Plan, every: int, today: date, whole: bool = True
) -> str | None:
    """None if the version serves. `whole` is false when some of the watchlist could not be read tonight."""
    if version is None:
        return "there is no champion yet"
    if saw_a_false_bar(version, plan, today):
        return "the champion's last bar has vanished"
    if has_seen_later(version, plan):
        return SEEN_LATER
    if version.pinned:
        return None
    if version.model.recipe != plan.recipe:
        return "the settings have changed"
    if version.model.learned and version.model.plugins != plan.recipe.architecture.digest:
        return "a plug-in has changed"
    symbols = {series.symbol for series in plan.pool}
    if not symbols <= version.seen.keys() or (whole and symbols != version.seen.keys()):
        return "the champion was fitted on other symbols"
    if any(has_changed(series, version.seen[series.symbol]) for series in plan.pool):
        return "past bars have changed"
    age = max(len(series.bars) - bars_until(series, version.model.cutoff) for series in plan.pool)
    return f"the champion is {age} bars old" if age >= every else None


def pin_notice(version: Version | RankerVersion, wanted: BaseModel, origin: date) -> Notice:
    """That the pinned version serves in place of the `wanted` recipe, or why it does not."""
    name, cutoff = version.citation, version.model.cutoff
    if cutoff > origin:
        return Notice(
            f"{name} is @pinned, but does not apply: it has seen bars up to {cutoff}, after this forecast's origin.",
            f"{name} 已被固定（@pinned），但本次不适用：它已用到 {cutoff} 的数据，晚于本次预测的起点。",
        )
    own, asked = flattened(version.model.recipe.model_dump()), flattened(wanted.model_dump())
    if keys := listed([key for key in asked | own if own.get(key) != asked.get(key)]):
        return Notice(
            f"{name} is @pinned, and overrides your setting of {keys}. Remove the alias for that to apply.",
            f"{name} 已被固定（@pinned），因此您对 {keys} 的设置未生效。移除该别名后即可生效。",
        )
    return Notice(
        f"{name} is @pinned, so it is not retrained.",
        f"{name} 已被固定（@pinned），不会重新训练。",
    )


def lapsed_pin_notice(pinned: str, name: str) -> Notice:
    return Notice(
        f"The @pinned version of {pinned} no longer applies: with these settings the model is {name}.",
        f"{pinned} 的固定版本（@pinned）已不再适用：按当前设置，模型为 {name}。",
    )


def partial_pool_notices(version: Version, plan: Plan) -> list[Notice]:
    """A pool's bands read its members' mean, so they are not quite the same without one of them."""
    present = {series.symbol for series in plan.pool if last_day(series) == plan.folds[0].cutoff}
    if not plan.recipe.pooled or not (absent := listed([s for s in version.fitted_on if s not in present])):
        return []
    day = plan.folds[0].cutoff
    return [
        Notice(
            f"The pooled model had no bar of {absent} for {day}, so the market's mean in its bands is the others'.",
            f"合并模型缺少 {absent} 在 {day} 的K线，因此区间所用的市场均值只包含其余标的。",
        )
    ]


def flaw_in_forecast(table: pd.DataFrame) -> str | None:
    prices = table[QUANTILE_COLUMNS].to_numpy()
    if not (np.isfinite(prices).all() and (prices > 0).all() and table["p_up"].between(0, 1).all()):
        return "its forecast is not a finite, positive price"
    if (np.diff(prices) < 0).any() or (prices[:, 0] == prices[:, -1]).any():
        return "its intervals are empty or out of order"
    if (np.log(table["forecast"] / table["reference"]).abs() > _LARGEST_DAILY_MOVE * table["step"]).any():
        return "it forecasts an impossible move"
    return None


def flaw_in_scores(scores: pd.DataFrame, label: str) -> str | None:
    """A model need not beat naive, but one that is far worse has gone wrong."""
    ratio = scores.loc[(scores["model"] == label) & (scores["step"] == 1), "rmse_vs_naive"].median()
    return f"its held-out error is {ratio:.1f} times naive's" if ratio > _WORST_ERROR else None
