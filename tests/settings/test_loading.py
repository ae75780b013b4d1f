import pytest
from hypothesis import given
from hypothesis import strategies as st

from imfcast import Settings, SettingsError
from imfcast.settings.loading import load_settings, to_toml


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "config.toml").write_text(text, encoding=encoding)
        return tmp_path / "config.toml"

    return write


def test_flags_override_pairs_which_override_the_file(config):
    path = config("horizon = 2\nseed = 1\n[network]\nhidden = 8\nepochs = 9")
    found = load_settings(path, {"horizon": 4, "model": None}, ["horizon=3", "network.hidden=6", "name=2024"])
    assert (found.horizon, found.seed, found.network.hidden, found.network.epochs, found.name) == (
        4,
        1,
        6,
        9,
        "2024",
    )


def test_paths_in_a_config_are_relative_to_it(config, tmp_path):
    found = load_settings(config('watchlist = ["data/a.csv", "600519", "sample:sp500"]'))
    assert found.watchlist == (str(tmp_path / "data/a.csv"), "600519", "sample:sp500")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_config_reads_the_same_with_or_without_a_byte_order_mark(config, encoding):
    assert (
        load_settings(config('# 自选股的每日预测\nname = "沪深三百指数"\n', encoding)).name == "沪深三百指数"
    )


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
def test_a_config_in_another_encoding_gets_its_remedy(config, encoding):
    with pytest.raises(SettingsError, match="Save it as UTF-8"):
        load_settings(config('name = "沪深三百指数"', encoding))


@pytest.mark.parametrize("path", [r"C:\Users\me\a.csv", r"D:\temp\new.csv"])
def test_a_backslash_path_gets_its_remedy(config, path):
    with pytest.raises(SettingsError, match="single quotes"):
        load_settings(config(f'watchlist = ["{path}"]'))


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("horizn=3", "no setting horizn. Did you mean horizon"),
        ("hidden=3", "Did you mean network.hidden"),
        ("horizon", "not key=value"),
        ("target=volume", "'close', 'open', 'high' or 'low'"),
        ("network.learning_rate=nan", "finite"),
        ('features.indicators=["kst"]', "kst can look ahead"),
        ('features.indicators=["rsi(speed=3)"]', "rsi takes window"),
        ('features.indicators=["rsi(-3)"]', "whole number from 1 to 250"),
        ('features.extras=[{name="x", column="a", lag=-1}]', "greater than or equal to 0"),
        ("components.imf9.hidden=3", "imf9 is no component"),
        ("components.imf1.hiden=3", "components.imf1.hiden"),
        ("variants.naive.model=lstm", "name of its own"),
        ("variants.mine.horizon=2", "cannot set horizon"),
        ("variants.mine.network.hiden=2", "hiden"),
        ("backtest.models=lstm,lsmt", "no model 'lsmt'"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(pair, message):
    with pytest.raises(SettingsError, match=message) as raised:
        load_settings(pairs=[pair])
    assert "\n" not in str(raised.value)


@given(st.text(min_size=1, max_size=30), st.integers(1, 20), st.integers(1, 64))
def test_settings_survive_a_trip_through_toml(tmp_path_factory, name, horizon, hidden):
    settings = Settings(
        name=name, horizon=horizon, components={"imf1": {"hidden": hidden}}, as_of="2024-01-31"
    )
    path = tmp_path_factory.mktemp("toml") / "settings.toml"
    path.write_text(to_toml(settings), encoding="utf-8")
    assert load_settings(path) == settings


def test_a_variant_changes_only_what_it_names():
    settings = Settings(model="gru", network={"epochs": 7}, variants={"wide": {"network": {"hidden": 64}}})
    recipe = settings.recipe("wide")
    assert (recipe.model, recipe.network.hidden, recipe.network.epochs) == ("gru", 64, 7)
