import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from synthetic import bars_from, noise

import imfcast
from imfcast.analysis.evenings import evenings, touch_levels
from imfcast.data.load import from_frame
from imfcast.data.settings import DataSettings
from imfcast.evaluation.significance import christoffersen, kupiec

pytestmark = pytest.mark.filterwarnings("ignore::imfcast.ImfcastWarning")
RANGE = {"model": "range"}
PRICES = ["open", "high", "low", "close"]


def stocks(correlation, days=900):
    common, own = np.sqrt(correlation) * noise(days, 9), np.sqrt(1 - correlation)
    return {name: bars_from(common + own * noise(days, seed), seed) for seed, name in enumerate("ABC")}


def paths_of(bars, target="close", seed=0):
    table = imfcast.forecast(bars, target=target, settings=RANGE)
    pool = [from_frame(frame, symbol, DataSettings()) for symbol, frame in bars.items()]
    return table, next(evenings(pool, table, seed, last_only=True)).paths


@settings(max_examples=6)
@given(st.integers(0, 100), st.sampled_from(["close", "close,low", "open,high,low,close"]))
def test_paths_are_whole_bars_with_the_published_bands(seed, target):
    table, paths = paths_of({"A": bars_from(noise(500, seed), seed)}, target)
    prices = paths["A"].prices
    assert (prices[..., 1] == prices.max(axis=-1)).all() and (prices[..., 2] == prices.min(axis=-1)).all()
    for row in table.itertuples():
        own = prices[:, row.step - 1, PRICES.index(row.target)]
        inside = np.mean((row.lo80 <= own) & (own <= row.hi80))
        assert inside == pytest.approx(0.8, abs=0.01 if row.target == "close" else 0.04)


def test_paths_keep_within_each_days_price_limits():
    wild = bars_from(np.clip(6 * noise(500), -0.09, 0.09), start="2021-01-04")
    wild[PRICES] = wild[PRICES].clip(wild.close.shift() * 0.9, wild.close.shift() * 1.1, axis=0).round(2)
    paths = paths_of({"600000.SH": wild})[1]["600000.SH"]
    before = np.column_stack([np.full(len(paths.prices), paths.reference), paths.closes[:, :-1]])
    assert np.abs(paths.prices / before[..., None] - 1).max() == pytest.approx(0.1, abs=0.001)


def test_a_recent_listing_keeps_its_dependence_and_the_seed_fills_its_missing_days():
    bars = stocks(0.7)
    bars["C"] = bars["C"].iloc[-200:]
    paths, again, other = (paths_of(bars, seed=seed)[1] for seed in (0, 0, 1))
    closes = np.array([paths[symbol].closes[:, -1] for symbol in "ABC"])
    assert np.corrcoef(closes)[0, 1:] == pytest.approx([0.7, 0.7], abs=0.15)
    np.testing.assert_array_equal(again["C"].prices, paths["C"].prices)
    assert not np.array_equal(other["C"].prices, paths["C"].prices)


def test_touch_chances_are_those_of_the_process_that_made_the_bars():
    bars, long_run = bars_from(noise(1300, 4), 4), bars_from(noise(100_000, 5), 5, start="1700-01-01")
    last = bars.close.iloc[-1]
    table = imfcast.touch(bars, [0.98 * last, 1.03 * last], settings=RANGE)
    assert list(table.columns) == ["symbol", "origin", "step", "price", "chance"]
    for row in table.itertuples():
        rolling = long_run.rolling(row.step)
        if row.price < last:
            happened = rolling.low.min() / long_run.close.shift(row.step) <= 0.98
        else:
            happened = rolling.high.max() / long_run.close.shift(row.step) >= 1.03
        assert row.chance == pytest.approx(happened.mean(), abs=0.06)


def test_a_level_has_the_chance_that_it_is_given():
    paths = paths_of({"A": bars_from(noise(500))})[1]["A"]
    for row in touch_levels(paths).itertuples():
        for price in (row.below, row.above):
            assert paths.chance_of_touching(price)[row.step - 1] == pytest.approx(row.chance, abs=0.005)


@pytest.mark.parametrize("correlation", [0, 0.8])
def test_the_books_risk_is_that_of_its_normal_returns(correlation):
    bars = stocks(correlation, 1300)
    table = imfcast.risk(
        bars, {symbol: 1000 / frame.close.iloc[-1] for symbol, frame in bars.items()}, settings=RANGE
    )
    assert list(table.columns) == ["origin", "step", "level", "value", "var", "es", "actual"]
    assert table.value.to_numpy() == pytest.approx(3000) and table.actual.isna().all()
    deviation, z = 10 * np.sqrt((3 + 6 * correlation) * table.step), stats.norm.ppf(table.level)
    np.testing.assert_allclose(table["var"], deviation * z, rtol=0.2)
    np.testing.assert_allclose(table["es"], deviation * stats.norm.pdf(z) / (1 - table.level), rtol=0.2)


def test_a_split_is_no_loss_a_suspended_holding_stays_and_later_bars_change_no_risk():
    bars, holdings = stocks(0.5, 400), {"A": 100, "B": 200}
    days = bars["A"].index
    split = bars["A"].assign(factor=np.where(days < days[390], 1.0, 2.0))
    split[PRICES] = split[PRICES].div(split.factor, axis=0)
    given_bars = {"A": split, "B": bars["B"].drop(days[388:393])}
    table = imfcast.risk(given_bars, holdings, 2, test_start=days[385], settings=RANGE)
    assert table.origin.unique().tolist() == days[384:-1].tolist()
    row = table[(table.origin == days[389]) & (table.step == 1)].iloc[0]
    assert row.value == pytest.approx(100 * bars["A"].close.iloc[389] + 200 * bars["B"].close.iloc[387])
    assert row.actual == pytest.approx(100 * -bars["A"].close.diff().iloc[390])
    earlier = imfcast.risk(given_bars, holdings, 2, days[389], days[385], settings=RANGE)
    pd.testing.assert_frame_equal(
        earlier.drop(columns="actual"), table.drop(columns="actual").iloc[: len(earlier)]
    )


def test_the_value_at_risk_is_scored_beside_both_usual_rules():
    bars = stocks(0.5, 700)
    table = imfcast.risk(
        bars, {"A": 1, "B": 1}, 1, test_start=bars["A"].index[400], baselines=True, settings=RANGE
    )
    scores = imfcast.score_risk(table).query("level == 0.95").set_index("model")
    assert set(scores.index) == {"paths", "historical simulation", "RiskMetrics"}
    assert scores.passed.to_numpy() == pytest.approx(0.05, abs=0.03)
    assert imfcast.score_risk(table.assign(var=table["var"] / 2)).kupiec_p.max() < 0.001


def test_the_coverage_tests_match_contingency_tables():
    misses = np.random.default_rng(0).random(500) < 0.08
    misses[1:] |= misses[:-1] & (np.arange(499) % 3 == 0)
    counts = [misses.sum(), (~misses).sum()]
    assert kupiec(misses, 0.05) == pytest.approx(stats.power_divergence(counts, [25, 475], lambda_=0).pvalue)
    pairs = pd.crosstab(misses[:-1], misses[1:])
    assert christoffersen(misses) == pytest.approx(stats.chi2_contingency(pairs, False, 0).pvalue)
    assert christoffersen(np.zeros(100, bool)) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda bars: imfcast.risk(bars, {"Z": 1}), "holding Z is not among the series"),
        (lambda bars: imfcast.risk(bars, {"A": -1}), "greater than 0"),
        (lambda bars: imfcast.risk(bars, {}), "No holdings"),
        (lambda bars: imfcast.touch(bars, [0]), "greater than 0"),
        (lambda bars: imfcast.touch(bars, {"Z": [1]}), "Z is not among the series"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(imfcast.InputError, match=message):
        call(stocks(0, 200))


def test_a_code_in_the_holdings_may_be_unquoted_and_spelt_in_any_way(tmp_path):
    (tmp_path / "config.toml").write_text("[holdings]\n600519.SH = 100\nsz000858 = 200\n")
    from imfcast.settings.loading import load_settings

    assert load_settings(tmp_path / "config.toml").holdings == {"600519.SH": 100, "000858.SZ": 200}
