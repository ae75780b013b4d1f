"""What each kind of run found: all that the terminal, the reports and MLflow draw on."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Literal

import pandas as pd

from imfcast.analysis.holdings import BookRisk
from imfcast.arrays import Floats
from imfcast.data.instrument import Instrument
from imfcast.errors import Notice
from imfcast.evaluation.verdict import verdict
from imfcast.models.fitted import Fitted
from imfcast.panel.market import Market
from imfcast.papers.catalogue import Paper
from imfcast.papers.findings import Claim
from imfcast.ranking.fitted import Ranker
from imfcast.settings.market import RankingRecipe
from imfcast.settings.run import Settings
from imfcast.workspace.outputs import REPORT

SEARCHED = ("hidden", "lookback", "dropout", "learning_rate", "weight_decay", "batch_size")  # by tuning
LanguageSetting = Literal["auto", "en", "zh"]
_kept: dict[int, tuple[pd.DataFrame, Callable[[pd.DataFrame], object], LanguageSetting]] = {}


@dataclass(frozen=True)
class Forecast:
    """One symbol's forecast."""

    series: Instrument
    label: str
    model: Fitted
    table: pd.DataFrame
    scores: pd.DataFrame  # held out, of the model and of the baselines that it is measured against
    contributions: dict[str, Floats]  # by part, its share of the close's log return at each step
    components: pd.DataFrame  # the last window by date, a column a part, in log price less the last; or empty
    levels: pd.DataFrame = field(default_factory=pd.DataFrame)  # as `touch_levels` gives them
    touches: pd.DataFrame = field(default_factory=pd.DataFrame)  # of the prices that were asked for
    book: BookRisk | None = None  # the same for all the symbols of a run

    @property
    def verdicts(self) -> list[Notice]:
        return [verdict(self.scores, self.series.symbol, self.label, t) for t in self.model.recipe.target]


@dataclass(frozen=True)
class Backtest:
    settings: Settings
    last_day: date | None  # of the bars; None for a table whose bars and settings are not known
    table: pd.DataFrame  # of the first seed
    scores: pd.DataFrame  # as `score` gives them
    pairs: pd.DataFrame  # as `pairwise` gives them
    leaderboard: pd.DataFrame  # by model, target and step, over all the symbols
    seeds: pd.DataFrame  # by model, target and step, the spread over seeds; empty for one seed
    ranking: pd.DataFrame  # a pool's rank IC and top-minus-bottom return; otherwise empty
    notices: tuple[Notice, ...]
    digests: dict[str, str] = field(default_factory=dict)  # of the data, as `digests_of` gives them
    ablation: pd.DataFrame = field(default_factory=pd.DataFrame)  # as `ablation` gives it
    components: pd.DataFrame = field(default_factory=pd.DataFrame)  # as `component_scores` gives them
    component_forecasts: pd.DataFrame = field(default_factory=pd.DataFrame)
    # Of the holdings, as `score_risk` gives it.
    value_at_risk: pd.DataFrame = field(default_factory=pd.DataFrame)


@dataclass(frozen=True)
class Reproduction:
    """A case is a series ("real" or "shuffled"), a split, a model, and whether that looked ahead."""

    paper: Paper
    symbol: str
    prices: pd.Series  # the paper's target on its days
    modes: pd.DataFrame  # by date, the whole series' IMFs and residue; no columns without a decomposition
    explained: Floats  # the variance share of every principal component
    kept: int
    predictions: pd.DataFrame  # by case, seed and date: reference, forecast, actual
    # Real series, first seed; by split, model, component and date: forecast, actual.
    mode_predictions: pd.DataFrame
    scores: pd.DataFrame  # by case, as `paper_scores` gives them
    claims: tuple[Claim, ...]
    modifications: tuple[Notice, ...]  # empty for the paper's own experiment
    notices: tuple[Notice, ...]


@dataclass(frozen=True)
class Tuning:
    settings: Settings  # with the best hyperparameters
    # By component and trial: the hyperparameters and the loss. Trial 0 is the starting point.
    trials: pd.DataFrame

    @property
    def best(self) -> pd.DataFrame:
        """Each component's best trial, with its loss relative to the first one's."""
        losses = self.trials.groupby("component", sort=False)["loss"]
        ratios = self.trials["loss"] / losses.transform("first")
        return self.trials.assign(loss_ratio=ratios).loc[losses.idxmin()]


@dataclass(frozen=True)
class Saved:
    """Where a run's output went."""

    folder: Path
    mlflow_run: str | None

    @property
    def report(self) -> Path:
        return self.folder / REPORT


@dataclass(frozen=True)
class Ranking:
    """One evening's list."""

    market: Market
    ranker: Ranker
    table: pd.DataFrame  # as `rank` gives it
    daily: pd.DataFrame  # the scores of each held-out day, by model, entry and holding period
    scores: pd.DataFrame  # their means, as `score_ranks` gives them
    coverage: Notice
    notices: tuple[Notice, ...]

    @property
    def origin(self) -> date:
        day: date = self.table["origin"].iloc[0].date()
        return day


@dataclass(frozen=True)
class RankingBacktest:
    settings: Settings
    market: Market
    recipes: dict[str, RankingRecipe]  # by the name in the tables
    cutoffs: tuple[date, ...]  # of the fits
    table: pd.DataFrame  # as `rank` gives it
    daily: pd.DataFrame  # each day's scores, by model, entry and holding period
    scores: pd.DataFrame  # as `score_ranks` gives them
    years: pd.DataFrame  # the same by year
    days: pd.DataFrame  # as `simulate` gives them, by model, the baselines included
    performance: pd.DataFrame  # by model, against the index and the equally weighted members
    # Of the first model: what each member adds, and if asked, its PCA and decomposition.
    ablation: pd.DataFrame
    coverage: Notice
    notices: tuple[Notice, ...]

    @property
    def leader(self) -> str:
        return str(self.table["model"].iloc[0])


def with_details(
    table: pd.DataFrame, details: Callable[[pd.DataFrame], object], language: LanguageSetting
) -> pd.DataFrame:
    """Keep what lies behind a table of the Python API, for its report, for as long as the table lives.

    `details` is given the table when a report needs it, and must not hold it meanwhile. `DataFrame.attrs` would be
    copied by every operation, and written into Parquet files.
    """
    _kept[id(table)] = table.copy(deep=False), details, language
    weakref.finalize(table, _kept.pop, id(table))
    return table


def details_of(table: pd.DataFrame) -> tuple[object, LanguageSetting]:
    """With the call's language. None for any other table, and for one whose values have been changed since."""
    if id(table) not in _kept:
        return None, "auto"
    returned, details, language = _kept[id(table)]
    return details(returned) if table.reindex(columns=returned.columns).equals(returned) else None, language
