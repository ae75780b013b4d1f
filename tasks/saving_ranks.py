"""Where a ranking goes: the run's folder, then MLflow, then the flow run's page in Prefect."""

import pandas as pd

from imfcast.evaluation.ranking import ranking_file
from imfcast.evaluation.ranking_verdict import ranking_verdict
from imfcast.ranking_results import Ranking, RankingBacktest
from imfcast.reports.language import resolve_language
from imfcast.reports.ranking import ranking_backtest_page, ranking_chart, ranking_page
from imfcast.results import Saved
from imfcast.runs.run import Run
from imfcast.tasks.artifacts import show_run
from imfcast.tracking.rankings import log_ranking, log_ranking_backtest
from imfcast.workspace.outputs import write_table, write_text

_LIST_SHOWN = ["rank", "symbol", "name", "score", "expected", "change", "limit"]
_SCORES_SHOWN = [
    "model",
    "entry",
    "holding",
    "days",
    "ic",
    "ic_error",
    "rank_ic",
    "rank_ic_error",
    "neutral_ic",
]


def save_ranking(run: Run, result: Ranking, stages: dict[str, pd.DataFrame]) -> Saved:
    language, report = resolve_language(run.settings.language), run.folder / "report.html"
    write_table(result.table, run.folder / "ranks.csv")
    write_table(result.scores, run.folder / "scores.csv")
    for name, table in stages.items():
        write_table(table, run.folder / "stages" / f"{name}.parquet")
    write_text(ranking_page(result, language), report)
    model = result.ranker.recipe.model
    with run.store.run(
        run.experiment, run.settings.name or f"{result.market.name} {model}", run.tags
    ) as run_id:
        log_ranking(run.store, run.experiment, run_id, result)
        run.store.client.log_artifacts(run_id, str(run.folder))
    notes = [ranking_verdict(result.daily, model)[0], result.coverage]
    show_run(run, result.table[_LIST_SHOWN], ranking_chart(result, language), run_id, notes)
    return Saved(run.folder, report, run_id)


def save_ranking_backtest(run: Run, result: RankingBacktest) -> Saved:
    language, report = resolve_language(run.settings.language), run.folder / "report.html"
    write_table(result.table, run.folder / "ranks.parquet")
    write_table(result.daily, run.folder / "daily_scores.parquet")
    tables = {"ranking": ranking_file(result.scores), "portfolio": result.days}
    for name, table in (
        tables | {n: getattr(result, n) for n in ("scores", "years", "performance", "ablation")}
    ).items():
        if len(table):
            write_table(table, run.folder / f"{name}.csv")
    write_text(ranking_backtest_page(result, language), report)
    runs = log_ranking_backtest(run.store, run.experiment, run.tags, result)
    for run_id in runs:
        run.store.client.log_artifact(run_id, str(report))
    for path in run.folder.glob("*.csv"):
        run.store.client.log_artifact(runs[0], str(path), "backtest")
    notes = [ranking_verdict(result.daily, result.leader)[0], result.coverage]
    show_run(run, result.scores[_SCORES_SHOWN], ranking_chart(result, language), runs[0], notes)
    return Saved(run.folder, report, runs[0])
