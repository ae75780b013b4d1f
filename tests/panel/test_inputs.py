from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import ta
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import random_walk

import imfcast
from imfcast.data.load import from_frame
from imfcast.data.settings import DataSettings
from imfcast.panel.exogenous import with_extra
from imfcast.panel.indicators import raw_indicators, scale_free_indicators
from imfcast.settings.features import INDICATORS, Extra

BARS = random_walk(150, start="2023-01-02")
SERIES = from_frame(BARS, "600000.SH", DataSettings())


def test_an_indicators_parameters_reach_ta():
    found = raw_indicators(BARS, ["rsi(6)", "macd(window_slow=20)"])
    np.testing.assert_array_equal(found["rsi(6)"], ta.momentum.rsi(BARS.close, 6))
    np.testing.assert_array_equal(found["macd(12,20,9)"], ta.trend.macd(BARS.close, window_slow=20))


@settings(max_examples=25)
@given(st.integers(0, 99), st.integers(1, 40), st.integers(0, 149), st.integers(0, 60))
def test_adx_and_atr_are_those_of_ta_also_through_a_flat_stretch(seed, window, start, flat):
    bars = random_walk(150, seed).reset_index(drop=True)
    bars.loc[start : start + flat, ["open", "high", "low", "close"]] = bars.close[start]
    found = raw_indicators(bars, [f"adx({window + 1})", f"atr({window + 1})"]).to_numpy().T
    prices = bars.high, bars.low, bars.close, window + 1
    adx = ta.trend.ADXIndicator(*prices)
    wanted = adx.adx(), adx.adx_pos(), adx.adx_neg(), ta.volatility.average_true_range(*prices)
    for own, theirs, warm in zip(found, wanted, np.array([2, 2, 2, 1]) * (window + 1), strict=True):
        assert np.isnan(own[:warm]).all()
        np.testing.assert_allclose(own[warm:], theirs[warm:], rtol=1e-9, atol=1e-9)


@settings(max_examples=8)
@given(st.integers(2, 149), st.sampled_from(["", "(2)", "(100)"]))
def test_no_indicator_looks_ahead_even_in_its_first_rows(length, parameter):
    indicators = [name + parameter * bool(INDICATORS[name]) for name in INDICATORS]
    whole = scale_free_indicators(BARS, indicators, 0.01)
    pd.testing.assert_frame_equal(
        scale_free_indicators(BARS.iloc[:length], indicators, 0.01), whole.iloc[:length]
    )


@settings(max_examples=5)
@given(st.floats(0.01, 1000))
def test_indicators_mean_the_same_at_any_price_and_volume(scale):
    pd.testing.assert_frame_equal(
        scale_free_indicators(BARS * scale, list(INDICATORS), 0.01),
        scale_free_indicators(BARS, list(INDICATORS), 0.01),
    )


def joined(outside, **options):
    return with_extra(SERIES, Extra(name="x", file="x.csv", **options), outside).bars["extra_x"]


def test_a_dated_value_is_used_from_the_next_day_until_it_is_stale():
    column = joined(pd.Series([1.0, 2.0], pd.to_datetime(["2023-01-03", "2023-01-07"])), max_age=2)
    np.testing.assert_array_equal(column[:8], [np.nan, np.nan, 1, 1, 1, 2, 2, np.nan])


def test_a_stale_extra_is_said_and_one_that_never_overlaps_is_refused():
    early = pd.Series([1.0], pd.to_datetime(["2023-01-03"]))
    assert "no value within 14 days" in with_extra(SERIES, Extra(name="x", file="x"), early).notices[-1].en
    with pytest.raises(imfcast.DataError, match="no value for any bar"):
        joined(early.shift(-100, freq="D"))


@pytest.mark.parametrize(
    ("symbol", "lag"), [("000300.SH", 0), ("N225", 0), ("SPX", 1), ("GDAXI", 1), ("gold", 1)]
)
def test_a_series_is_lagged_unless_it_is_known_to_close_no_later_and_the_run_says_so(symbol, lag):
    own, other = replace(SERIES, symbol="600519.SH"), replace(SERIES, symbol=symbol)
    found = with_extra(own, Extra(name="x", series="index"), other)
    np.testing.assert_allclose(found.bars["extra_x"], np.log(BARS.close).diff().shift(lag))
    assert f"x has a lag of {lag} day" in found.notices[-1].en
    assert ("set its lag = 0" in found.notices[-1].en) == bool(lag)


def test_a_missing_column_is_named_with_those_there_are():
    with pytest.raises(imfcast.DataError, match=r"no numeric column 'turnover'.*volume"):
        with_extra(SERIES, Extra(name="x", column="turnover"), None)
