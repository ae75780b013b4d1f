"""A backtest in MLflow: a run for each model, with the same parameter and metric names."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from imfcast.data.instrument import Instrument
from imfcast.results import Backtest
from imfcast.settings.loading import to_toml
from imfcast.settings.run import Settings
from imfcast.tracking.describe import data_parameters, recipe_parameters, score_metrics
from imfcast.tracking.store import Store
from imfcast.workspace.outputs import write_table, write_text


def rerun_settings(result: Backtest, label: str) -> Settings:
    """Settings that backtest this one model on these same days, also after more bars have arrived."""
    settings, table = result.settings, result.table
    starts = table[table["step"] == 1].groupby("symbol")["date"].min()
    pinned = {
        "models": (label,),
        "end": settings.last_backtest_day or result.last_day,
        "test_start": settings.backtest.test_start
        or (starts.min().date() if starts.nunique() == 1 else None),
    }
    return settings.model_copy(update={"backtest": settings.backtest.model_copy(update=pinned)})


def log_models(
    store: Store, experiment: str, tags: Mapping[str, str], result: Backtest, pool: Sequence[Instrument]
) -> dict[str, str]:
    """The id of each model's run."""
    settings, runs = result.settings, {}
    shared = data_parameters(pool) | {
        "test_start": result.table["date"].min().date(),
        "refit_every": settings.backtest.series_refit,
        "seeds": settings.backtest.seeds,
    }
    for label in result.table["model"].unique():
        scores = result.scores[result.scores["model"] == label]
        metrics = score_metrics(scores)
        for row in result.seeds[result.seeds["model"] == label].itertuples():
            metrics[f"{row.target}.step{row.step}.rmse_vs_naive_sd"] = row.sd
        name = f"{settings.name} {label}" if settings.name else label
        with store.run(experiment, name, tags) as runs[label], TemporaryDirectory() as scratch:
            store.log(
                runs[label], recipe_parameters(settings.recipe(label)) | shared | {"label": label}, metrics
            )
            write_table(result.table[result.table["model"] == label], Path(scratch, "forecasts.parquet"))
            write_table(scores, Path(scratch, "scores.csv"))
            write_text(to_toml(rerun_settings(result, label)), Path(scratch, "rerun.toml"))
            store.client.log_artifacts(runs[label], scratch)
    return runs
