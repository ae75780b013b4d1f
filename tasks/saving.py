"""Where a result goes: the run's folder, then MLflow, then the flow run's page in Prefect."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from imfcast import reports
from imfcast.data.instrument import Instrument
from imfcast.distribution.table import joined
from imfcast.evaluation.ranking import ranking_file
from imfcast.evaluation.verdict import ranking_verdict
from imfcast.operations.daily_run import DailyRun
from imfcast.operations.live_scores import History
from imfcast.reports.digest import digest_frame, latest_chart
from imfcast.reports.language import resolve_language, spoken
from imfcast.reports.ranking import ranking_backtest_page, ranking_chart, ranking_page
from imfcast.results import Backtest, Ranking, RankingBacktest, Reproduction, Saved, Tuning
from imfcast.runs.forecasting import Scored
from imfcast.runs.run import Run
from imfcast.runs.stage_tables import StageTables
from imfcast.settings.loading import to_toml
from imfcast.tasks.artifacts import show_run
from imfcast.tracking.backtests import log_models
from imfcast.tracking.describe import data_parameters, subject_of
from imfcast.tracking.model_files import stored_model
from imfcast.tracking.models import log_fit
from imfcast.tracking.rankings import log_ranking, log_ranking_backtest
from imfcast.tracking.research import log_cases, log_trials
from imfcast.workspace.outputs import write_table, write_text

_FORECAST_SHOWN = [
    "symbol", "target", "date", "reference", "forecast", "lo95", "lo80", "hi80", "hi95", "p_up",
]  # fmt: skip
_BACKTEST_TABLES = "scores pairs leaderboard seeds ranking ablation components value_at_risk"
_BACKTEST_SHOWN = [
    "target", "step", "model", "n", "rmse", "rmse_vs_naive", "rmse_vs_range", "hit_rate", "coverage80", "coverage95",
    "dm_p_adjusted", "beats_naive", "beats_range",
]  # fmt: skip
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


def _write_report(run: Run, page: str) -> Path:
    path = run.folder / "report.html"
    write_text(page, path)
    return path


def save_forecasts(run: Run, fits: Sequence[Scored], tables: StageTables) -> Saved:
    """A parent run for each fit. The files go with it, or where there are several, with a run of their own."""
    forecasts = [found for fit in fits for found in fit.forecasts]
    table = joined(found.table for found in forecasts)
    tables.write(run.folder)
    write_table(table, run.folder / "forecast.parquet")
    if run.settings.touch:
        write_table(pd.concat(found.touches for found in forecasts), run.folder / "touches.csv")
    if book := forecasts[0].book:
        write_table(book.risk, run.folder / "risk.csv")
        write_table(book.holdings, run.folder / "holdings.csv")
    language = reports.resolve_language(run.settings.language)
    report = _write_report(run, reports.forecast_page(forecasts, language))
    for fit in fits:
        plan, stored = fit.plan, stored_model(fit.plan, fit.model, fit.scores)
        name = run.settings.name if len(fits) == 1 else None
        with run.store.run(run.experiment, name or f"{plan.subject} {plan.label}", run.tags) as run_id:
            log_fit(run.store, run.experiment, run_id, stored, plan.pool)
            if len(fits) == 1:
                run.store.client.log_artifacts(run_id, str(run.folder))
    if len(fits) > 1:
        pool = [found.series for found in forecasts]
        name = run.settings.name or f"{subject_of([series.symbol for series in pool])} report"
        with run.store.run(run.experiment, name, run.tags) as run_id:
            run.store.log(run_id, data_parameters(pool))
            run.store.client.log_artifacts(run_id, str(run.folder))
    verdicts = forecasts[0].verdicts if len(forecasts) == 1 else []
    notes = [*verdicts, *dict.fromkeys(notice for found in forecasts for notice in found.series.notices)]
    show_run(run, table[_FORECAST_SHOWN], reports.forecast_chart(forecasts[0], language), run_id, notes)
    return Saved(run.folder, report, run_id)


def save_backtest(run: Run, result: Backtest, pool: Sequence[Instrument], tables: StageTables) -> Saved:
    tables.write(run.folder)
    write_table(result.table, run.folder / "forecasts.parquet")
    for name in _BACKTEST_TABLES.split():
        if len(table := getattr(result, name)):
            write_table(table, run.folder / f"{name}.csv")
    language = reports.resolve_language(run.settings.language)
    report = _write_report(run, reports.backtest_page(result, language))
    runs = list(log_models(run.store, run.experiment, run.tags, result, pool).values())
    for run_id in runs:
        run.store.client.log_artifact(run_id, str(report))
    for path in set(run.folder.iterdir()) - {report}:
        run.store.client.log_artifact(runs[0], str(path), None if path.is_dir() else "backtest")
    chart = reports.backtest_chart(result, language)
    show_run(run, result.leaderboard[_BACKTEST_SHOWN], chart, runs[0], result.notices)
    return Saved(run.folder, report, runs[0])


def save_reproduction(run: Run, result: Reproduction, series: Instrument) -> Saved:
    write_table(result.predictions, run.folder / "predictions.parquet")
    write_table(result.scores, run.folder / "scores.csv")
    language = reports.resolve_language(run.settings.language)
    report = _write_report(run, reports.reproduction_page(result, language))
    firsts = log_cases(run.store, run.experiment_name, run.tags, run.settings, result, series)
    for run_id in firsts.values():
        run.store.client.log_artifacts(run_id, str(run.folder))
    chart, leak_free = reports.reproduction_chart(result, language), firsts[False]
    show_run(run, result.scores, chart, leak_free, (*result.modifications, *result.notices))
    return Saved(run.folder, report, leak_free)


def save_tuning(run: Run, result: Tuning, pool: Sequence[Instrument]) -> Saved:
    write_text(to_toml(result.settings, only_changes=True), run.folder / "tuned.toml")
    write_table(result.trials, run.folder / "trials.csv")
    name = run.settings.name or f"{subject_of([series.symbol for series in pool])} tune {run.settings.model}"
    with run.store.run(run.experiment, name, run.tags) as run_id:
        log_trials(run.store, run.experiment, run_id, result, pool)
        run.store.client.log_artifacts(run_id, str(run.folder))
    best = result.trials.loc[result.trials.groupby("component", sort=False)["loss"].idxmin()]
    show_run(run, best, reports.tuning_chart(result, reports.resolve_language(run.settings.language)), run_id)
    return Saved(run.folder, None, run_id)


def save_evening(run: Run, work: DailyRun, history: History) -> None:
    language = reports.resolve_language(run.settings.language)
    work.report(history, reports.history_page(history, language))
    chart = latest_chart(history, language) if len(history.latest) else None
    notes = [spoken(note, language) for note in (*history.digest.attention, *history.notices)]
    show_run(run, digest_frame(history.digest, language), chart, work.evening.mlflow_run, notes)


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
