import os
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest
from loopback.market import Market
from loopback.tushare import TushareServer
from prefect.client.orchestration import get_client
from prefect.flow_engine import run_flow
from synthetic import QUICK, autoregressive

import imfcast
from imfcast.distribution.table import joined
from imfcast.flows.forecast import forecast
from imfcast.models import prices, training
from imfcast.pipeline import stages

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
    pd.testing.assert_frame_equal(
        table, pd.read_parquet(tmp_path / "loaded.parquet").astype({"actual": float}), rtol=1e-6
    )
    assert not [
        path for path in store.workspace.root.rglob("*") if path.suffix in (".pkl", ".pt") or ":" in path.name
    ]


def test_mlflow_gets_a_parent_run_and_a_child_for_each_component(store, file):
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
    tables = {Path(file.path).stem for file in store.client.list_artifacts(saved.mlflow_run, "stages")}
    assert tables == {"bars", "features", "principal_components", "imfs", "component_forecasts"}
    imfs, parts = (
        pd.read_parquet(saved.folder / f"stages/{name}.parquet") for name in ("imfs", "component_forecasts")
    )
    assert imfs[["imf1", "imf2", "residue"]].sum(axis=1).abs().max() < 1e-6  # each window ends on 0
    assert parts.groupby("component").size().to_dict() == {"imf1": 5, "imf2": 5, "residue": 5}


DIAGRAM = {
    ("ingest", "features"), ("features", "pca"), ("pca", "train"),
    ("ingest", "decompose"), ("decompose", "gather"), ("gather", "train"),
    ("train", "combine"), ("combine", "predict"),
}  # fmt: skip


def test_prefect_draws_the_diagram_and_only_what_is_new_or_damaged_is_computed(
    workspace, file, graph_of, stages_of, monkeypatch
):
    BARS.iloc[:-1].to_csv(file)
    run(file)
    BARS.to_csv(file)
    decompose, windows = stages.decompose_windows, []
    monkeypatch.setattr(
        stages, "decompose_windows", lambda new, how: windows.extend(new) or decompose(new, how)
    )
    table, saved = run(file)
    assert len(windows) == 1
    repeat = run(file)[1]
    assert stages_of(repeat.mlflow_run) == {"ingest": 1, "gather": 1}
    for nodes in (graph_of(saved.mlflow_run), graph_of(repeat.mlflow_run)):
        edges = {(parent["stage"], node["stage"]) for node in nodes for parent in node["parents"]}
        assert edges >= DIAGRAM
        assert not edges & {("features", "decompose"), ("gather", "pca"), ("train", "train")}
        (combine,) = (node for node in nodes if node["stage"] == "combine")
        trained = [parent["name"].split()[1:3] for parent in combine["parents"] if parent["stage"] == "train"]
        assert {" ".join(name) for name in trained} == {
            f"{part} 600000.SH" for part in ("imf1", "imf2", "residue")
        }

    for number, path in enumerate(sorted(workspace.cache.rglob("*.parquet"))):
        path.write_bytes(path.read_bytes()[:100]) if number % 2 else path.unlink()
    rebuilt, saved = run(file)
    assert stages_of(saved.mlflow_run)["train"] == 3
    pd.testing.assert_frame_equal(rebuilt, table, check_exact=True)


def test_the_branches_overlap_in_time_and_the_networks_train_side_by_side(
    workspace, file, graph_of, monkeypatch
):
    decomposing, decompose, features = threading.Event(), stages.decompose_windows, prices.with_network_inputs
    monkeypatch.setattr(stages, "decompose_windows", lambda *given: decomposing.set() or decompose(*given))
    monkeypatch.setattr(
        prices, "with_network_inputs", lambda *given: decomposing.wait(60) and features(*given)
    )
    meeting, train, threads = threading.Barrier(3, timeout=60), training.train, set()

    def train_once_all_have_started(job):
        meeting.wait()
        threads.add(threading.get_ident())
        return train(job)

    monkeypatch.setattr(training, "train", train_once_all_have_started)
    nodes = graph_of(run(file, runner={"workers": 3})[1].mlflow_run)
    assert len(threads) == 3
    (branch,) = (node for node in nodes if node["stage"] == "features")
    others = [node for node in nodes if node["stage"] == "decompose"]
    assert any(n["start_time"] < branch["end_time"] and branch["start_time"] < n["end_time"] for n in others)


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
    assert stages_of(saved.mlflow_run)["train"] == 3
    assert table.groupby("symbol").model.first().to_dict() == dict.fromkeys(pool, "pca-iceemdan-lstm")
    pd.testing.assert_frame_equal(
        table, imfcast.forecast(pool, settings=imfcast.Settings(**QUICK), pooled=True)
    )
    (logged,) = store.client.search_logged_models([store.experiment("imfcast-forecast")])
    model = mlflow.pyfunc.load_model(logged.artifact_location)
    bars = pd.concat(pool, names=["symbol"]).reset_index()
    pd.testing.assert_frame_equal(table, model.predict(bars).astype({"actual": float}))
    with pytest.raises(imfcast.DataError, match="has seen what followed"):
        model.predict(bars[bars.date < bars.date.max()])


def test_a_deleted_experiment_stays_deleted_and_the_run_goes_on(store, file):
    store.client.delete_experiment(store.experiment("imfcast-forecast"))
    run_id = run(file, model="naive")[1].mlflow_run
    assert (
        store.client.get_experiment(store.client.get_run(run_id).info.experiment_id).name
        == "imfcast-forecast (2)"
    )


def test_an_old_file_says_its_age_and_its_report_dates_the_forecast(workspace, file):
    (found,), saved = forecast(imfcast.Settings(watchlist=[str(file)], model="range", language="en"))
    page, last = saved.report.read_text(encoding="utf-8"), f"{BARS.index[-1]:%Y-%m-%d}"
    assert f"day(s) old: its bars end on {last}" in found.series.notices[0].en
    assert "day(s) old" in page and f"The 5 trading days after {last}" in page and "next 5" not in page


def test_a_deployments_run_cannot_send_the_token_elsewhere(workspace, monkeypatch):
    def deployed(settings):
        with get_client(sync_client=True) as client:
            deployment = client.create_deployment(client.create_flow(forecast), "by-form")
            started = client.create_flow_run_from_deployment(deployment)
        return run_flow(forecast, started, {"settings": settings})

    with TushareServer(Market({"600000.SH": BARS})) as server:
        monkeypatch.setenv("TUSHARE_TOKEN", server.token)
        data = server.settings | {"source": "tushare"}
        settings = imfcast.Settings(watchlist=["600000.SH"], model="range", data=data)
        with pytest.raises(imfcast.SettingsError, match=r"cannot choose data\.tushare_url"):
            deployed(settings)
        assert server.calls == []
        workspace.config.write_text(f'data.tushare_url = "{server.url}"')
        assert deployed(settings)[0][0].series.source == "tushare"


def test_touches_and_holdings_reach_the_folder_and_the_report_with_the_numbers_of_the_api(workspace, file):
    price, holdings = round(1.02 * BARS.close.iloc[-1], 2), {"600000.SH": 300}
    saved = run(file, model="range", touch=[price], holdings=holdings)[1]
    bars, options = imfcast.read_bars(file), {"settings": QUICK | {"model": "range"}}
    touches, risk = imfcast.touch(bars, price, **options), imfcast.risk(bars, holdings, **options)
    assert pd.read_csv(saved.folder / "touches.csv").chance.tolist() == pytest.approx(touches.chance.tolist())
    assert pd.read_csv(saved.folder / "risk.csv")["var"].tolist() == pytest.approx(risk["var"].tolist())
    page = saved.report.read_text(encoding="utf-8")
    assert f"{risk['var'][0]:,.0f} (" in page and f"{touches.chance.iloc[-1]:.0%}" in page
    assert "Falls to, chance 5%" in page
    page = run(file, model="range", holdings={"600001.SH": 1})[1].report.read_text(encoding="utf-8")
    assert "600001.SH is not among the series" in page
