"""When a registered model may go on serving, and when a new one may take its place."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from imfcast.distribution.table import QUANTILE_COLUMNS
from imfcast.models.fitted import Fitted
from imfcast.operations.seen_bars import SeenBars, has_changed
from imfcast.panel.requirements import bars_until
from imfcast.pipeline.plan import Plan
from imfcast.workspace.files import safe_name

_WORST_ERROR = 1.5  # times naive's, on held-out days; the shrunk networks stay within a few percent of it
_LARGEST_DAILY_MOVE = 0.3  # in log price; no mainland board allows much more


@dataclass(frozen=True)
class Version:
    """A version of a registered model, loaded."""

    name: str
    number: str  # empty if the registry was out of reach
    source: str
    pinned: bool
    model: Fitted
    seen: SeenBars  # empty for one that the user registered

    @property
    def citation(self) -> str:
        return f"{self.name}/{self.number}" if self.number else ""


def registered_name(plan: Plan, project: str | None) -> str:
    pooled = plan.recipe.pooled
    parts = [
        project,
        "watchlist" if pooled else safe_name(plan.pool[0].symbol),
        f"{plan.label}-pooled" if pooled else plan.label,
        "-".join(plan.recipe.target),
        f"h{plan.recipe.horizon}",
    ]
    return ".".join(filter(None, parts))


def has_seen_later(version: Version, plan: Plan) -> bool:
    return version.model.cutoff > plan.folds[0].cutoff


def reason_to_retrain(version: Version | None, plan: Plan, every: int, whole: bool = True) -> str | None:
    """None if the version serves. `whole` is false when some of the watchlist could not be read tonight."""
    if version is None:
        return "there is no champion yet"
    if has_seen_later(version, plan):
        return "the champion has seen later bars"
    if version.pinned:
        return None
    if version.model.recipe != plan.recipe:
        return "the settings have changed"
    symbols = {series.symbol for series in plan.pool}
    if not symbols <= version.seen.keys() or (whole and symbols != version.seen.keys()):
        return "the champion was fitted on other symbols"
    if any(has_changed(series, version.seen[series.symbol]) for series in plan.pool):
        return "past bars have changed"
    age = max(len(series.bars) - bars_until(series, version.model.cutoff) for series in plan.pool)
    return f"the champion is {age} bars old" if age >= every else None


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
