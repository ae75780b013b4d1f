"""What ranking a market found: all that the terminal, the reports and MLflow draw on."""

from dataclasses import dataclass
from datetime import date

import pandas as pd

from imfcast.notice import Notice
from imfcast.panel.market import Market
from imfcast.ranking.fitted import Ranker
from imfcast.settings.market import RankingRecipe
from imfcast.settings.run import Settings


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
