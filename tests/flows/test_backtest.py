import itertools
import shutil
import threading
from pathlib import Path

import pandas as pd
import pytest
from synthetic import QUICK, autoregressive

import imfcast
from imfcast import registry
from imfcast.flows.backtest import backtest
from imfcast.models import training
from imfcast.settings.loading import load_settings

BARS = autoregressive(400, strength=0.6)[0]


@pytest.fixture
def chosen(tmp_path):
    BARS.to_parquet(tmp_path / "S.parquet")

    def settings(models, watchlist=(tmp_path / "S.parquet",), seeds=1, **more):
        walk = {"models": models, "test_start": BARS.index[360].date(), "refit_every": 20, "seeds": seeds}
        return imfcast.Settings(
            **QUICK, horizon=2, watchlist=list(map(str, watchlist)), backtest=walk, **more
        )

    return settings


def test_stored_folds_show_as_one_task_from_which_each_computed_fold_follows(workspace, chosen, graph_of):
    settings, subject = chosen("pca-iceemdan-lstm"), "S pca-iceemdan-lstm"
    first, stored = (
        backtest(settings)[0],
        [f"train {part} {subject} (stored)" for part in ("imf1", "imf2", "residue")],
    )
    for lost, combined in (([], 1), (["combine", "predict"], 2)):
        for stage in lost:
            shutil.rmtree(workspace.cache / stage)
        again, saved = backtest(settings)
        pd.testing.assert_frame_equal(again.table, first.table, check_exact=True)
        nodes = graph_of(saved.mlflow_run)
        assert sorted(node["name"] for node in nodes if node["stage"] == "train") == stored
        combines = [node for node in nodes if node["name"].startswith(f"combine {subject}")]
        assert len(combines) == combined
        assert all({parent["name"] for parent in node["parents"]} >= set(stored) for node in combines)


def test_models_share_their_inputs_and_each_gets_a_run_that_can_be_compared_and_rerun(
    store, chosen, stages_of, tmp_path
):
    settings = chosen("pca-iceemdan-lstm,wide,garch", seeds=2, variants={"wide": {"network": {"hidden": 24}}})
    result, saved = backtest(settings)
    table = imfcast.backtest({"S": BARS}, settings=settings)
    first_seed = table[~table.model.str.startswith("seed 1: ")].reset_index(drop=True)
    pd.testing.assert_frame_equal(result.table, first_seed, check_exact=True)
    stages = stages_of(saved.mlflow_run)
    # The baselines have their own features.
    assert (stages["features"], stages["gather"], stages["pca"]) == (
        2,
        1,
        2,
    )
    assert stages["train"] == 2 * 2 * 2 * 3  # models, seeds, folds, components
    assert set(result.seeds.model) == {"pca-iceemdan-lstm", "wide"}
    assert (result.seeds.sd[result.seeds.step == 1] > 0).all()
    assert len(result.pairs) == 2 * 6

    found = store.client.search_runs([store.experiment("imfcast-backtest")])
    runs = {run.data.params["label"]: run for run in found}
    assert {run.info.run_name for run in found} == {"S pca-iceemdan-lstm", "S wide", "S garch", "S naive"}
    assert len({frozenset(run.data.params) for run in runs.values()}) == 1
    for row in result.scores.itertuples():
        assert runs[row.model].data.metrics[f"close.step{row.step}.rmse"] == pytest.approx(row.rmse)
    scores, metrics = result.scores.query("step == 1").set_index("model"), runs["wide"].data.metrics
    assert {name: metrics[name] for name in sorted(metrics)[:4]} == {
        "1.rmse_vs_baseline": scores.rmse_vs_naive["wide"],
        "2.p_corrected": scores.dm_p_adjusted["wide"],
        "3.beats_baseline": scores.beats_naive["wide"],
        "4.pinball_vs_garch": scores.pinball["wide"] / scores.pinball["garch"],
    }
    (dataset,) = (given.dataset for given in runs["wide"].inputs.dataset_inputs)
    assert (dataset.name, dataset.digest) == ("S", runs["garch"].data.params["data.fingerprint"])

    files = Path(store.client.download_artifacts(runs["wide"].info.run_id, "", tmp_path))
    autoregressive(410, strength=0.6)[0].assign(**{name: BARS[name] for name in BARS}).fillna(
        50.0
    ).to_parquet(tmp_path / "S.parquet")
    again, saved = backtest(load_settings(files / "rerun.toml"))
    pd.testing.assert_frame_equal(
        again.table.query("model == 'wide'").reset_index(drop=True),
        pd.read_parquet(files / "forecasts.parquet"),
    )
    pd.testing.assert_frame_equal(again.scores, result.scores)  # the corrected p-values too
    assert again.notices == result.notices
    assert store.client.get_run(saved.mlflow_run).inputs.dataset_inputs[0].dataset.digest == dataset.digest


def test_an_interrupted_backtest_resumes(workspace, chosen, stages_of, monkeypatch):
    settings, train, trained = chosen("pca-iceemdan-lstm", runner={"workers": 1}), training.train, []

    def train_only_four(job):
        if len(trained) == 4:
            raise MemoryError
        trained.append(job)
        return train(job)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(training, "train", train_only_four)
        backtest(settings)
    result, saved = backtest(settings)
    stages = stages_of(saved.mlflow_run)
    assert (stages["train"], stages["decompose"]) == (2, 0)
    pd.testing.assert_frame_equal(
        result.table, imfcast.backtest({"S": BARS}, settings=settings), check_exact=True
    )


def test_a_pooled_backtest_keeps_more_than_six_dask_threads_busy_and_they_find_a_plugin(
    workspace, chosen, tmp_path, graph_of, monkeypatch
):
    from distributed import LocalCluster

    # The worker never sees this file.
    (tmp_path / "last.py").write_text(
        "import torch, imfcast\n"
        "class Last(torch.nn.Linear):\n"
        "    def forward(self, inputs): return super().forward(inputs[:, -1])\n"
        "imfcast.register_network('last', Last)\n"
    )
    monkeypatch.setenv(registry.PLUGIN_FILES, "")

    def meet():
        from imfcast.models import training

        meeting, arrivals, train = threading.Barrier(7, timeout=120), itertools.count(), training.train

        def train_once_seven_have_started(job):
            if next(arrivals) < 7:
                meeting.wait()
            return train(job)

        training.train = train_once_seven_have_started

    autoregressive(400, 1)[0].to_parquet(tmp_path / "T.parquet")
    options = {
        "n_workers": 1,
        "threads_per_worker": 8,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as cluster:
        with cluster.get_client() as client:
            client.run(meet)
        registry.add_plugin_files([tmp_path / "last.py"])
        runner = {"kind": "dask", "address": cluster.scheduler_address}
        settings = chosen(
            "pca-iceemdan-last", sorted(tmp_path.glob("?.parquet")), 2, pooled=True, runner=runner
        )
        result, saved = backtest(settings)
    nodes = graph_of(saved.mlflow_run)
    trained = [node for node in nodes if node["stage"] == "train"]
    assert max(sum(o["start_time"] <= n["start_time"] < o["end_time"] for o in trained) for n in trained) > 6
    edges = {(parent["stage"], node["stage"]) for node in nodes for parent in node["parents"]}
    assert edges >= {("ingest", "features"), ("pca", "train"), ("train", "combine"), ("combine", "predict")}
    pool = {path.stem: pd.read_parquet(path) for path in sorted(tmp_path.glob("?.parquet"))}
    threads = imfcast.backtest(pool, settings=load_settings(settings, {"backtest.seeds": 1}))
    pd.testing.assert_frame_equal(result.table, threads, check_exact=True)


def test_a_pooled_backtest_ranks_its_stocks_beside_low_volatility(workspace, chosen, tmp_path, stages_of):
    for seed in range(6):
        autoregressive(400, seed, 0.6)[0].to_parquet(tmp_path / f"P{seed}.parquet")
    result, saved = backtest(chosen("pca-iceemdan-lstm", sorted(tmp_path.glob("P*")), pooled=True))
    assert stages_of(saved.mlflow_run)["train"] == 2 * 3
    assert result.scores.query("step == 1").n.tolist() == [40] * 12
    ranking = result.ranking.set_index(["ranking", "entry"])
    found, trivial = (
        ranking.loc["pca-iceemdan-lstm", "close"],
        ranking.loc["lowest volatility first", "close"],
    )
    assert found.rank_ic > 3 * found.rank_ic_error
    assert found.rank_ic > trivial.rank_ic
