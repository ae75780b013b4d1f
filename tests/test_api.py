import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from synthetic import QUICK, autoregressive, bars_from, noise, random_walk

import imfcast
from imfcast.distribution.table import COLUMNS, QUANTILE_COLUMNS

SETTINGS = imfcast.Settings(**QUICK)
BARS = autoregressive(420, strength=0.6)[0]


def assert_sound(table):
    prices = table[QUANTILE_COLUMNS].to_numpy()
    assert np.isfinite(prices).all()
    assert (prices > 0).all()
    assert (np.diff(prices, axis=1) >= 0).all()
    assert table.p_up.between(0, 1).all()


def test_a_forecast_has_five_dated_steps_of_the_close():
    table = imfcast.forecast(BARS, settings=SETTINGS)
    assert list(table.columns) == COLUMNS
    assert table.date.tolist() == list(pd.bdate_range(BARS.index[-1], periods=6)[1:])
    assert (table.reference == BARS.close.iloc[-1]).all()
    assert set(table.model) == {"pca-iceemdan-lstm"}
    assert (table.hi80 - table.lo80).iloc[-1] > 1.5 * (table.hi80 - table.lo80).iloc[0]
    assert_sound(table)


def test_the_seed_changes_the_numbers_and_the_workers_do_not():
    def run(workers, seed):
        return imfcast.forecast(
            BARS, seed=seed, settings=imfcast.Settings(**QUICK, runner={"workers": workers})
        )

    state = torch.get_rng_state()
    pd.testing.assert_frame_equal(run(1, 0), run(4, 0), check_exact=True)
    assert not run(1, 0).forecast.equals(run(1, 1).forecast)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("model", ["pca-iceemdan-lstm", "naive", "range", "garch", "arima"])
def test_targets_never_contradict_each_other(model):
    table = imfcast.backtest(BARS, [model], BARS.index[380], 3, "open,high,low,close", settings=SETTINGS)
    assert_sound(table)
    wide = table.pivot(index=["model", "origin", "step"], columns="target", values=QUANTILE_COLUMNS)
    for column in QUANTILE_COLUMNS:
        prices = wide[column]
        assert (prices.low <= prices[["open", "close"]].min(axis=1)).all()
        assert (prices.high >= prices[["open", "close"]].max(axis=1)).all()


def test_the_close_is_the_same_whatever_other_targets_are_asked_for():
    both = imfcast.forecast(BARS, target=["close", "high"], settings=SETTINGS)
    pd.testing.assert_frame_equal(both.iloc[:5], imfcast.forecast(BARS, settings=SETTINGS), check_exact=True)


def test_naive_is_the_last_close_for_every_target_and_range_beats_it_on_highs():
    table = imfcast.backtest(random_walk(600), ["range"], target="open,high")
    naive = table[table.model == "naive"]
    assert (naive.forecast == naive.reference).all()
    high = imfcast.score(table).set_index(["model", "target"]).loc["range", "high"]
    assert high.beats_naive
    assert np.isnan(high.hit_rate)


def test_a_backtest_forecasts_each_day_from_the_test_start_with_every_model():
    variants = {
        "wide": {"network": {"hidden": 24}},
        "few": {"model": "lstm", "features": {"indicators": ["rsi(6)"]}},
    }
    table = imfcast.backtest(
        BARS, test_start=BARS.index[400], settings=imfcast.Settings(**QUICK, variants=variants)
    )
    assert table.model.unique().tolist() == ["pca-iceemdan-lstm", "wide", "few", "naive"]
    for _, rows in table.groupby("model"):
        assert rows.date.tolist() == BARS.index[400:].tolist()
        assert rows.actual.tolist() == BARS.close.iloc[400:].tolist()
    assert table.groupby("model").forecast.sum().nunique() == 4


@pytest.mark.parametrize("pooled", [False, True])
def test_among_other_symbols_a_recent_listing_joins_late_and_the_rest_are_said_to_be_untested(pooled):
    pool = {
        "old": BARS,
        "recent": BARS.iloc[270 if pooled else 80 :],
        "new": BARS.iloc[-30:],
        "gone": BARS.iloc[:100],
    }
    settings = imfcast.Settings(**QUICK, backtest={"refit_every": 20})
    with pytest.warns(imfcast.ImfcastWarning) as notes:
        table = imfcast.backtest(pool, None, BARS.index[380], settings=settings, pooled=pooled)
    assert table.groupby(["symbol", "model"]).size().tolist() == [40, 40, 20, 20]
    assert sorted(str(note.message).split(" ", 3)[::2] for note in notes) == [
        ["gone", "not"], ["new", "not"], ["recent", "too"],
    ]  # fmt: skip


def test_a_split_is_neither_a_price_move_nor_an_error():
    split = BARS.assign(factor=np.where(np.arange(len(BARS)) < 405, 1.0, 2.0))
    split[["open", "high", "low", "close"]] = split[["open", "high", "low", "close"]].div(
        split.factor, axis=0
    )
    split["volume"] *= split.factor
    plain, table = (
        imfcast.backtest(bars, None, BARS.index[400], 3, settings=SETTINGS) for bars in (BARS, split)
    )
    for column in ("forecast", "hi80", "actual"):
        np.testing.assert_allclose(
            table[column] / table.reference, plain[column] / plain.reference, rtol=1e-6
        )


@pytest.mark.filterwarnings("ignore::imfcast.ImfcastWarning")
def test_suspended_days_and_bridged_corporate_actions_are_not_scored():
    days = pd.DatetimeIndex(pd.bdate_range("2023-01-03", "2023-12-29"))
    bars = random_walk(len(days)).set_axis(days).drop(pd.Timestamp("2023-11-15"))
    bars.loc["2023-12-06":, ["open", "high", "low", "close"]] /= 2
    table = imfcast.backtest({"600000.SH": bars}, ["naive"], "2023-11-01", horizon=2)
    unscored = table[table.actual.isna() & (table.date <= "2023-12-29")]
    assert [(f"{row.origin:%m-%d}", row.step) for row in unscored.itertuples()] == [
        ("11-13", 2), ("11-14", 1), ("12-04", 2), ("12-05", 1), ("12-05", 2),
    ]  # fmt: skip


def locked_run(days):
    """A stock that ends on some days locked at its lower limit, in whole fen."""
    bars = random_walk(400, start="2019-01-02").round(2)
    for day in range(400 - days, 400):
        bars.iloc[day, :4] = np.floor(bars.close.iloc[day - 1] * 90 + 0.5 + 1e-7) / 100
    return {"600000.SH": bars}


@pytest.mark.parametrize("model", ["pca-iceemdan-lstm", "range"])
def test_after_a_locked_day_the_bands_reach_the_limit_price_and_stop_there(model):
    pool = locked_run(4)
    table = imfcast.forecast(pool, model=model, as_of=pool["600000.SH"].index[-3], settings=SETTINGS)
    assert table.lo80[:2].tolist() == table.lo95[:2].tolist() == pool["600000.SH"].close.iloc[-2:].tolist()
    assert table.hi95[0] <= table.reference[0] * 1.1 + 0.005
    assert_sound(table)


def test_a_short_history_gets_the_range_baseline_under_its_own_name():
    with pytest.warns(imfcast.ImfcastWarning, match="300 bars .* needs 500"):
        table = imfcast.forecast(random_walk(300))
    pd.testing.assert_frame_equal(table, imfcast.forecast(random_walk(300), model="range"))


@pytest.mark.filterwarnings("ignore::imfcast.ImfcastWarning")
@pytest.mark.parametrize("model", ["pca-iceemdan-lstm", "naive", "garch", "arima"])
@pytest.mark.parametrize(
    "bars",
    [
        BARS[["close"]],
        BARS.drop(columns="volume"),
        BARS.assign(volume=0.0),
        BARS.set_axis(BARS.index[:-3].append(BARS.index[-3:] + pd.Timedelta(weeks=150))),
        bars_from(np.where(np.arange(420) < 300, 0, noise(420)))[["close"]],
        bars_from(noise(420), price=0.3).round(2),
    ],
    ids=["close only", "no volume", "zero volume", "suspended for years", "flat for a year", "penny stock"],
)
def test_awkward_bars_give_finite_forecasts(bars, model):
    assert_sound(imfcast.forecast(bars, model=model, settings=SETTINGS))


def test_missing_volume_is_said():
    with pytest.warns(imfcast.ImfcastWarning, match="no volume"):
        imfcast.forecast(BARS.drop(columns="volume"), settings=SETTINGS)


@pytest.mark.filterwarnings("ignore::imfcast.ImfcastWarning")
def test_every_real_series_forecasts(shared):
    files = [
        f
        for f in (shared / "market").rglob("*.csv")
        if f.name != "sources.csv" and "adj_factor" not in f.name
    ]
    assert len(files) >= 39
    for file in files:
        target = "close" if file.parent.name == "us" else "close,low"  # those have closes only
        assert_sound(imfcast.forecast(imfcast.read_bars(file), target=target, settings=SETTINGS))


@pytest.mark.filterwarnings("ignore::imfcast.ImfcastWarning")
def test_the_bands_hold_the_days_after_real_limit_locks(shared):
    bars = imfcast.read_bars(shared / "market/awkward/300104.SZ.csv")
    table = imfcast.backtest(bars, ["lstm", "range"], "2015-01-05", settings=SETTINGS)
    locked = bars.index[(bars.high == bars.low) & (bars.close.pct_change().abs() > 0.045)]
    scores = imfcast.score(table[table.origin.isin(locked)]).set_index("model")
    assert scores.n.min() > 15
    assert scores.coverage80[["lstm", "range"]].min() >= 0.7


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: imfcast.forecast(BARS.iloc[:50]), "too short a history: 50 bars"),
        (lambda: imfcast.forecast(BARS * 0 + 10), "constant close"),
        (lambda: imfcast.forecast(BARS.drop(columns="close")), "close"),
        (lambda: imfcast.forecast(BARS[["close"]], target="high"), "no highs and lows"),
        (lambda: imfcast.forecast(BARS, horizon=21), "less than or equal to 20"),
        (lambda: imfcast.forecast(BARS, model="transformer"), "no model 'transformer'"),
        (lambda: imfcast.forecast(BARS, as_of="soon"), "not a clear date"),
        (lambda: imfcast.forecast(BARS, as_of="01/02/2016"), "not a clear date"),
        (lambda: imfcast.forecast(BARS, settings={"horizn": 2}), "Did you mean horizon"),
        (lambda: imfcast.forecast({}), "No series"),
        (lambda: imfcast.forecast("bars.csv"), "read_bars"),
        (lambda: imfcast.backtest(BARS), "needs 500"),
        (lambda: imfcast.backtest(random_walk(600), test_start="2015-06-01"), "--test-start from 2016-12-05"),
        (lambda: imfcast.backtest(random_walk(600), test_start="2030-01-01"), "no bars from 2030"),
        (lambda: imfcast.score(BARS), "no column forecast"),
    ],
)
@pytest.mark.filterwarnings("ignore::imfcast.ImfcastWarning")
def test_bad_input_is_named(call, message):
    with pytest.raises(imfcast.InputError, match=message):
        call()


def test_a_backtest_refuses_days_that_its_settings_were_tuned_on():
    tuned = imfcast.Settings(**QUICK | {"training": {"tuned_until": BARS.index[400].date()}})
    with pytest.raises(imfcast.SettingsError, match="tuned on days up to"):
        imfcast.backtest(BARS, test_start=BARS.index[400], settings=tuned)
    assert imfcast.backtest(BARS, test_start=BARS.index[401], settings=tuned).date.min() == BARS.index[401]


def test_the_api_writes_no_file_and_imports_no_server(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE", "IMFCAST_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    script = (
        f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import imfcast, synthetic\n"
        "imfcast.forecast(synthetic.random_walk(400), settings=imfcast.Settings(**synthetic.QUICK))\n"
        "assert not {'prefect', 'mlflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())


def test_a_slow_decomposition_says_how_long_it_will_take_before_it_starts():
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(imfcast.ImfcastWarning, match="about 21 minutes"),
    ):
        imfcast.forecast(random_walk(1600), model="ceemdan-lstm")


def test_a_forecast_from_the_last_day_of_2026_skips_new_year():
    bars = BARS.set_axis(pd.bdate_range(end="2026-12-31", periods=len(BARS)))
    table = imfcast.forecast({"000300.SH": bars}, settings=SETTINGS)
    assert table.date.tolist() == list(pd.bdate_range("2027-01-04", periods=5))
    assert not table.date_estimated.any()
