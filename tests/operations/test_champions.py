"""Which registered model serves an evening."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest

import imfcast
from imfcast.distribution.table import QUANTILE_COLUMNS
from imfcast.errors import DataError
from imfcast.flows import publishing
from imfcast.tracking import registry
from imfcast.tracking.store import Store
from operations.desk import FIRST, A, B, C, at, bars_of, eventually, free_port, name_of, run_evening

NAME = name_of(A, "range")


def served(evening):
    return set(evening.published["version"])


def test_a_champion_is_retrained_for_new_settings_or_changed_bars_and_not_for_a_new_bar(desk):
    assert desk.evening(FIRST, A, model="range").trained == {f"{NAME}/1": "there is no champion yet"}
    assert desk.evening(FIRST + 1, A, model="range").trained == {}
    changed = desk.evening(FIRST + 2, A, model="range", training={"origins": 280})
    assert changed.trained == {f"{NAME}/2": "the settings have changed"}

    # A forward-adjusted export after a dividend of 10%: all the earlier prices are restated.
    desk.export(FIRST + 3, A, change=lambda bars: bars * [0.9, 0.9, 0.9, 0.9, 1])
    restated = run_evening(desk.settings(model="range", training={"origins": 280}), at(FIRST + 3))
    assert restated.trained == {f"{NAME}/3": "past bars have changed"}
    scored = desk.record().dropna()
    assert len(scored) == 5
    assert scored["actual"].to_numpy() == pytest.approx(bars_of(A)["close"][scored["date"]].to_numpy())


def test_a_pinned_version_overrides_the_champion_and_is_never_moved(desk):
    desk.evening(FIRST, A, model="range")
    desk.evening(FIRST + 1, A, model="range", seed=1)
    desk.client.set_registered_model_alias(NAME, "pinned", "1")
    evening = desk.evening(FIRST + 2, A, model="range", seed=2, daily={"retrain_every": 1})
    assert (served(evening), evening.trained) == ({f"{NAME}/1"}, {})
    assert desk.aliases(NAME) == {"pinned": 1, "champion": 2}
    desk.client.delete_registered_model_alias(NAME, "pinned")
    assert served(desk.evening(FIRST + 3, A, model="range", seed=1)) == {f"{NAME}/2"}


def test_no_version_serves_an_origin_before_its_cutoff(desk):
    desk.evening(FIRST + 5, A, model="range")
    desk.client.set_registered_model_alias(NAME, "pinned", "1")
    desk.export(FIRST, A)
    evening = run_evening(desk.settings(model="range"), at(FIRST + 5, 21))
    assert served(evening) == {f"{NAME}/2"}
    assert desk.client.get_model_version(NAME, "2").tags["cutoff"] == f"{at(FIRST):%Y-%m-%d}"
    assert not evening.published["live"].any()
    assert desk.aliases(NAME) == {"pinned": 1, "champion": 1}


def test_a_model_that_is_not_sane_is_not_promoted_and_the_old_one_serves(desk, monkeypatch):
    desk.evening(FIRST, A, model="range")
    honest = publishing.fit_and_score

    def gone_wrong(*arguments):
        return [replace(fit, scores=fit.scores.assign(rmse_vs_naive=9.0)) for fit in honest(*arguments)]

    monkeypatch.setattr(publishing, "fit_and_score", gone_wrong)
    evening = desk.evening(FIRST + 1, A, B, model="range", daily={"retrain_every": 1})
    assert served(evening) == {f"{NAME}/1"}
    assert "old champion serves on" in str(evening.failures[A])
    assert "Nothing is published" in str(evening.failures[B])
    assert desk.aliases(NAME) == {"champion": 1}


def test_a_champion_whose_files_are_lost_is_replaced(desk):
    desk.evening(FIRST, A, model="range")
    for path in [*desk.workspace.mlflow.rglob("arrays.npz"), *desk.workspace.cache.rglob("*.parquet")]:
        path.write_bytes(b"")
    assert served(desk.evening(FIRST + 1, A, model="range")) == {f"{NAME}/2"}


def test_a_model_that_looked_ahead_cannot_be_registered(desk):
    store = Store(desk.workspace)
    experiment = store.experiment("papers")
    with store.run(experiment, "as written", {"looked_ahead": "true"}) as run_id:
        logged = store.client.create_logged_model(experiment, "model", run_id)
    with pytest.raises(DataError, match="looked ahead"):
        registry.register(store, NAME, logged.model_uri, {}, {})
    assert not store.client.search_registered_models()


def test_a_pool_has_one_champion_which_predicts_with_the_whole_pool(desk):
    import mlflow.pyfunc

    options, name = {"model": "pca-lstm", "pooled": True}, "watchlist.pca-lstm-pooled.close.h2"
    assert list(desk.evening(FIRST, A, B, **options).trained) == [f"{name}/1"]
    assert list(desk.evening(FIRST + 1, A, **options).published["symbol"].unique()) == [A]
    late = desk.evening(FIRST + 1, B, **options)
    assert (list(late.published["symbol"].unique()), served(late)) == ([B], {f"{name}/1"})
    model = mlflow.pyfunc.load_model(desk.client.get_model_version(name, "1").source)
    pool = pd.concat(bars_of(s).iloc[: FIRST + 2].assign(symbol=s) for s in (A, B)).reset_index()
    direct = model.predict(pool).query("symbol == @B")
    assert late.published[QUANTILE_COLUMNS].to_numpy() == pytest.approx(direct[QUANTILE_COLUMNS].to_numpy())
    assert list(desk.evening(FIRST + 2, A, B, C, **options).trained) == [f"{name}/2"]


def test_mlflow_models_serve_answers_with_the_published_forecast(desk):
    desk.evening(FIRST, A, project="team")
    evening = desk.evening(FIRST + 1, A, project="team")
    assert not evening.trained
    assert desk.runs("team/imfcast-daily")
    port, uri = free_port(), f"models:/team.{name_of(A)}@champion"
    environment = os.environ | {
        "MLFLOW_TRACKING_URI": Store(desk.workspace).uri,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "models",
        "serve",
        "-m",
        uri,
        "-p",
        str(port),
        "--env-manager=local",
    ]
    bars = imfcast.read_bars(desk.folder / f"{A}.csv").reset_index().astype({"date": str})

    def answer():
        assert server.poll() is None
        try:
            request = {"dataframe_split": bars.to_dict("split", index=False)}
            return httpx.post(f"http://127.0.0.1:{port}/invocations", json=request, timeout=120).json()
        except httpx.ConnectError:
            return None

    with psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            table = pd.DataFrame(eventually(answer)["predictions"])
        finally:
            for process in [*server.children(recursive=True), server]:
                process.kill()
    assert table[QUANTILE_COLUMNS].to_numpy() == pytest.approx(evening.published[QUANTILE_COLUMNS], rel=1e-9)
