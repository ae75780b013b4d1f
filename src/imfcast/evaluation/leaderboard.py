"""Scores gathered over symbols and over seeds."""

import numpy as np
import pandas as pd

_BY = ["target", "step", "model"]
_MEDIANS = ["mae", "mse", "rmse", "r2", "mape", "rmse_vs_naive", "rmse_vs_range", "hit_rate", "pinball"]
_COVERAGES = ["coverage50", "coverage80", "coverage95"]


def leaderboard(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each target, step and model, best first.

    Scores are medians over the symbols, and coverage is over all their days. `beats_naive` and `beats_range`
    count symbols. `dm_p_adjusted` is the least among them.
    """
    naive = scores["pinball"].where(scores["model"] == "naive")
    scores = scores.assign(
        pinball_vs_naive=scores["pinball"]
        / naive.groupby([scores.symbol, scores.target, scores.step]).transform("max"),
        **{name: scores[name] * scores["n"] for name in _COVERAGES},
    )
    groups = scores.groupby(_BY)
    board = groups[[*_MEDIANS, "pinball_vs_naive"]].median()
    board.insert(0, "symbols", groups.size())
    board.insert(1, "n", groups["n"].sum())
    board["worst_rmse_vs_naive"] = groups["rmse_vs_naive"].max()
    board[_COVERAGES] = groups[_COVERAGES].sum().div(board["n"], axis=0)
    board[["dm_p_adjusted", "dm_p_range_adjusted"]] = groups[["dm_p_adjusted", "dm_p_range_adjusted"]].min()
    board[["beats_naive", "beats_range"]] = groups[["beats_naive", "beats_range"]].sum()
    return board.reset_index().sort_values(["target", "step", "rmse_vs_naive"], ignore_index=True)


def seed_spread(scores_by_seed: dict[int, pd.DataFrame]) -> pd.DataFrame:
    """The mean, standard deviation and range over seeds of each model's median RMSE relative to naive."""
    medians = [scores.groupby(_BY)["rmse_vs_naive"].median() for scores in scores_by_seed.values()]
    spread = pd.concat(medians).groupby(_BY).agg(seeds="size", mean="mean", sd="std", least="min", most="max")
    return spread[np.asarray(spread["seeds"] > 1)].reset_index()
