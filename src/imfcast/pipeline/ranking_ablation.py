"""What each part of a ranking model adds: the model with it against the model without, day by day."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from imfcast.evaluation.ranking import daily_scores, score_grids
from imfcast.evaluation.significance import diebold_mariano, holm, mean_and_error
from imfcast.panel.market import Market
from imfcast.panel.returns import QLIB
from imfcast.pipeline.ranking import RankingPlan
from imfcast.ranking.model import MEMBER, averaged

PCA, DECOMPOSITION = "PCA", "decomposition"
COLUMNS = [
    "part", "model", "without", "ic_without", "rank_ic_without", "ic_added", "ic_added_error", "rank_ic_added",
    "rank_ic_added_error", "p", "ic_alone", "rank_ic_alone",
]  # fmt: skip


def ablated_plans(plan: RankingPlan) -> dict[str, RankingPlan]:
    """By the part that they lack, the papers' networks fitted again.

    Without a decomposition there are as many networks as with it, or it would get the credit for averaging.
    """
    recipe, plans = plan.recipe, {}
    if recipe.networks is None:
        return {}
    architecture = recipe.architecture
    if architecture.pca:
        plans[PCA] = recipe.model_copy(update={"model": recipe.networks.removeprefix("pca-")})
    if architecture.method:
        plain = recipe.networks.replace(f"{architecture.method}-", "")
        plans[DECOMPOSITION] = recipe.model_copy(update={"model": plain, "copies": len(recipe.parts)})
    return {part: replace(plan, label=own.model, recipe=own) for part, own in plans.items()}


def ablation(
    plan: RankingPlan, table: pd.DataFrame, refitted: Mapping[str, pd.DataFrame], market: Market
) -> pd.DataFrame:
    """On Qlib's label for one day, which the models learn. `table` has each member's own scores."""
    members = {name: table[MEMBER + name].to_numpy() for name in plan.recipe.members}
    tables = {name: table.assign(score=scores) for name, scores in members.items()} | {plan.label: table}
    pairs = {}
    for name in members if len(members) > 1 else ():
        others = {other: scores for other, scores in members.items() if other != name}
        tables["+".join(others)] = table.assign(score=averaged(others, table["origin"].to_numpy()))
        pairs[name] = plan.label, "+".join(others)
    for part, own in refitted.items():
        tables[label := own["model"].iloc[0]] = own
        pairs[part] = str(plan.recipe.networks), label
    if not pairs:
        return pd.DataFrame(columns=COLUMNS)
    stacked = pd.concat(own[["symbol", "origin", "score"]].assign(model=name) for name, own in tables.items())
    daily = daily_scores(score_grids(stacked, market), market, (QLIB,), (1,)).set_index(["model", "origin"])
    scores = {name: daily.loc[name, ["ic", "rank_ic"]] for name in tables}
    records = []
    for part, (whole, rest) in pairs.items():
        added = (scores[whole] - scores[rest]).dropna()
        tests = [figure for name in added for figure in mean_and_error(added[name].to_numpy())]
        p = diebold_mariano(added["rank_ic"].to_numpy(), np.zeros(len(added)))[1]
        alone = scores[part].mean() if part in members else (np.nan, np.nan)
        records.append((part, whole, rest, *scores[rest].mean(), *tests, p, *alone))
    found = pd.DataFrame(records, columns=COLUMNS)
    return found.assign(p=holm(found["p"].to_numpy()))
