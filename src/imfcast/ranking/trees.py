"""Boosted trees on the inputs as they are, kept as LightGBM's own text."""

from typing import Any

import lightgbm
import numpy as np

from imfcast.arrays import Floats, Floats32, Ints
from imfcast.models.model import TrainingSet
from imfcast.models.network import seed_of
from imfcast.panel.panel import Panel
from imfcast.ranking.examples import targets
from imfcast.ranking.fitted import Trained
from imfcast.settings.market import TREES, RankingRecipe

_PARAMETERS = {
    "learning_rate": 0.08, "num_leaves": 63, "feature_fraction": 0.2, "bagging_fraction": 0.5, "bagging_freq": 5,
    "lambda_l2": 100, "max_bin": 63, "num_threads": 1, "force_col_wise": True, "deterministic": True,
    "extra_trees": True, "metric": "None", "verbose": -1,
}  # fmt: skip
_TARGET_WEIGHTS = np.array([0.9, 0.1], np.float32)  # by holding period
_LEAF_ROWS = 500
_BEFORE_HELD_OUT = 0.75  # the share of the rounds


class _SquaredError:
    """LightGBM's objective. The held-out rows weigh nothing at first, which spares it a second data set."""

    def __init__(self, data: TrainingSet, first_rounds: int) -> None:
        self.rounds_left = first_rounds
        self.early, self.late = (self._stage(part, len(data.rows)) for part in (data.training, data))
        self.late[1][len(data.training.rows) :] *= 2

    @staticmethod
    def _stage(data: TrainingSet, count: int) -> tuple[Floats32, Floats32]:
        """The target and the weight of each of `count` rows, of which these are the first."""
        wanted = np.pad(targets(data), [(0, count - len(data.rows)), (0, 0)], constant_values=np.nan)
        weights = np.isfinite(wanted[:, 0]).astype(np.float32)
        return (np.nan_to_num(wanted) * _TARGET_WEIGHTS).sum(axis=1), weights

    def __call__(self, scores: Floats, _: Any) -> tuple[Floats, Floats32]:
        wanted, weights = self.early if self.rounds_left > 0 else self.late
        self.rounds_left -= 1
        return (scores - wanted) * weights, weights


def train_trees(recipe: RankingRecipe, data: TrainingSet, held_out: Ints) -> Trained:
    """The first rounds never see the held-out days' targets, and score them."""
    features, first_rounds = data.panel.inputs["features"], round(recipe.trees * _BEFORE_HELD_OUT)
    parameters = _PARAMETERS | {
        "objective": _SquaredError(data, first_rounds),
        "min_data_in_leaf": min(_LEAF_ROWS, len(data.rows) // 50),
        "seed": seed_of(recipe.seed, TREES, data.cutoff) % 2**31,
    }
    rows = lightgbm.Dataset(features[data.rows], np.zeros(len(data.rows)))
    booster = lightgbm.train(parameters, rows, recipe.trees)
    scores = booster.predict(features[held_out], num_iteration=first_rounds, num_threads=1)
    return Trained(np.asarray(scores), np.empty(0), trees=booster.model_to_string())


def tree_scores(trained: Trained, panel: Panel, rows: Ints) -> Floats:
    booster = lightgbm.Booster(model_str=trained.trees)
    return np.asarray(booster.predict(panel.inputs["features"][rows], num_threads=1))
