from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import QUICK, panel_of, random_walk

import imfcast
from imfcast.decomposition.windows import Decomposer
from imfcast.panel.components import batches_of
from imfcast.panel.panel import Panel
from imfcast.settings.recipe import DecompositionSettings


def random_panel(seed, dates=30, symbols=4):
    rng = np.random.default_rng(seed)
    traded, member = rng.random((2, dates, symbols)) < 0.8
    bars = {"close": np.where(traded, 1 + rng.random(traded.shape), np.nan), "factor": np.ones(traded.shape)}
    days = np.datetime64("2010-01-01") + np.arange(dates)
    panel = Panel(days, tuple(map(str, range(symbols))), bars, member, traded)
    return panel.with_inputs({"number": np.arange(len(panel), dtype=float)})


@given(st.integers(0, 1000), st.integers(1, 30))
def test_what_was_known_on_a_day_is_a_view_of_the_rows_up_to_it(seed, day):
    panel = random_panel(seed)
    known = panel.known_on(date(2010, 1, day))
    assert len(known) == len(known.inputs["number"]) == (panel.member & panel.traded)[:day].sum()
    assert known.inputs["number"].dtype == np.float32
    assert np.shares_memory(known.bars["close"], panel.bars["close"])
    assert not len(known) or np.shares_memory(known.inputs["number"], panel.inputs["number"])


@given(st.integers(0, 1000))
def test_looking_back_skips_suspensions_and_stays_with_the_symbol(seed):
    panel = random_panel(seed)
    close, rows = panel.bars["close"], np.arange(len(panel))
    np.testing.assert_array_equal(panel.unpacked(panel.packed(close)), close)
    np.testing.assert_array_equal(panel.by_row(panel.packed(close)), panel.quoted("close", rows))
    expected = pd.Series(rows).groupby(panel.column).shift(2).dropna()
    np.testing.assert_array_equal(panel.lookback(rows, 3)[expected.index, 0], expected)


def test_hundreds_of_symbols_make_hundreds_of_batches_that_hold_each_row_once():
    panel = random_panel(0, dates=1500, symbols=300)
    rows = np.arange(len(panel))
    batches = list(batches_of(panel, rows, Decomposer("iceemdan", DecompositionSettings(), 21)))
    assert 100 < len(batches) <= 200
    np.testing.assert_array_equal(np.sort(np.concatenate([s.rows for batch in batches for s in batch])), rows)


def test_a_series_is_split_among_the_workers_only_when_it_has_them_alone():
    panel = random_panel(0, dates=1500, symbols=1)
    arguments = panel, np.arange(len(panel)), Decomposer("iceemdan", DecompositionSettings(), 21)
    assert len(list(batches_of(*arguments))) > 3
    assert len(list(batches_of(*arguments, alone=False))) == 1


def test_a_symbols_own_inputs_are_the_same_alone_and_in_a_pool():
    first, second = random_walk(340), random_walk(400, 1).iloc[30:].drop(random_walk(400).index[200:215])
    alone = panel_of({"B": second}, imfcast.Settings(**QUICK, model="lstm"))
    pooled = panel_of({"A": first, "B": second}, imfcast.Settings(**QUICK, model="lstm", pooled=True))
    for name, values in alone.inputs.items():
        found = pooled.inputs[name][pooled.column == 1]
        np.testing.assert_array_equal(found[:, : values.shape[1]] if name == "risk" else found, values, name)


@pytest.mark.parametrize("call", [imfcast.forecast, imfcast.backtest])
def test_an_unusable_symbol_is_set_aside_and_does_not_stop_a_pool(call):
    pool = {"A": random_walk(340), "FLAT": random_walk(340) * 0 + 10}
    with pytest.warns(imfcast.ImfcastWarning, match="FLAT is left out of the pool.*constant close"):
        assert set(call(pool, settings=QUICK, pooled=True).symbol) == {"A"}


def test_a_network_can_look_back_120_days_and_needs_no_indicators():
    settings = {
        "decomposition": QUICK["decomposition"] | {"window": 128},
        "network": {"epochs": 1, "lookback": 120, "hidden": 2},
        "features": {"indicators": []},
    }
    bars = random_walk(400)
    older = bars.copy()
    older.iloc[-100, :4] *= 1.01
    one, two = (
        imfcast.backtest(b, None, bars.index[-2], settings=settings).raw_forecast[0] for b in (bars, older)
    )
    assert np.isfinite(one) and one != two
    with pytest.raises(imfcast.SettingsError, match=r"needs a longer decomposition\.window"):
        imfcast.forecast(bars, settings=settings | {"decomposition": {"window": 64}})
