"""A backtest in MLflow: a run for each model, with the same parameter and metric names."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from imfcast.data.instrument import Instrument
from imfcast.pipeline.digests import whole_digest
from imfcast.results import Backtest
from imfcast.settings.loading import to_toml
from imfcast.settings.run import Settings
from imfcast.tracking.describe import (
    data_parameters,
    headline_metrics,
    recipe_parameters,
    score_metrics,
    subject_of,
)
from imfcast.tracking.store import Store
from imfcast.workspace.outputs import write_table, write_text


def rerun_settings(result: Backtest) -> Settings:
    """For the same days, also after more bars have arrived, and all the models: each p is corrected for the others."""
    settings, table = result.settings, result.table
    starts = table[table["step"] == 1].groupby("symbol")["date"].min()
    pinned = {
        "digests": result.digests,
        "end": settings.last_backtest_day or result.last_day,
        "test_start": settings.backtest.test_start
        or (starts.min().date() if starts.nunique() == 1 else None),
    }
    return settings.model_copy(update={"backtest": settings.backtest.model_copy(update=pinned)})


def log_models(
    store: Store, experiment: str, tags: Mapping[str, str], result: Backtest, pool: Sequence[Instrument]
) -> list[str]:
    """The id of each model's run."""
    settings, runs = result.settings, []
    rerun = to_toml(rerun_settings(result))
    shared = data_parameters(pool) | {
        "data.fingerprint": whole_digest(result.digests),
        "test_start": result.table["date"].min().date(),
        "refit_every": settings.backtest.series_refit,
        "seeds": settings.backtest.seeds,
    }
    for label in result.table["model"].unique():
        scores = result.scores[result.scores["model"] == label]
        metrics = score_metrics(scores) | headline_metrics(result.scores, label)
        for row in result.seeds[result.seeds["model"] == label].itertuples():
            metrics[f"{row.target}.step{row.step}.rmse_vs_naive_sd"] = row.sd
        name = " ".join(filter(None, [settings.name, subject_of([series.symbol for series in pool]), label]))
        with store.run(experiment, name, tags) as run_id, TemporaryDirectory() as scratch:
            write_table(result.table[result.table["model"] == label], Path(scratch, "forecasts.parquet"))
            write_table(scores, Path(scratch, "scores.csv"))
            write_text(rerun, Path(scratch, "rerun.toml"))
            store.client.log_artifacts(run_id, scratch)  # first, since it reads all that the run holds
            store.log(run_id, recipe_parameters(settings.recipe(label)) | shared | {"label": label}, metrics)
        runs.append(run_id)
    return runs
