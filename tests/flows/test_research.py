from datetime import date

import numpy as np
import pytest
from synthetic import QUICK, autoregressive, random_walk

import imfcast
from imfcast.data.load import from_frame
from imfcast.flows.reproduce import reproduce
from imfcast.flows.tune import tune
from imfcast.papers.catalogue import OWN_LAGS, modifications, paper_of, study_period
from imfcast.papers.whole_sample import prepare_whole_sample
from imfcast.settings.loading import load_settings


def reproduced(tmp_path, paper, **changes):
    random_walk(1310, start="2017-01-02").to_parquet(tmp_path / "walk.parquet")
    chosen = {"paper": paper, "series": str(tmp_path / "walk.parquet"), "start": date(2017, 6, 1), **changes}
    return reproduce(imfcast.Settings(**QUICK, reproduce=chosen))[0]


def test_the_second_paper_foresees_a_random_walk_only_by_looking_ahead(store, tmp_path):
    result = reproduced(tmp_path, "pca-iceemdan-lstm", seeds=1, epochs=12, hidden=8)
    scores = result.scores.set_index(["series", "split", "model"]).sort_index()
    for series in ("real", "shuffled"):
        ratios = scores.loc[series, "70% training"].rmse_vs_naive
        assert ratios[OWN_LAGS] < 0.7
        assert ratios["leak-free pca-iceemdan-lstm"] == pytest.approx(1, abs=0.03)
    assert {"Modified: series is walk, not 000300.SH.", "Modified: epochs is 12, not 60."} <= set(
        map(str, result.modifications)
    )
    np.testing.assert_allclose(result.modes.sum(axis=1), result.prices)

    for name, flag in (("imfcast-reproduce", "false"), ("imfcast-reproduce-looked-ahead", "true")):
        runs = store.client.search_runs([store.experiment(name)])
        assert {run.data.tags["looked_ahead"] for run in runs} == {flag}
        assert all(
            run.data.params["model"].startswith(("leak-free", "naive")) == (flag == "false") for run in runs
        )
        assert not store.client.search_logged_models([store.experiment(name)])


def test_the_first_paper_forecasts_five_opens_with_each_model_and_seed(workspace, tmp_path):
    result = reproduced(tmp_path, "pca-lstm", seeds=2, epochs=5)
    counts = result.predictions.groupby("model").size().to_dict()
    assert counts == {"pca-lstm": 10, "lstm": 10, "pca-elman": 10, "leak-free pca-lstm": 10, "naive": 5}
    rmse = result.scores.set_index("model").rmse
    assert result.claims[-1].holds == (rmse["pca-lstm"] < rmse[["lstm", "pca-elman"]].min())


@pytest.mark.parametrize(
    ("name", "columns", "kept", "modes", "naive"),
    [("pca-lstm", 9, 3, 0, 2.21), ("pca-iceemdan-lstm", 22, 7, 8, 51.50)],
)
def test_the_papers_own_data_has_the_shape_that_they_report(shared, name, columns, kept, modes, naive):
    settings = imfcast.Settings(reproduce={"paper": name})
    paper = paper_of(settings)
    series = study_period(
        [from_frame(imfcast.read_bars(shared / f"market/{paper.symbol}.csv"), None, settings.data)], paper
    )
    whole = prepare_whole_sample(series.bars, paper, settings.decomposition)
    assert not modifications(settings, series)
    assert (whole.features.shape, whole.principal.shape[1], len(whole.modes)) == (
        (paper.days, columns),
        kept,
        modes,
    )
    tested = paper.days - max(paper.splits(paper.days).values())
    errors = (series.bars[paper.target] - series.bars.close.shift()).iloc[-tested:]
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(naive, abs=0.005)


def test_tuning_never_sees_the_default_backtests_days_and_its_file_runs(store, tmp_path):
    bars, file = autoregressive(640)[0], tmp_path / "S.parquet"
    settings = imfcast.Settings(**QUICK, watchlist=[str(file)], tune={"trials": 3})
    bars.to_parquet(file)
    result, saved = tune(settings)
    tuned = load_settings(saved.folder / "tuned.toml")
    for component, trials in result.trials.groupby("component"):
        assert tuned.network_of(component).learning_rate == trials.learning_rate[trials.loss.idxmin()]
    assert result.trials.loss.nunique() == 9
    children = store.client.search_runs(
        [store.experiment("imfcast-tune")], f"tags.mlflow.parentRunId = '{saved.mlflow_run}'"
    )
    assert sorted(run.data.metrics["validation_loss"] for run in children) == sorted(result.trials.loss)

    assert tuned.training.tuned_until == bars.index[-253].date()
    assert imfcast.backtest(bars, settings=tuned).date.min() == bars.index[-252]
    with pytest.raises(imfcast.SettingsError, match="were tuned on"):
        imfcast.backtest(bars, test_start=bars.index[-253], settings=tuned)
    bars.iloc[-252:] = random_walk(252).to_numpy()
    bars.to_parquet(file)
    assert tune(settings)[0].trials.equals(result.trials)
