"""Ranking as a model of the graph: its members' scores are standardised each day, and averaged."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import scipy  # which loads each of its parts on first use

from imfcast.arrays import Floats, Ints
from imfcast.decomposition.windows import Decomposer
from imfcast.errors import Notice
from imfcast.models.model import Fold, Model, TrainingSet
from imfcast.models.projection import Projection
from imfcast.panel.market import at_limit, excerpt
from imfcast.panel.market_inputs import with_market_inputs
from imfcast.panel.panel import Panel
from imfcast.panel.returns import NEXT_OPEN, Returns
from imfcast.ranking.examples import RobustProjection, fit_robust_projection
from imfcast.ranking.fitted import EXPECTED_DAYS, HeldOut, Ranker, Trained
from imfcast.settings.market import LOW_VOLATILITY, REVERSAL, TREES, RankingRecipe

COLUMNS = ["symbol", "model", "origin", "score", "rank", "expected", "change", "limit"]
MEMBER = "member "  # the start of the name of each further column, which holds one member's score
_VERSION = "ranking 1"  # raise it with any change that changes a stage's output
_MOST_HELD_OUT = 240  # days, and at most a fifth of them
_TREES_WEIGHT = 2  # as much as the two kinds of network together, which are much alike
_LEVELS = 10
# The rankings that take no model. Any claim of skill stands beside them.
BASELINES = {
    LOW_VOLATILITY: Notice("lowest volatility first", "低波动优先"),
    REVERSAL: Notice("five-day reversal", "五日反转"),
}


def baseline_scores(panel: Panel, name: str) -> Floats:
    """(date, symbol): minus the standard deviation of the last 20 returns, or minus the sum of the last 5."""
    returns = pd.DataFrame(np.log(panel.adjusted("close"))).diff()
    past = returns.rolling(20, min_periods=2).std() if name == LOW_VOLATILITY else returns.rolling(5, 1).sum()
    return panel.unpacked(-past.to_numpy())


def _within_days(values: Floats, days: Ints) -> Floats:
    """With a mean of 0 and a variance of 1 on each day. What is unknown, or all alike, is 0."""
    groups = pd.Series(values).groupby(days)
    spread = groups.transform("std", ddof=0)
    return np.asarray(((values - groups.transform("mean")) / spread.where(spread > 0)).fillna(0))


def averaged(members: Mapping[str, Floats], days: Ints) -> Floats:
    weighted = [scores * (_TREES_WEIGHT if name == TREES else 1) for name, scores in members.items()]
    return _within_days(np.sum(weighted, axis=0), days)


def _flagged(panel: Panel, role: str, rows: Ints) -> Ints:
    return np.asarray(rows[panel.bars[role][panel.day[rows], panel.column[rows]]])


class RankingModel(Model):
    """Its panel's bars hold three masks: who is `ranked`, who is `trained` on, and the `universe` of both."""

    def __init__(self, recipe: RankingRecipe) -> None:
        self.recipe = recipe
        self.jobs = tuple(job for member in recipe.members for job in recipe.jobs_of(member))
        if method := recipe.architecture.method:
            self.decomposer = Decomposer.of(method, recipe.decomposition, recipe.network.lookback + 1)

    def identity(self, stage: str) -> object:
        recipe = self.recipe
        if stage == "features":
            return [_VERSION, bool(self.jobs), [name for name in BASELINES if name in recipe.members]]
        if stage == "pca":
            return [_VERSION, recipe.origins, recipe.architecture.pca and recipe.variance]
        return [_VERSION, recipe, recipe.architecture.digest]

    def features(self, panel: Panel) -> Panel:
        cells = panel.day, panel.column
        inputs = {
            name: baseline_scores(panel, name)[cells] for name in BASELINES if name in self.recipe.members
        }
        inputs["limit"] = at_limit(panel, "close")[cells]
        return (with_market_inputs(panel, panel.bars["universe"]) if self.jobs else panel).with_inputs(inputs)

    def tested(self, panel: Panel, fold: Fold) -> Ints:
        """With the day before the first, from which the change is counted."""
        eve = panel.dates[max(int(np.searchsorted(panel.dates, np.datetime64(fold.cutoff))) - 1, 0)]
        return _flagged(panel, "ranked", panel.between(eve.item(), fold.last))

    def split(self, panel: Panel, cutoff: date) -> TrainingSet:
        role = "trained" if self.jobs else "ranked"
        rows = _flagged(panel, role, panel.between(panel.dates[-self.recipe.origins :][0].item(), cutoff))
        days = np.unique(panel.origins[rows])
        train_end = (days[-max(min(_MOST_HELD_OUT, len(days) // 5), 1)] - 1).item()
        return TrainingSet(panel, rows, train_end, cutoff, cutoff)

    def project(self, data: TrainingSet) -> Projection:
        return fit_robust_projection(
            data.training, self.recipe.variance if self.recipe.architecture.pca else None
        )

    def train(self, job: str, data: TrainingSet, projection: Projection) -> Trained:
        if job == TREES:
            from imfcast.ranking.trees import train_trees

            return train_trees(self.recipe, data, _held_out(data))
        from imfcast.ranking.networks import train_network

        assert isinstance(projection, RobustProjection)
        return train_network(job, self.recipe, data, projection, _held_out(data))

    def combine(
        self, data: TrainingSet, projection: Projection | None, results: Mapping[str, Trained]
    ) -> Ranker:
        assert projection is None or isinstance(projection, RobustProjection)
        panel, rows = data.panel, _held_out(data)
        scores = averaged(self._members(panel, rows, lambda job: results[job].held_out), panel.day[rows])
        trained = {job: replace(result, held_out=np.empty(0)) for job, result in results.items()}
        held_out, levels, earned = _calibrated(panel, rows, scores)
        digest = self.recipe.architecture.digest
        return Ranker(self.recipe, data.cutoff, projection, trained, held_out, levels, earned, digest)

    def forecast(self, fitted: Ranker, panel: Panel, rows: Ints, label: str) -> pd.DataFrame:
        """COLUMNS, then each member's score. The first day has no change, and is there to give the second's."""
        members = self._members(panel, rows, lambda job: _scores(fitted, job, panel, rows))
        table = pd.DataFrame(panel.keys(rows) | {"model": label, "score": averaged(members, panel.day[rows])})
        table["rank"] = table.groupby("origin")["score"].rank(method="first", ascending=False).astype(int)
        table["expected"] = fitted.expected(table["score"].to_numpy())
        before = table.assign(day=panel.day[rows]).groupby("symbol")[["rank", "day"]].shift()
        table["change"] = (before["rank"] - table["rank"]).where(before["day"] + 1 == panel.day[rows])
        table["limit"] = panel.inputs["limit"][rows].astype(int)
        return table[COLUMNS].assign(**{MEMBER + name: scores for name, scores in members.items()})

    def _members(self, panel: Panel, rows: Ints, scores_of: Callable[[str], Floats]) -> dict[str, Floats]:
        days, members = panel.day[rows], {}
        for member in self.recipe.members:
            jobs = [_within_days(scores_of(job), days) for job in self.recipe.jobs_of(member)]
            scores = np.sum(jobs, axis=0) if jobs else panel.inputs[member][rows].astype(float)
            members[member] = _within_days(scores, days)
        return members


def _held_out(data: TrainingSet) -> Ints:
    """The rows of the ranked stocks after the training days."""
    panel = data.panel
    return _flagged(panel, "ranked", np.arange(panel.position(data.train_end), len(panel)))


def _scores(fitted: Ranker, job: str, panel: Panel, rows: Ints) -> Floats:
    if job == TREES:
        from imfcast.ranking.trees import tree_scores

        return tree_scores(fitted.trained[job], panel, rows)
    from imfcast.ranking.networks import network_scores

    assert fitted.projection is not None
    return network_scores(job, fitted.recipe, fitted.trained[job], fitted.projection, panel, rows)


def _calibrated(panel: Panel, rows: Ints, scores: Floats) -> tuple[HeldOut, Floats, Floats]:
    """The mean score and excess return of each tenth of the scores, evened out so that the return never falls."""
    first, columns = panel.day[rows[0]], np.bincount(panel.column[rows], minlength=len(panel.symbols)) > 0
    days = excerpt(panel, first, len(panel.dates), columns)
    cells = panel.day[rows] - first, columns.cumsum()[panel.column[rows]] - 1
    grid = np.full(days.traded.shape, np.nan, np.float32)
    grid[cells] = scores
    gains = pd.Series(Returns(days, NEXT_OPEN).over(EXPECTED_DAYS)[cells])
    known = pd.DataFrame(
        {"score": scores, "excess": gains - gains.groupby(cells[0]).transform("mean")}
    ).dropna()
    tenths = known.groupby(np.ceil(_LEVELS * known["score"].rank(pct=True))).mean()
    earned = scipy.optimize.isotonic_regression(tenths["excess"].to_numpy()).x if len(tenths) else np.empty(0)
    return HeldOut(days.dates, days.symbols, grid), tenths["score"].to_numpy(), earned
