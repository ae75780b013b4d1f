"""Where a result goes: the run's folder, then MLflow, then the flow run's page in Prefect."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from imfcast.data.instrument import Instrument
from imfcast.distribution.table import joined
from imfcast.evaluation.ranking import KEYS, ranking_file
from imfcast.evaluation.verdict import ranking_verdict
from imfcast.pipeline.runner import progress
from imfcast.reports.backtest import backtest_page
from imfcast.reports.forecast import forecast_page
from imfcast.reports.ranking import ranking_backtest_page, ranking_page
from imfcast.reports.report import Report
from imfcast.reports.reproduction import reproduction_page
from imfcast.reports.terms import Language, resolve_language
from imfcast.reports.tuning import tuning_page
from imfcast.results import Backtest, Ranking, RankingBacktest, Reproduction, Saved, Tuning
from imfcast.runs.forecasting import Scored
from imfcast.runs.run import Run
from imfcast.runs.stage_tables import StageTables
from imfcast.settings.loading import to_toml
from imfcast.tasks.artifacts import SAVING, show_run
from imfcast.tracking.backtests import log_models
from imfcast.tracking.describe import data_parameters, subject_of
from imfcast.tracking.model_files import stored_model
from imfcast.tracking.models import log_fit
from imfcast.tracking.rankings import log_ranking, log_ranking_backtest
from imfcast.tracking.research import log_cases, log_trials
from imfcast.workspace.outputs import REPORT, write_tables, write_text

_FORECAST_SHOWN = [
    "symbol", "target", "date", "reference", "forecast", "lo95", "lo80", "hi80", "hi95", "p_up",
]  # fmt: skip
_BACKTEST_TABLES = "scores pairs leaderboard seeds ranking ablation components value_at_risk"
_BACKTEST_SHOWN = [
    "target", "step", "model", "n", "rmse", "rmse_vs_naive", "rmse_vs_range", "hit_rate", "coverage80", "coverage95",
    "dm_p_adjusted", "beats_naive", "beats_range",
]  # fmt: skip
_LIST_SHOWN = ["rank", "symbol", "name", "score", "expected", "change", "limit"]
_SCORES_SHOWN = [*KEYS, "days", "ic", "ic_error", "rank_ic", "rank_ic_error", "neutral_ic"]


def _write(run: Run, tables: Mapping[str, pd.DataFrame], page: Callable[[Language], Report]) -> str | None:
    """The tables by their files' names, and the report. Returns its leading chart."""
    progress.info(SAVING)
    write_tables(tables, run.folder)
    report = page(resolve_language(run.settings.language))
    write_text(report, run.folder / REPORT)
    return report.lead


def _log_with_files(run: Run, name: str, log: Callable[[str], object]) -> str:
    """The id of an MLflow run that `log` describes, and that holds the folder's files."""
    with run.store.run(run.experiment, run.settings.name or name, run.tags) as run_id:
        log(run_id)
        run.store.client.log_artifacts(run_id, str(run.folder))
    return run_id


def _share_files(run: Run, runs: Sequence[str], files: Iterable[Path]) -> None:
    """Each model's run of a backtest gets the report, and the first one these files too."""
    for run_id in runs:
        run.store.client.log_artifact(run_id, str(run.folder / REPORT))
    for path in set(files) - {run.folder / REPORT}:
        run.store.client.log_artifact(runs[0], str(path), None if path.is_dir() else "backtest")


def save_forecasts(run: Run, fits: Sequence[Scored], stages: StageTables) -> Saved:
    """A parent run for each fit. The files go with it, or where there are several, with a run of their own."""
    forecasts = [found for fit in fits for found in fit.forecasts]
    table, pool = joined(found.table for found in forecasts), [found.series for found in forecasts]
    tables = {"forecast.parquet": table, "touches.csv": pd.concat(found.touches for found in forecasts)}
    if book := forecasts[0].book:
        tables |= {"risk.csv": book.risk, "holdings.csv": book.holdings}
    chart = _write(run, tables | stages.files(), partial(forecast_page, forecasts))

    def log(fit: Scored, run_id: str) -> None:
        log_fit(
            run.store, run.experiment, run_id, stored_model(fit.plan, fit.model, fit.scores), fit.plan.pool
        )

    names = [f"{fit.plan.subject} {fit.plan.label}" for fit in fits]
    if len(fits) == 1:
        run_id = _log_with_files(run, names[0], partial(log, fits[0]))
    else:
        for name, fit in zip(names, fits, strict=True):
            with run.store.run(run.experiment, name, run.tags) as run_id:
                log(fit, run_id)
        describe = partial(run.store.log, parameters=data_parameters(pool))
        run_id = _log_with_files(run, f"{subject_of([series.symbol for series in pool])} report", describe)
    verdicts = forecasts[0].verdicts if len(forecasts) == 1 else []
    notes = [*verdicts, *dict.fromkeys(notice for series in pool for notice in series.notices)]
    return show_run(run, table[_FORECAST_SHOWN], chart, run_id, notes)


def save_backtest(run: Run, result: Backtest, pool: Sequence[Instrument], stages: StageTables) -> Saved:
    tables = {f"{name}.csv": getattr(result, name) for name in _BACKTEST_TABLES.split()}
    tables |= {"forecasts.parquet": result.table} | stages.files()
    chart = _write(run, tables, partial(backtest_page, result))
    runs = log_models(run.store, run.experiment, run.tags, result, pool)
    _share_files(run, runs, run.folder.iterdir())
    return show_run(run, result.leaderboard[_BACKTEST_SHOWN], chart, runs[0], result.notices)


def save_ranking(run: Run, result: Ranking, stages: dict[str, pd.DataFrame]) -> Saved:
    tables, model = {"ranks.csv": result.table, "scores.csv": result.scores}, result.ranker.recipe.model
    chart = _write(run, tables | stages, partial(ranking_page, result))
    log = partial(log_ranking, run.store, run.experiment, result=result)
    run_id = _log_with_files(run, f"{result.market.name} {model}", log)
    notes = [ranking_verdict(result.daily, model)[0], result.coverage]
    return show_run(run, result.table[_LIST_SHOWN], chart, run_id, notes)


def save_ranking_backtest(run: Run, result: RankingBacktest) -> Saved:
    tables = {f"{name}.csv": getattr(result, name) for name in ("scores", "years", "performance", "ablation")}
    tables |= {"ranking.csv": ranking_file(result.scores), "portfolio.csv": result.days}
    tables |= {"ranks.parquet": result.table, "daily_scores.parquet": result.daily}
    chart = _write(run, tables, partial(ranking_backtest_page, result))
    runs = log_ranking_backtest(run.store, run.experiment, run.tags, result)
    _share_files(run, runs, run.folder.glob("*.csv"))
    notes = [ranking_verdict(result.daily, result.leader)[0], result.coverage]
    return show_run(run, result.scores[_SCORES_SHOWN], chart, runs[0], notes)


def save_reproduction(run: Run, result: Reproduction, series: Instrument) -> Saved:
    tables = {"predictions.parquet": result.predictions, "scores.csv": result.scores}
    chart = _write(run, tables, partial(reproduction_page, result))
    firsts = log_cases(run.store, run.experiment_name, run.tags, run.settings, result, series)
    for run_id in firsts.values():
        run.store.client.log_artifacts(run_id, str(run.folder))
    return show_run(run, result.scores, chart, firsts[False], (*result.modifications, *result.notices))


def save_tuning(run: Run, result: Tuning, pool: Sequence[Instrument]) -> Saved:
    write_text(to_toml(result.settings, only_changes=True), run.folder / "tuned.toml")
    chart = _write(run, {"trials.csv": result.trials}, partial(tuning_page, result))
    name = f"{subject_of([series.symbol for series in pool])} tune {run.settings.model}"
    run_id = _log_with_files(
        run, name, partial(log_trials, run.store, run.experiment, result=result, pool=pool)
    )
    return show_run(run, result.best, chart, run_id)
