"""What each kind of run found: all that the terminal, the reports and MLflow draw on."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import pandas as pd

from imfcast.analysis.holdings import BookRisk
from imfcast.arrays import Floats
from imfcast.data.instrument import Instrument
from imfcast.evaluation.verdict import verdict
from imfcast.models.fitted import Fitted
from imfcast.notice import Notice
from imfcast.papers.catalogue import Paper
from imfcast.papers.findings import Claim
from imfcast.settings.run import Settings

SEARCHED = ("hidden", "lookback", "dropout", "learning_rate", "weight_decay", "batch_size")  # by tuning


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
        return self.trials.assign(loss_ratio=self.trials["loss"] / losses.transform("first")).loc[
            losses.idxmin()
        ]


@dataclass(frozen=True)
class Saved:
    """Where a run's output went."""

    folder: Path
    report: Path | None
    mlflow_run: str | None
