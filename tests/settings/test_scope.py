"""No setting is accepted and ignored."""

import sys

import pandas as pd
import pytest
from PyEMD import EMD
from synthetic import autoregressive
from typer.testing import CliRunner

import imfcast
from imfcast.cli.app import app
from imfcast.cli.config import read_settings
from imfcast.data.settings import Section
from imfcast.decomposition import windows
from imfcast.errors import SettingsError
from imfcast.settings.loading import load_settings, to_toml
from imfcast.settings.scope import READERS

BARS = autoregressive(400, strength=0.6)[0]
DAYS = BARS.index.date
# A value other than the default for each setting of the models and the experiments.
CHANGED = {
    "model": "pca-iceemdan-gru", "horizon": 2, "target": ("close", "high"), "pooled": True, "seed": 3,
    "as_of": DAYS[398], "components": {"imf1": {"hidden": 5}}, "features.indicators": ("rsi", "macd"),
    "features.variance": 0.9, "decomposition.window": 64, "decomposition.imfs": 2, "decomposition.trials": 3,
    "decomposition.epsilon": 0.3, "decomposition.snr": "constant", "decomposition.seed": 4, "network.hidden": 3,
    "network.layers": 2, "network.lookback": 3, "network.dropout": 0.1, "network.learning_rate": 0.02,
    "network.weight_decay": 0.02, "network.batch_size": 200, "network.epochs": 2, "network.patience": 1,
    "training.origins": 250, "training.intervals": "range", "training.tuned_until": DAYS[300],
    "backtest.start": DAYS[1], "backtest.end": DAYS[397], "backtest.test_start": DAYS[380],
    "backtest.refit_every": 30, "backtest.seeds": 2, "backtest.models": ("pca-iceemdan-gru",),
    "tune.end": DAYS[390], "tune.trials": 1, "tune.minutes": 9.0, "reproduce.paper": "pca-lstm",
    "reproduce.seeds": 1, "reproduce.start": DAYS[40], "reproduce.end": DAYS[396], "reproduce.hidden": 4,
    "reproduce.lookback": 2, "reproduce.learning_rate": 0.03, "reproduce.batch_size": 100, "reproduce.epochs": 1,
}  # fmt: skip
CALLS = {
    "forecast": lambda settings: imfcast.report(imfcast.forecast(BARS, settings=settings)),
    "backtest": lambda settings: imfcast.backtest(BARS, settings=settings),
    "tune": lambda settings: imfcast.tune(BARS, settings=settings),
    "reproduce": lambda settings: imfcast.reproduce("pca-lstm", BARS, settings=settings),
}


def is_accepted(command, key):
    try:
        read_settings(
            command, None, {key: CHANGED[key]}, (), defaults=load_settings(None, CHANGED).model_dump()
        )
    except SettingsError as error:
        assert key in str(error)
        return False
    return True


def test_every_setting_says_which_commands_read_it():
    assert set(imfcast.Settings.model_fields) == {key for key in READERS if "." not in key}


@pytest.mark.filterwarnings("ignore::imfcast.ImfcastWarning")
@pytest.mark.parametrize("command", CALLS)
def test_the_value_of_each_setting_that_a_command_accepts_is_read_by_its_work(command, monkeypatch):
    accepted = {key: value for key, value in CHANGED.items() if is_accepted(command, key)}
    settings, seen = load_settings(None, accepted), []

    def noting(section, name):
        value, caller = object.__getattribute__(section, name), sys._getframe(1)
        is_a_check = "settings" in caller.f_code.co_filename and caller.f_code.co_name.startswith(
            ("_", "require")
        )
        if name in type(section).model_fields and not is_a_check:
            seen.append((name, value))
        return value

    windows._imf_finder.cache_clear()  # it would answer for the settings of the test before
    monkeypatch.setattr(Section, "__getattribute__", noting)
    result = CALLS[command](settings)
    monkeypatch.undo()
    if command == "tune":  # which hands these on to the backtest
        seen += result.settings.backtest
    if command == "reproduce":
        seen += [*result.paper.network]
    assert len(accepted) > 15
    assert [key for key, value in accepted.items() if (key.rpartition(".")[2], value) not in seen] == []


@pytest.mark.parametrize(
    ("command", "pairs", "words"),
    [
        ("reproduce", ["model=pca-emd-lstm"], "imfcast reproduce does not use the setting model"),
        ("forecast", ["backtest.seeds=3"], "imfcast forecast does not use the setting backtest.seeds"),
        ("history", ["horizon=3"], "imfcast history does not use the setting horizon"),
        ("decompose", ["model=lstm"], "model would change nothing: lstm has no decomposition"),
        ("forecast", ["model=range", "network.hidden=3"], "range has no networks"),
        ("forecast", ["model=lstm", "decomposition.trials=3"], "lstm has no decomposition"),
        ("forecast", ["model=emd-lstm", "decomposition.trials=3"], "emd adds no noise"),
        ("forecast", ["model=lstm", "features.variance=0.5"], "lstm has no PCA"),
        ("daily", ["components.high.hidden=3"], "has no network for high"),
        ("backtest", ["backtest.models=garch", "backtest.seeds=3"], "garch has no networks"),
        ("backtest", ["backtest.models=garch", "model=gru"], "backtest.models names the models"),
        ("tune", ["runner.address=tcp://127.0.0.1:9"], "runner.kind is not dask"),
    ],
)
def test_a_setting_that_would_change_nothing_is_refused_but_may_stand_in_a_config(
    command, pairs, words, tmp_path
):
    with pytest.raises(SettingsError, match=words):
        read_settings(command, None, {}, pairs)
    config = tmp_path / "config.toml"
    config.write_text(to_toml(settings := load_settings(None, None, pairs)))
    assert read_settings(command, config, {}, ()) == read_settings("serve", None, {}, pairs) == settings


@pytest.mark.parametrize("settings", [{"experiment": "mine"}, imfcast.Settings(runner={"kind": "dask"})])
def test_python_refuses_what_only_a_command_can_do(settings):
    for call in CALLS.values():
        with pytest.raises(SettingsError, match="is for the commands"):
            call(settings)


def test_decompose_uses_the_models_method(tmp_path, monkeypatch):
    monkeypatch.setenv("IMFCAST_HOME", str(tmp_path))
    BARS.to_parquet(tmp_path / "S.parquet")
    flags = ["--set=model=pca-emd-lstm", "--set=decomposition.window=64", f"--out={tmp_path / 'modes.csv'}"]
    said = (
        CliRunner()
        .invoke(app, ["decompose", str(tmp_path / "S.parquet"), *flags], catch_exceptions=False)
        .stdout
    )
    assert "S: EMD of the close" in said
    close = BARS["close"].to_numpy()
    expected = EMD().emd(close / close.std())[0] * close.std()
    assert list(pd.read_csv(tmp_path / "modes.csv")["imf1"]) == pytest.approx(list(expected))
