"""Which registered model serves an evening."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest

import imfcast
from imfcast.data.load import from_frame
from imfcast.data.settings import DataSettings
from imfcast.distribution.table import QUANTILE_COLUMNS
from imfcast.errors import DataError
from imfcast.operations import publishing
from imfcast.operations.record import Record, record_path
from imfcast.operations.replay import replay
from imfcast.operations.versions import Versions
from imfcast.pipeline.plan import plan_forecast
from imfcast.tracking import registry
from imfcast.tracking.store import Store, Tracker
from imfcast.workspace.cache import Cache
from imfcast.workspace.records import fingerprint
from operations.desk import DAYS, FIRST, A, B, C, at, bars_of, eventually, free_port, name_of, run_evening

NAME = name_of(A, "range")


def served(evening):
    return set(evening.published["version"])


def said(evening):
    return " ".join(notice.en for notice in evening.notices)


def test_a_champion_is_retrained_for_new_settings_or_changed_bars_and_not_for_a_new_bar(desk):
    assert desk.evening(FIRST, A, model="range").trained == {f"{NAME}/1": "there is no champion yet"}
    assert desk.evening(FIRST + 1, A, model="range").trained == {}
    changed = desk.evening(FIRST + 2, A, model="range", training={"origins": 280})
    assert changed.trained == {f"{NAME}/2": "the settings have changed"}

    # A forward-adjusted export after a dividend of 10%: all the earlier prices are restated.
    desk.export(FIRST + 3, A, change=lambda bars: bars * [0.9, 0.9, 0.9, 0.9, 1])
    restated = run_evening(desk.settings(model="range", training={"origins": 280}), at(FIRST + 3))
    assert restated.trained == {f"{NAME}/3": "past bars have changed"}
    scored = desk.record().dropna(subset="actual")
    assert len(scored) == 5
    assert scored["actual"].to_numpy() == pytest.approx(bars_of(A)["close"][scored["date"]].to_numpy())


def test_a_pinned_version_overrides_the_champion_and_is_never_moved(desk):
    desk.evening(FIRST, A, model="range")
    desk.evening(FIRST + 1, A, model="range", seed=1)
    desk.client.set_registered_model_alias(NAME, "pinned", "1")
    evening = desk.evening(FIRST + 2, A, model="range", seed=2, daily={"retrain_every": 1})
    assert (served(evening), evening.trained) == ({f"{NAME}/1"}, {})
    assert f"{NAME}/1 is @pinned, and overrides your setting of seed." in said(evening)
    assert desk.aliases(NAME) == {"pinned": 1, "champion": 2}
    assert f"version of {NAME} no longer applies" in said(desk.evening(FIRST + 2, model="naive"))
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
    assert f"{NAME}/1 is @pinned, but does not apply" in said(evening)
    assert desk.aliases(NAME) == {"pinned": 1, "champion": 1}


def test_a_model_that_is_not_sane_is_not_promoted_and_the_old_one_serves(desk, monkeypatch):
    desk.evening(FIRST, A, model="range")
    honest = publishing.stored_model

    def gone_wrong(plan, model, scores):
        return honest(plan, model, scores.assign(rmse_vs_naive=9.0))

    monkeypatch.setattr(publishing, "stored_model", gone_wrong)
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


def test_a_cached_champion_that_is_damaged_is_read_from_the_registry(desk):
    desk.evening(FIRST, A, model="range")
    (copy,) = (desk.workspace.cache / "champions").iterdir()
    cache, whole, tracker = (
        Cache(desk.workspace.cache),
        copy.read_bytes(),
        Tracker(lambda: Store(desk.workspace)),
    )
    (plan,) = plan_forecast(
        [from_frame(bars_of(A).iloc[: FIRST + 3], A, DataSettings())], desk.settings(model="range"), {}
    )
    right = fingerprint(Versions(tracker, cache, None, {}, []).serving(plan))
    for position in np.random.default_rng(0).integers(len(whole), size=10):
        copy.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        assert fingerprint(Versions(tracker, cache, None, {}, []).serving(plan)) == right


def test_a_registry_that_starts_anew_does_not_make_the_record_cite_two_fits_alike(
    desk, monkeypatch, template
):
    desk.evening(FIRST, A, model="range")
    anew = shutil.copy(template.mlflow / "mlflow.db", desk.workspace.mlflow / "anew.db")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{anew}")
    for day in (FIRST + 1, FIRST + 2):
        desk.evening(day, A, model="range")
    cited = desk.record()[["version", "fit"]].drop_duplicates()
    fit = desk.client.get_model_version(NAME, "1").tags["fit"]
    assert (list(cited["version"]), cited["fit"].iloc[1]) == ([f"{NAME}/1", f"{NAME}/1+{fit[:8]}"], fit)


def test_a_champion_fitted_on_a_bar_that_was_dated_in_the_future_is_replaced(desk):
    desk.evening(FIRST + 30, A, model="range")  # on a machine whose clock was wrong too
    evening = desk.evening(FIRST, A, model="range")
    assert evening.trained == {f"{NAME}/2": "the champion's last bar has vanished"}
    assert desk.aliases(NAME) == {"champion": 2}


def test_a_pinned_version_refuses_another_stocks_bars(desk):
    desk.evening(FIRST, A, model="range")
    desk.client.set_registered_model_alias(NAME, "pinned", "1")
    bars_of(B).iloc[: FIRST + 2].to_csv(desk.folder / f"{A}.csv")
    evening = run_evening(desk.settings(model="range"), at(FIRST + 1))
    assert evening.published.empty
    assert f"is @pinned. These bars are not those of {A}" in evening.failure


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
    early = desk.evening(FIRST + 1, A, **options)
    assert list(early.published["symbol"].unique()) == [A]
    assert f"The pooled model had no bar of {B}" in said(early)
    late = desk.evening(FIRST + 1, B, **options)
    assert (list(late.published["symbol"].unique()), served(late)) == ([B], {f"{name}/1"})
    model = mlflow.pyfunc.load_model(desk.client.get_model_version(name, "1").source)
    pool = pd.concat(bars_of(s).iloc[: FIRST + 2].assign(symbol=s) for s in (A, B)).reset_index()
    direct = model.predict(pool).query("symbol == @B")
    assert late.published[QUANTILE_COLUMNS].to_numpy() == pytest.approx(direct[QUANTILE_COLUMNS].to_numpy())
    with pytest.raises(DataError, match=f"the bars lack {B}"):
        model.predict(pool.query("symbol == @A"))
    for symbol in (A, B):
        assert replay(Record(record_path(desk.workspace, None)), symbol, DAYS[FIRST + 1].date())[
            "matches"
        ].all()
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
            return httpx.post(f"http://127.0.0.1:{port}/invocations", json=request, timeout=120).text
        except httpx.ConnectError:
            return None

    with psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            table = pd.DataFrame(json.loads(eventually(answer), parse_constant=pytest.fail)["predictions"])
        finally:
            for process in [*server.children(recursive=True), server]:
                process.kill()
    assert table[QUANTILE_COLUMNS].to_numpy() == pytest.approx(evening.published[QUANTILE_COLUMNS], rel=1e-9)
