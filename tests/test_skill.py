"""At its default settings, the model finds what is there and nothing that is not."""

import numpy as np
import pandas as pd
import pytest
from synthetic import QUICK, autoregressive, bars_from, cyclical, noise, random_walk

import imfcast

DAYS, TESTED = 1200, 300
SELDOM = {"backtest": {"refit_every": 150}}


def backtested(bars, **settings):
    table = imfcast.backtest(bars, None, bars.index[-TESTED], settings=imfcast.Settings(**SELDOM | settings))
    return table[table.model != "naive"]


def share_of_the_true_gain(table, true_returns):
    def rmse(forecast):
        return np.sqrt(np.mean((forecast - table.actual) ** 2))

    naive, best = rmse(table.reference), rmse(table.reference * np.exp(true_returns[-TESTED:]))
    assert best < 0.97 * naive
    return (naive - rmse(table.forecast)) / (naive - best)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_no_skill_on_a_random_walk(seed):
    scores = imfcast.score(backtested(random_walk(DAYS, seed))).iloc[0]
    assert 0.99 < scores.rmse_vs_naive < 1.02
    assert not scores.beats_naive
    assert scores.coverage80 == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize("planted", [autoregressive, cyclical])
def test_takes_at_least_half_of_a_planted_signal(planted):
    coverages = []
    for seed in range(3):
        bars, true_returns = planted(DAYS, seed)
        table = backtested(bars)
        share = share_of_the_true_gain(table, true_returns)
        assert 0.5 <= share < 1.3
        a_day_late = table.reference * (table.forecast / table.reference).shift(fill_value=1)
        assert share_of_the_true_gain(table.assign(forecast=a_day_late), true_returns) < share
        assert np.corrcoef(table.p_up, table.actual > table.reference)[0, 1] > 0.15
        coverages.append(imfcast.score(table).coverage80[0])
    assert np.mean(coverages) == pytest.approx(0.8, abs=0.05)  # one series' coverage varies by 0.04


@pytest.mark.parametrize("source", ["column", "file", "file known too late"])
def test_a_predictive_extra_gives_skill_once_it_is_known(source, tmp_path):
    mood = noise(DAYS, 5)
    true_returns = np.concatenate([[0], mood[:-1]])
    bars = bars_from(true_returns + noise(DAYS, 6)).assign(mood=mood)
    extra = {"name": "mood", "column": "mood"}
    if source != "column":
        pd.DataFrame({"mood": bars.pop("mood")}).to_csv(tmp_path / "mood.csv")
        extra |= {"file": str(tmp_path / "mood.csv"), "lag": 0 if source == "file" else None}
    table = backtested(bars, features={"extras": [extra]}, decomposition=QUICK["decomposition"])
    share = share_of_the_true_gain(table, true_returns)
    assert share < 0.1 if source == "file known too late" else share > 0.5


def test_a_recent_listing_borrows_from_the_pool():
    planted = {f"S{seed}": autoregressive(900, seed) for seed in range(4)}
    pool = {symbol: bars for symbol, (bars, _) in planted.items()}
    pool["S0"] = pool["S0"].iloc[-TESTED - 130 :]
    settings = imfcast.Settings(**SELDOM, decomposition=QUICK["decomposition"])
    table = imfcast.backtest(pool, None, pool["S0"].index[-TESTED], settings=settings, pooled=True)
    assert (
        share_of_the_true_gain(table[(table.symbol == "S0") & (table.model != "naive")], planted["S0"][1])
        > 0.5
    )


def test_learned_intervals_find_a_risk_that_the_range_cannot_see():
    days = pd.bdate_range("2015-01-05", periods=DAYS)
    bars = bars_from(noise(DAYS, 7) * np.where(days.day_of_week == 0, 2.5, 0.7))
    settings = imfcast.Settings(**SELDOM, decomposition=QUICK["decomposition"])
    scores = imfcast.score(imfcast.backtest(bars, ["lstm", "range"], days[-TESTED], settings=settings))
    pinball = scores.set_index("model").pinball
    assert pinball["lstm"] < 0.97 * pinball["range"]
