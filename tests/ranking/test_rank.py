import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from markets import QUICK_RANKING, market_from, one_day, stocks

import imfcast
from imfcast import registry
from imfcast.pipeline import graph
from imfcast.pipeline import ranking as plans
from imfcast.pipeline.runner import Runner
from imfcast.ranking.examples import targets
from imfcast.ranking.fitted import Ranker
from imfcast.settings.loading import load_settings
from imfcast.settings.market import DEFAULT_RANKING
from imfcast.workspace.records import put_together, take_apart

BARS = stocks()
DAYS = BARS["600000.SH"].index


@pytest.fixture(scope="module")
def market():
    return market_from(BARS)


@pytest.fixture(scope="module")
def walked(market):
    return imfcast.rank(market, test_start=DAYS[150], end=DAYS[170], settings=QUICK_RANKING)


def test_each_evening_orders_all_the_members(walked):
    assert list(walked)[:5] == ["symbol", "model", "origin", "score", "rank"]
    assert set(walked["model"]) == {DEFAULT_RANKING}
    assert walked["origin"].unique().tolist() == DAYS[150:171].tolist()
    for _, day in walked.groupby("origin"):
        assert day["rank"].tolist() == list(range(1, 13))
        assert day["score"].is_monotonic_decreasing and day["expected"].is_monotonic_decreasing
    places = walked.pivot(index="origin", columns="symbol", values="rank")
    changes = walked.pivot(index="origin", columns="symbol", values="change")
    pd.testing.assert_frame_equal(changes[1:], -places.diff()[1:])
    assert changes.iloc[0].notna().all()


def test_later_bars_and_later_membership_change_no_score(walked):
    other = stocks(14, seed=1)
    bars = {s: pd.concat([BARS[s][:161], other[s][161:]]) if s in BARS else other[s] for s in other}
    for symbol in BARS:
        level = BARS[symbol]["close"].iloc[160] / other[symbol]["close"].iloc[160]
        bars[symbol].loc[DAYS[161] :, ["open", "high", "low", "close"]] *= level
    bars["000002.SZ"] = bars.pop("600013.SH")  # which sorts before the others
    joins, leaves = (DAYS[161], None), (DAYS[0], DAYS[160])
    changed = market_from(bars, s600012=joins, s000002=joins, s600003=leaves)
    again = imfcast.rank(changed, test_start=DAYS[150], settings=QUICK_RANKING)
    pd.testing.assert_frame_equal(again[: 11 * 12], walked[: 11 * 12], check_exact=True)
    last = set(again[again["origin"] == DAYS[161]]["symbol"])
    assert {"600012.SH", "000002.SZ"} <= last and "600003.SH" not in last


def test_tonights_list_is_the_backtests_of_a_refit_and_a_stored_model_gives_the_rest(market, walked):
    known = market.known_on(DAYS[150].date())
    (plan,) = plans.plan_rankings(known, load_settings(QUICK_RANKING), [plans.evening_of(known)])
    with Runner(1) as runner:
        (fit,) = graph.walk(runner, [plan])
        stored = put_together(Ranker, *take_apart(fit.fitted.result()))
        later = plans.rank_with(runner, stored, market.known_on(DAYS[170].date()))
    tonight = plans.joined([plans.listed(fit.table.result(), fit.fold)], known)
    pd.testing.assert_frame_equal(tonight, walked[:12], check_exact=True)
    pd.testing.assert_frame_equal(later, walked[-12:].reset_index(drop=True), check_exact=True)
    assert list(stored.trained) == ["imf1", "residue", "bars", "trees"]


def test_targets_that_cross_a_cut_off_are_dropped(market):
    (plan,) = plans.plan_rankings(market, imfcast.Settings(), [plans.evening_of(market)])
    data = plan.model.split(plan.panel(), market.last_day)
    for part, days in ((data, 200), (data.training, 160)):
        known = np.isfinite(targets(part)).reshape(days, 12, 2).all(axis=1)
        assert known[:-2, 0].all() and not known[-2:, 0].any()
        assert known[:-6, 1].all() and not known[-6:, 1].any()


@pytest.mark.parametrize("model", ["pca-iceemdan-lstm", "bars", "trees"])
def test_each_member_finds_a_planted_signal_and_none_once_the_days_are_shuffled(model):
    planted = stocks(40, 330, momentum=0.3)
    rng, shuffled = np.random.default_rng(0), {}
    for symbol, bars in planted.items():
        prices = bars[["open", "high", "low", "close"]]
        relative = prices.div(prices["close"].shift().fillna(20), axis=0).to_numpy()[
            rng.permutation(len(bars))
        ]
        shuffled[symbol] = bars.copy()
        shuffled[symbol][list(prices)] = relative * (20 * relative[:, 3].cumprod() / relative[:, 3])[:, None]
    settings = {"ranking": QUICK_RANKING["ranking"] | {"trees": 30}}
    found = []
    for market in map(market_from, (planted, shuffled)):
        ranks = imfcast.rank(market, test_start=market.panel.dates[230], model=model, settings=settings)
        found.append((one_day(ranks, market, model), ranks))
    (skill, ranks), (luck, _) = found
    assert skill["ic"] > 0.15
    assert abs(luck["ic"]) < 3 * luck["ic_error"] < 0.06
    assert ranks["expected"].max() > 0.002 and ranks["expected"].min() < -0.002


def test_what_rank_returns_turns_into_its_report(market, walked):
    assert "What each part adds" in imfcast.report(walked, "en")
    assert "选股排名" in imfcast.report(imfcast.rank(market, model="reversal"), "zh")


def test_the_baselines_are_models_too(market):
    ranks = imfcast.rank(market, as_of=DAYS[30], model=["low-volatility", "reversal"])
    returns = np.log(pd.DataFrame({symbol: bars["close"][:31] for symbol, bars in BARS.items()})).diff()
    order = ranks.groupby("model")["symbol"].agg(list)
    assert order["low-volatility"] == returns[-20:].std().sort_values().index.tolist()
    assert order["reversal"] == returns[-5:].sum().sort_values().index.tolist()


def test_a_baseline_needs_no_days_to_train_on(market):
    ranks = imfcast.rank(market, as_of=DAYS[2], model="reversal")
    assert len(ranks) == 12 and ranks["expected"].isna().all()


def test_refits_are_yearly_unless_the_settings_say_otherwise():
    market = market_from(stocks(5, 700))
    start = pd.Timestamp("2021-07-03").date()
    cutoffs = [str(fold.cutoff) for fold in plans.walk_forward(market, start, None)]
    assert cutoffs == ["2021-07-05", "2022-07-04", "2023-07-03"]
    assert [len(plans.walk_forward(market, start, every)) for every in (300, 1000)] == [2, 1]


def test_plug_ins_join_the_grammar(market, monkeypatch):
    monkeypatch.setattr(registry, "plugins", {})
    widths = set()

    def flat(inputs, hidden):
        widths.add((inputs, hidden))
        return torch.nn.Sequential(
            torch.nn.Flatten(), torch.nn.Linear(10 * inputs, hidden), torch.nn.Dropout()
        )

    imfcast.register_network("flat", flat)
    imfcast.register_decomposition("demeaned", lambda window, imfs: [window - window.mean()])
    ranks = imfcast.rank(market, as_of=DAYS[130], model="demeaned-flat+bars", settings=QUICK_RANKING)
    assert widths == {(2, 8), (6, 32)}
    assert ranks["score"].std(ddof=0) == pytest.approx(1)


def test_a_series_settings_mean_the_rankings_own_or_are_refused(market):
    by_alias = imfcast.rank(market, settings={"model": "reversal"})
    assert set(by_alias["model"]) == {"reversal"}
    with pytest.raises(imfcast.SettingsError, match="does not use the setting horizon"):
        imfcast.rank(market, settings={"horizon": 3})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "garch"}, "no ranking model 'garch'"),
        ({"model": "lstm+gru"}, "one network"),
        ({"as_of": DAYS[50]}, "51 days to train on"),
        ({"as_of": "2001-01-01"}, "no bars by 2001-01-01"),
        ({"test_start": "2030-01-01"}, "no day to rank from 2030-01-01"),
    ],
)
def test_what_cannot_be_ranked_is_refused_with_the_cause(market, arguments, message):
    with pytest.raises(imfcast.InputError, match=message):
        imfcast.rank(market, **arguments)


def test_a_long_walk_gives_its_estimate_before_the_first_fit(market, monkeypatch):
    monkeypatch.setattr(graph, "prepare", None)
    often = {"backtest": {"refit_every": 1}, "runner": {"workers": 2}}
    with (
        warnings.catch_warnings(),
        pytest.raises(imfcast.ImfcastWarning, match=r"50 fits.* \d+ min on 2 core"),
    ):
        warnings.filterwarnings("error", "This makes")
        imfcast.rank(market, test_start=DAYS[150], settings=often)
