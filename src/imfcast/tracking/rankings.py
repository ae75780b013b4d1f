"""Rankings in MLflow: an evening's fit, and a run for each model of a universe's backtest."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from imfcast.evaluation.ranking import TESTED
from imfcast.panel.market import Market
from imfcast.results import Ranking, RankingBacktest
from imfcast.settings.loading import flattened, to_toml
from imfcast.settings.market import LOW_VOLATILITY, RankingRecipe
from imfcast.tracking.describe import recipe_parameters
from imfcast.tracking.store import Store
from imfcast.workspace.outputs import write_table, write_text
from imfcast.workspace.records import fingerprint


def _parameters(recipe: RankingRecipe, market: Market) -> dict[str, Any]:
    return recipe_parameters(recipe) | {
        "universe": market.name,
        "symbols": market.name,
        "data.first": market.panel.dates[0],
        "data.last": market.last_day,
        "data.fingerprint": fingerprint(market.panel.bars["close"], market.listed, market.trained),
    }


def _metrics(scores: pd.DataFrame, model: str) -> dict[str, float]:
    """As ENTRY.dayN.SCORE, each beside that of lowest volatility first."""
    metrics: dict[str, float] = {}
    for _, row in scores[scores["model"].isin([model, LOW_VOLATILITY])].iterrows():
        prefix = f"{row['entry'].replace(' ', '_')}.day{row['holding']}."
        if row["model"] == model:
            metrics |= {
                prefix + name: row[name] for name in (*TESTED, "ic_error", "rank_ic_error", "turnover")
            }
        if row["model"] == LOW_VOLATILITY:
            metrics |= {f"{prefix}{name}_of_low_volatility": row[name] for name in ("ic", "rank_ic")}
    leading = ("ic", "rank_ic", "rank_ic_of_low_volatility")  # under names that sort first
    return metrics | {f"1.{name}": metrics[f"next_open.day1.{name}"] for name in leading}


def log_ranking(store: Store, experiment: str, run_id: str, result: Ranking) -> None:
    """The fit's held-out scores, and a child run with each network's losses."""
    ranker = result.ranker
    parameters = _parameters(ranker.recipe, result.market) | {"cutoff": ranker.cutoff}
    store.log(run_id, parameters, _metrics(result.scores, ranker.recipe.model))
    for job, trained in ranker.trained.items():
        if len(trained.losses):
            with store.run(experiment, job, parent=run_id) as child:
                store.log(child, {"component": job}, {"train_loss": dict(enumerate(trained.losses, 1))})


def log_ranking_backtest(
    store: Store, experiment: str, tags: Mapping[str, str], result: RankingBacktest
) -> list[str]:
    """The id of each model's run."""
    settings, runs, start = result.settings, [], result.cutoffs[0]
    days = {"test_start": settings.backtest.test_start or start, "end": result.market.last_day}
    pinned = settings.backtest.model_copy(update=days | {"seeds": 1})
    shared = {"test_start": start, "fits": len(result.cutoffs), "train_on": ",".join(settings.train_on)}
    shared |= flattened(settings.portfolio.model_dump(), "portfolio.")
    for label, recipe in result.recipes.items():
        metrics = _metrics(result.scores, label)
        for _, row in result.performance[result.performance["model"] == label].iterrows():
            metrics |= {f"portfolio.{row['against']}.{name}": value for name, value in row["return":].items()}
        ranking = settings.ranking.model_copy(update={"model": recipe.model, "models": ()})
        rerun = settings.model_copy(
            update={"backtest": pinned, "ranking": ranking, "seed": recipe.seed, "watchlist": ()}
        )
        name = " ".join(filter(None, [settings.name, result.market.name, label]))
        with store.run(experiment, name, tags) as run_id, TemporaryDirectory() as scratch:
            store.log(run_id, _parameters(recipe, result.market) | shared, metrics)
            write_table(result.table[result.table["model"] == label], Path(scratch, "ranks.parquet"))
            write_text(to_toml(rerun, only_changes=True), Path(scratch, "rerun.toml"))
            store.client.log_artifacts(run_id, scratch)
        runs.append(run_id)
    return runs
