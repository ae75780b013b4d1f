"""In a sentence: whether a ranking did better than the best rule that takes no model."""

import numpy as np
import pandas as pd

from imfcast.evaluation.significance import LEVEL, diebold_mariano
from imfcast.notice import Notice
from imfcast.panel.returns import NEXT_OPEN
from imfcast.ranking.baselines import BASELINES


def ranking_verdict(daily: pd.DataFrame, model: str) -> tuple[Notice, bool]:
    """By the rank IC from the next open, for one day. It must beat luck, and then each baseline."""
    rows = daily[(daily["entry"] == NEXT_OPEN) & (daily["holding"] == 1)]
    days = rows.pivot(index="origin", columns="model", values="rank_ic").dropna()
    rivals = [name for name in BASELINES if name != model]
    p_luck = diebold_mariano(days[model].to_numpy(), np.zeros(len(days)))[1]
    if np.isnan(p_luck):
        return Notice(
            "Too few days have an outcome to judge the ranking.", "已有结果的交易日太少，无法评价排名。"
        ), False
    own, best = days[model].mean(), days[rivals].mean().idxmax()
    name, theirs = BASELINES[best], days[best].mean()
    p = max(diebold_mariano(days[model].to_numpy(), days[rival].to_numpy())[1] for rival in rivals)
    won = bool(own > max(theirs, 0) and max(p, p_luck) < LEVEL)
    if won:
        outcome = Notice("It is better by more than luck.", "差距显著。")
    elif own > 0 and p_luck < LEVEL:
        outcome = Notice(
            "It beats luck, but is not surely better than that rule.", "它优于随机，但未显著优于该规则。"
        )
    else:
        outcome = Notice("It is no better than luck.", "它并不优于随机排序。")
    return Notice(
        f"Over {len(days)} days, its rank IC from the next open was {own:.3f}; {name.en} had {theirs:.3f}. "
        + outcome.en,
        f"{len(days)} 个交易日里，自次日开盘起算的 Rank IC 为 {own:.3f}，{name.zh}为 {theirs:.3f}。{outcome.zh}",
    ), won
