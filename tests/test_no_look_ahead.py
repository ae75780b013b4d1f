"""Whatever follows a day, nothing made on that day changes."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import QUICK, autoregressive, panel_of, random_walk

import imfcast
from imfcast.settings.features import INDICATORS

BARS = autoregressive(400, seed=1)[0].assign(mood=np.random.default_rng(2).standard_normal(400))
TEST_START, DAY = BARS.index[350], BARS.index[380]
ALL_TARGETS = "close,open,high,low"
NETWORKS = ["pca-iceemdan-lstm", "iceemdan-gru", "pca-emd-elman", "bilstm", "pca-eemd-gru", "ceemdan-elman"]
MODELS = [*NETWORKS, "naive", "range", "garch", "arima"]


def config(**more):
    values = QUICK | {
        "decomposition": QUICK["decomposition"] | {"trials": 1},
        "backtest": {"refit_every": 20},
    }
    return imfcast.Settings(**values | {"features": {"extras": [{"name": "mood", "column": "mood"}]}} | more)


def other_future(bars, day, seed=9):
    """The same bars up to `day`; after it, other prices, volumes and extras, and a suspension."""
    other = (2 * random_walk(len(bars), seed)).set_axis(bars.index).assign(mood=5.0)
    return pd.concat([bars.loc[:day], other.loc[day:].iloc[3:]])[bars.columns]


def made_by(table, day, columns=slice(None)):
    return table.loc[table.origin <= day, columns].drop(columns="actual").reset_index(drop=True)


@settings(max_examples=6)
@given(st.integers(310, 395), st.booleans())
def test_later_bars_change_no_feature_or_component(last, removed):
    chosen = config(features={"indicators": list(INDICATORS)}, training={"origins": 400})
    day = BARS.index[last]
    whole = panel_of(BARS, chosen).known_on(day.date())
    changed = panel_of(BARS.loc[:day] if removed else other_future(BARS, day), chosen).known_on(day.date())
    assert all(np.isfinite(values[-1]).all() for values in whole.inputs.values())
    np.testing.assert_equal(asdict(whole), asdict(changed))


@pytest.fixture(scope="module", params=MODELS)
def backtested(request):
    # The shrinkage weight is often 0, so the planted signal is there to make a leak in them show.
    return request.param, imfcast.backtest(
        BARS, [request.param], TEST_START, 3, ALL_TARGETS, settings=config()
    )


def test_later_bars_and_extras_change_nothing_in_a_backtest_row_but_the_actual(backtested):
    model, table = backtested
    changed = imfcast.backtest(
        other_future(BARS, DAY), [model], TEST_START, 3, ALL_TARGETS, settings=config()
    )
    pd.testing.assert_frame_equal(made_by(table, DAY), made_by(changed, DAY), check_exact=True)
    closes = table[(table.model == model) & (table.target == "close")]
    assert (closes.forecast != closes.reference).any() == (model in (*NETWORKS, "arima"))


def test_a_refits_first_row_is_that_evenings_forecast(backtested):
    model, table = backtested
    cutoff = BARS.index[369]
    live = imfcast.forecast(BARS, 3, ALL_TARGETS, model, as_of=cutoff, settings=config())
    rows = table[(table.origin == cutoff) & (table.model == model)]
    pd.testing.assert_frame_equal(
        made_by(rows, cutoff, live.columns), made_by(live, cutoff), check_exact=True
    )
    assert live.actual.isna().all()


def pool(change=lambda bars, seed: bars):
    listed = {"600001.SH": 0, "600002.SH": 0, "600003.SH": 200}
    return {
        symbol: change(autoregressive(400, seed)[0].iloc[first:], seed + 20)
        for seed, (symbol, first) in enumerate(listed.items())
    }


def test_a_pool_looks_ahead_through_none_of_its_symbols():
    chosen = config(features={}, pooled=True)
    table = imfcast.backtest(pool(), None, TEST_START, 2, settings=chosen)
    changed = imfcast.backtest(
        pool(lambda bars, seed: other_future(bars, DAY, seed)), None, TEST_START, 2, settings=chosen
    )
    pd.testing.assert_frame_equal(made_by(table, DAY), made_by(changed, DAY), check_exact=True)
    cutoff = BARS.index[369]
    live = imfcast.forecast(pool(), 2, as_of=cutoff, settings=chosen)
    rows = table[(table.origin == cutoff) & (table.model != "naive")]
    pd.testing.assert_frame_equal(
        made_by(rows, cutoff, live.columns), made_by(live, cutoff), check_exact=True
    )


def test_a_pool_of_two_markets_is_not_fitted_on_a_bar_that_closes_after_the_origin():
    bars = {"600001.SH": pool()["600001.SH"], "SPX": pool()["600002.SH"]}
    other = bars | {"SPX": pd.concat([bars["SPX"].iloc[:-1], bars["SPX"].iloc[-1:] * 1.05])}
    one, two = (imfcast.forecast(given, settings=config(features={}), pooled=True) for given in (bars, other))
    pd.testing.assert_frame_equal(one[one.symbol != "SPX"], two[two.symbol != "SPX"], check_exact=True)
    assert not one.forecast.equals(two.forecast)


def test_a_symbol_that_ends_early_is_not_forecast_by_a_pool_that_has_seen_later_days():
    bars, chosen = pool(), config(features={})
    bars["600001.SH"] = bars["600001.SH"].loc[:DAY]
    with pytest.warns(imfcast.ImfcastWarning, match="forecast on its own"):
        table = imfcast.forecast(bars, settings=chosen, pooled=True)
    alone = imfcast.forecast({"600001.SH": bars["600001.SH"]}, settings=chosen)
    pd.testing.assert_frame_equal(table[table.symbol == "600001.SH"].reset_index(drop=True), alone)


def test_where_a_long_file_starts_does_not_matter():
    bars = autoregressive(1400, seed=3)[0]
    whole, cut = (imfcast.forecast(bars.iloc[first:], settings=config(features={})) for first in (0, 300))
    pd.testing.assert_frame_equal(whole, cut, rtol=1e-6)
