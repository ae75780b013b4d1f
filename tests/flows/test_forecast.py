import os
import subprocess
import sys
import threading

import pandas as pd
import pytest
from synthetic import QUICK, autoregressive

import imfcast
from imfcast.distribution.table import joined
from imfcast.flows.forecast import forecast
from imfcast.models import training

BARS = autoregressive(420, strength=0.6, start="2021-01-04")[0].round(2)


@pytest.fixture
def file(tmp_path):
    BARS.to_csv(tmp_path / "600000.SH.csv")
    return tmp_path / "600000.SH.csv"


def run(*files, **more):
    forecasts, saved = forecast(imfcast.Settings(**QUICK, watchlist=[str(file) for file in files], **more))
    return joined(found.table for found in forecasts), saved


def test_the_flow_the_api_and_the_logged_model_agree_whatever_the_workers(store, file, tmp_path):
    table, saved = run(file, target="close,high", runner={"workers": 3})
    assert (table.forecast != table.reference).any()
    alone = imfcast.Settings(**QUICK, runner={"workers": 1})
    from_api = imfcast.forecast(imfcast.read_bars(file), target="close,high", settings=alone)
    pd.testing.assert_frame_equal(table, from_api, check_exact=True)
    pd.testing.assert_frame_equal(table, pd.read_parquet(saved.folder / "forecast.parquet"), check_exact=True)

    script = (
        "import sys, mlflow, pandas\n"
        "model = mlflow.pyfunc.load_model(sys.argv[1])\n"
        "model.predict(pandas.read_csv(sys.argv[2])).to_parquet('loaded.parquet')"
    )
    environment = os.environ | {
        "MLFLOW_TRACKING_URI": store.uri,
        "MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false",
    }
    command = [sys.executable, "-c", script, f"runs:/{saved.mlflow_run}/model", file]
    subprocess.run(command, env=environment, cwd=tmp_path, check=True)
    pd.testing.assert_frame_equal(table, pd.read_parquet(tmp_path / "loaded.parquet"), rtol=1e-12)
    assert not [
        path for path in store.workspace.root.rglob("*") if path.suffix in (".pkl", ".pt") or ":" in path.name
    ]


def test_mlflow_gets_a_parent_run_and_a_child_for_each_component(store, file, stages_of):
    _, saved = run(file, experiment="it's mine", name="Monday", components={"imf2": {"hidden": 5}})
    parent = store.client.get_run(saved.mlflow_run)
    assert (store.client.get_experiment(parent.info.experiment_id).name, parent.info.run_name) == (
        "it's mine",
        "Monday",
    )
    assert parent.data.params["decomposition.window"] == "64"
    assert len(parent.data.params["data.fingerprint"]) == 32
    assert parent.data.tags["version.imfcast"] == imfcast.__version__
    rmse, naive, ratio = (
        parent.data.metrics[f"close.step1.{name}"] for name in ("rmse", "naive_rmse", "rmse_vs_naive")
    )
    assert rmse / naive == pytest.approx(ratio)
    children = store.client.search_runs(
        [parent.info.experiment_id], f"tags.mlflow.parentRunId = '{saved.mlflow_run}'"
    )
    assert {child.info.run_name: child.data.params["hidden"] for child in children} == {
        "imf1": "16",
        "imf2": "5",
        "residue": "16",
    }
    assert len(store.client.get_metric_history(children[0].info.run_id, "train_loss")) == 3
    assert stages_of(saved.mlflow_run) == {
        "ingest": 1, "compute_features": 1, "decompose": 3, "fit_pca": 1, "train_network": 3, "combine_networks": 1,
        "score_held_out": 1, "predict_origins": 1, "draw_components": 1,
    }  # fmt: skip


def test_only_what_is_new_or_damaged_is_computed(workspace, file, tasks_of, stages_of):
    BARS.iloc[:-1].to_csv(file)
    run(file)
    BARS.to_csv(file)
    table, saved = run(file)
    assert [name for name in tasks_of(saved.mlflow_run) if "decompose" in name] == [
        "decompose 600000.SH, 1 days"
    ]
    assert stages_of(run(file)[1].mlflow_run) == {"ingest": 1}

    for number, path in enumerate(sorted(workspace.cache.rglob("*.parquet"))):
        path.write_bytes(path.read_bytes()[:100]) if number % 2 else path.unlink()
    rebuilt, saved = run(file)
    assert stages_of(saved.mlflow_run)["train_network"] == 3
    pd.testing.assert_frame_equal(rebuilt, table, check_exact=True)


def test_networks_train_side_by_side(workspace, file, monkeypatch):
    meeting, train, threads = threading.Barrier(3, timeout=60), training.train, set()

    def train_once_all_have_started(job):
        meeting.wait()
        threads.add(threading.get_ident())
        return train(job)

    monkeypatch.setattr(training, "train", train_once_all_have_started)
    run(file, runner={"workers": 3})
    assert len(threads) == 3


def test_a_pool_trains_one_set_of_networks_and_its_model_takes_all_the_symbols(
    store, tmp_path, stages_of, monkeypatch
):
    import mlflow.pyfunc

    pool = {
        f"60000{n}.SH": autoregressive(420, n, 0.6, start="2021-01-04")[0].iloc[140 * n :] for n in range(3)
    }
    for symbol, bars in pool.items():
        bars.to_parquet(tmp_path / f"{symbol}.parquet")
    table, saved = run(tmp_path, pooled=True)
    assert stages_of(saved.mlflow_run)["train_network"] == 3
    assert table.groupby("symbol").model.first().to_dict() == dict.fromkeys(pool, "pca-iceemdan-lstm")
    pd.testing.assert_frame_equal(
        table, imfcast.forecast(pool, settings=imfcast.Settings(**QUICK), pooled=True)
    )
    (logged,) = store.client.search_logged_models([store.experiment("imfcast-forecast")])
    model = mlflow.pyfunc.load_model(logged.artifact_location)
    bars = pd.concat(pool, names=["symbol"]).reset_index()
    pd.testing.assert_frame_equal(table, model.predict(bars))
    with pytest.raises(imfcast.DataError, match="has seen what followed"):
        model.predict(bars[bars.date < bars.date.max()])


def test_a_deleted_experiment_stays_deleted_and_the_run_goes_on(store, file):
    store.client.delete_experiment(store.experiment("imfcast-forecast"))
    run_id = run(file, model="naive")[1].mlflow_run
    assert (
        store.client.get_experiment(store.client.get_run(run_id).info.experiment_id).name
        == "imfcast-forecast (2)"
    )
