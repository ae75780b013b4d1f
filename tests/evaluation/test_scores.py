from datetime import date

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from arch.bootstrap import MCS
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from statsmodels.stats import diagnostic
from statsmodels.stats.multitest import multipletests
from synthetic import random_walk

import imfcast
from imfcast.data.load import from_frame
from imfcast.data.settings import DataSettings
from imfcast.distribution.table import QUANTILE_COLUMNS
from imfcast.evaluation.leaderboard import leaderboard, seed_spread
from imfcast.evaluation.ranking import pool_scores
from imfcast.evaluation.scores import pairwise, pinball
from imfcast.evaluation.significance import confidence_set, diebold_mariano, holm, pesaran_timmermann
from imfcast.evaluation.verdict import verdict
from imfcast.models.model import Fold
from imfcast.pipeline.backtesting import walk_forward

LEVELS = [0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975]


def table(model="m", skill=0.5, symbol="S", seed=0, days=200):
    rng = np.random.default_rng(seed)
    known, unknown = 0.01 * rng.standard_normal((2, days))
    reference = 100 + rng.standard_normal(days).cumsum()
    bounds = reference[:, None] * np.exp(skill * known[:, None] + stats.norm.ppf(LEVELS, scale=0.01))
    return pd.DataFrame(bounds, columns=QUANTILE_COLUMNS).assign(
        symbol=symbol, model=model, target="close", step=1, origin=pd.bdate_range("2020-01-01", periods=days),
        reference=reference, actual=reference * np.exp(known + unknown),
    )  # fmt: skip


def test_scores_agree_with_scikit_learn():
    rows = table()
    found, pair = imfcast.score(rows).iloc[0], (rows.actual, rows.forecast)
    moves = np.log(rows[["actual", *QUANTILE_COLUMNS]].div(rows.reference, axis=0))
    losses = [
        metrics.mean_pinball_loss(moves.actual, moves[c], alpha=a)
        for c, a in zip(QUANTILE_COLUMNS, LEVELS, strict=True)
    ]
    calls = moves[(rows.forecast - rows.reference).abs() >= 0.01]
    expected = {
        "mae": metrics.mean_absolute_error(*pair),
        "mse": metrics.mean_squared_error(*pair),
        "rmse": metrics.root_mean_squared_error(*pair),
        "r2": metrics.r2_score(*pair),
        "mape": 100 * metrics.mean_absolute_percentage_error(*pair),
        "rmse_vs_naive": found.rmse / metrics.root_mean_squared_error(rows.actual, rows.reference),
        "hit_rate": metrics.accuracy_score(calls.actual > 0, calls.forecast > 0),
        "calls": len(calls),
        "pinball": np.mean(losses),
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected)


def test_coverage_by_hand_counts_a_price_on_the_bound_as_held():
    rows = table(days=4)
    rows["actual"] = [rows.forecast[0], rows.lo80[1], rows.hi95[2], rows.hi95[3] + 0.01]
    assert imfcast.score(rows).iloc[0][["coverage50", "coverage80", "coverage95"]].tolist() == [
        0.25,
        0.5,
        0.75,
    ]


@given(st.integers(0, 1000), st.integers(1, 5))
def test_diebold_mariano_is_the_hac_t_test_with_the_small_sample_factor(seed, step):
    errors = np.random.default_rng(seed).standard_normal((2, 150))
    loss, rival = (np.convolve(row, np.ones(step), "valid") ** 2 for row in errors)
    count, hac = len(loss), {"maxlags": step - 1, "kernel": "uniform", "use_correction": False}
    plain = sm.OLS(loss - rival, np.ones(count)).fit(cov_type="HAC", cov_kwds=hac).tvalues[0]
    expected = plain * np.sqrt((count + 1 - 2 * step + step * (step - 1) / count) / count)
    assert diebold_mariano(loss, rival, step) == pytest.approx(
        (expected, 2 * stats.t.sf(abs(expected), count - 1))
    )


def test_one_step_ahead_it_is_the_paired_t_test():
    loss, rival = np.random.default_rng(0).random((2, 30))
    assert diebold_mariano(loss, rival) == pytest.approx(tuple(stats.ttest_rel(loss, rival)))


def test_overlapping_steps_do_not_inflate_false_alarms():
    errors = np.random.default_rng(0).standard_normal((400, 2, 254))
    losses = np.lib.stride_tricks.sliding_window_view(errors, 5, axis=2).sum(axis=3) ** 2
    alarms = {step: np.mean([diebold_mariano(*pair, step)[1] < 0.05 for pair in losses]) for step in (1, 5)}
    assert alarms[5] < 0.09 < 0.15 < alarms[1]


@settings(max_examples=6)  # statsmodels collects the garbage at every call
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_agrees_with_statsmodels_and_skips_what_was_not_tested(p_values):
    adjusted = holm(np.array([np.nan, *p_values]))
    np.testing.assert_allclose(adjusted, [np.nan, *multipletests(p_values, method="holm")[1]])


@given(st.integers(0, 1000), st.integers(40, 300))
def test_pesaran_timmermann_agrees_with_statsmodels_and_squares_to_pearsons_statistic(seed, count):
    noise = np.random.default_rng(seed).standard_normal((2, count))
    forecast, move = noise[0] + 0.3, noise[0] + 3 * noise[1]
    statistic, p_value = pesaran_timmermann(forecast > 0, move > 0)
    pearson = stats.chi2_contingency(pd.crosstab(forecast > 0, move > 0), correction=False).statistic
    assert statistic**2 == pytest.approx(pearson)
    theirs = diagnostic.pesaran_timmermann(move, forecast, "larger")
    assert (statistic, p_value) == pytest.approx((theirs.statistic, theirs.pvalue))


def test_always_calling_a_rise_in_a_rising_market_is_no_skill():
    rows = table().assign(forecast=lambda t: t.reference + 1, actual=lambda t: t.actual * 1.01)
    found = imfcast.score(rows).iloc[0]
    assert found.hit_rate > 0.7 and np.isnan(found.pt_p)
    assert imfcast.score(table()).pt_p_adjusted[0] < 0.001


@pytest.mark.parametrize(("symbol", "calls", "hit_rate"), [("600519.SH", 3, 2 / 3), ("510300.SH", 5, 4 / 5)])
def test_only_a_move_of_a_tick_is_a_call(symbol, calls, hit_rate):
    forecast = [10.01, 9.99, 10.2, 10.004, 10.001, 10.0009, 10.5]
    rows = pd.DataFrame({"forecast": forecast, "actual": [11, 9, 9, 11, 11, 11, 10], "reference": 10.0})
    found = imfcast.score(rows.assign(symbol=symbol)).iloc[0]
    assert (found.calls, found.hit_rate) == (calls, pytest.approx(hit_rate))


@pytest.mark.parametrize("columns", [[], ["origin", "model"], ["origin", *QUANTILE_COLUMNS[:3]]], ids=str)
def test_anyones_point_forecasts_are_scored_and_the_bands_left_empty(columns):
    rows = table()
    points = rows[["forecast", "actual", "reference", *columns]].assign(hi80=np.nan)
    found, whole = imfcast.score(points).iloc[0], imfcast.score(rows).iloc[0]
    assert found[["n", "rmse", "dm_p", "hit_rate"]].equals(whole[["n", "rmse", "dm_p", "hit_rate"]])
    assert found[["coverage50", "coverage80", "coverage95", "pinball", "kupiec_p80"]].isna().all()
    assert leaderboard(points)[["coverage80", "pinball_vs_naive"]].isna().all(axis=None)
    with pytest.raises(imfcast.DataError, match="no column reference"):
        imfcast.score(points.drop(columns="reference"))


def test_the_raw_forecast_is_scored_where_the_shrunk_one_hides_it():
    good, poor = (
        table(name, 0.0).assign(raw_forecast=table(skill=skill).forecast, weight=0.25)
        for name, skill in [("good", 1), ("poor", -1)]
    )
    found, unshrunk = imfcast.score(pd.concat([good, poor])).iloc[0], imfcast.score(table(skill=1)).iloc[0]
    assert (found.rmse_vs_naive, found.calls, found.weight) == (1, 0, 0.25)
    for name in ("rmse_vs_naive", "dm_stat", "hit_rate", "calls", "pt_p"):
        assert found[f"raw_{name}"] == pytest.approx(unshrunk[name])
    pair = pairwise(pd.concat([good, poor])).iloc[0]
    assert (
        (pair.rmse_ratio, pair.dm_p) == (1, 1)
        and pair.raw_rmse_ratio < 0.6
        and pair.raw_dm_p_adjusted < 0.001
    )


def test_pinball_loss_and_the_regression_are_tested_as_paired_differences():
    own, rival = table(skill=1.0), table("garch", 0.2)
    found = imfcast.score(pd.concat([own, rival, rival.assign(model="regression")])).iloc[0]
    assert found.pinball_vs_garch == pytest.approx(pinball(own).sum() / pinball(rival).sum())
    assert found.pinball_p_garch == pytest.approx(stats.ttest_rel(pinball(own), pinball(rival)).pvalue)
    errors = [(rows.forecast - rows.actual) ** 2 for rows in (own, rival)]
    assert found.dm_p_regression == pytest.approx(stats.ttest_rel(*errors).pvalue) and found.beats_regression


def test_the_coverage_tests_are_g_tests_of_the_misses():
    rows = table(skill=0.0, days=400)
    found, misses = imfcast.score(rows).iloc[0], ~rows.actual.between(rows.lo80, rows.hi80).to_numpy()
    counts = stats.power_divergence([misses.sum(), (~misses).sum()], [80, 320], lambda_="log-likelihood")
    runs = stats.chi2_contingency(pd.crosstab(misses[:-1], misses[1:]), False, "log-likelihood")
    assert (found.kupiec_p80, found.christoffersen_p80) == pytest.approx(
        (counts.pvalue, runs.pvalue), rel=1e-6, abs=0
    )
    assert found.kupiec_p80 < 0.001 and imfcast.score(table(skill=1.0, days=400)).kupiec_p80[0] > 0.05


def test_the_confidence_set_keeps_the_best_models_and_their_twins():
    skills = {"good": 0.95, "as good": 1.05, "naive": 0.0, "shrunk to nothing": 0.0, "poor": -0.5}
    tables = {name: table(name, skill) for name, skill in skills.items()}
    board = leaderboard(pd.concat(tables.values())).set_index("model")
    for test in ("mcs_p", "mcs_p_pinball"):
        assert set(board.index[board[test] >= 0.05]) == {"good", "as good"}
    losses = {
        name: ((t.forecast - t.actual) / t.reference) ** 2
        for name, t in tables.items()
        if "shrunk" not in name
    }
    direct = MCS(pd.DataFrame(losses), 0.05, 1000, 1, seed=0)
    direct.compute()
    assert board["mcs_p"].drop("shrunk to nothing").to_dict() == pytest.approx(
        direct.pvalues["Pvalue"].to_dict()
    )


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(12, 300), st.integers(2, 7), st.integers(1, 5))
def test_the_confidence_set_is_that_of_arch(seed, days, models, step):
    losses = np.random.default_rng(seed).chisquare(2, (days, models)) * np.linspace(1, 1.4, models)
    theirs = MCS(losses, 0.05, 1000, 2 * step - 1, seed=0)
    theirs.compute()
    assert confidence_set(losses, step) == pytest.approx(theirs.pvalues["Pvalue"].sort_index(), abs=0.0011)


def test_twins_stay_together_in_the_confidence_set_and_a_steadily_worse_model_leaves():
    loss = np.random.default_rng(0).chisquare(2, 100)
    assert confidence_set(np.c_[loss, loss * (1 + 1e-14), loss + 0.01]).tolist() == [1, 1, 0]


def test_a_lucky_symbol_among_many_does_not_beat_naive():
    lucky = table(skill=1.45, symbol="lucky")
    assert imfcast.score(lucky).beats_naive[0]
    crowd = imfcast.score(
        pd.concat([lucky, *(table(skill=2.2, symbol=f"S{n}", seed=n) for n in range(1, 60))])
    )
    assert not crowd.set_index("symbol").beats_naive["lucky"]


def test_models_are_scored_on_the_same_days_and_tested_in_pairs():
    both = pd.concat([table("good", 1.0), table("naive", 0.0).iloc[50:]])
    scores, pairs = imfcast.score(both), pairwise(both)
    assert scores.n.tolist() == [150, 150]
    good = scores.set_index("model").loc["good"]
    assert pairs[["rmse_ratio", "dm_stat"]].iloc[0].tolist() == pytest.approx(
        [good.rmse_vs_naive, good.dm_stat]
    )
    assert leaderboard(scores)[["model", "beats_naive"]].to_numpy().tolist() == [["good", 1], ["naive", 0]]


@pytest.mark.parametrize(
    ("skill", "words"), [(1, "really better"), (-1, "really worse"), (2, "no real difference")]
)
def test_the_verdict_follows_the_test(skill, words):
    assert words in verdict(imfcast.score(table(skill=skill)), "S", "m", "close").en


def test_the_spread_over_seeds():
    scores = {seed: imfcast.score(table(skill=skill)) for seed, skill in enumerate([0.2, 0.5, 0.9])}
    ratios = [found.rmse_vs_naive[0] for found in scores.values()]
    assert seed_spread(scores).iloc[0][["mean", "sd"]].tolist() == pytest.approx(
        [np.mean(ratios), stats.tstd(ratios)]
    )


def test_folds_start_on_the_eve_of_the_test_and_cover_every_day_once():
    days = np.arange("2024-01-01", "2024-01-11", dtype="datetime64[D]")
    assert walk_forward(days, date(2024, 1, 4), 3) == [
        Fold(date(2024, 1, first), date(2024, 1, last)) for first, last in [(3, 5), (6, 8), (9, 9)]
    ]


def test_rank_ic_is_spearmans_from_the_close_and_from_the_next_open():
    bars = {f"S{n}": random_walk(40, n) for n in range(10)}
    closes, opens = (
        pd.DataFrame({symbol: b[name] for symbol, b in bars.items()}) for name in ("close", "open")
    )
    gains = {"close": closes.pct_change().shift(-1), "next open": opens.pct_change().shift(-2)}
    signal = gains["close"].iloc[:-2] + 0.01 * np.random.default_rng(0).standard_normal((38, 10))
    found = signal.rename_axis(index="origin", columns="symbol").stack().rename("raw_forecast").reset_index()
    pool = [from_frame(b, symbol, DataSettings()) for symbol, b in bars.items()]
    scores = pool_scores(found.assign(model="m", step=1, target="close", reference=1.0), pool, ["m"])
    assert scores.ranking.unique().tolist() == ["m", "lowest volatility first", "five-day reversal"]
    assert scores.entry[:2].tolist() == list(gains)
    for row in scores[:2].itertuples():
        gain, ranks = gains[row.entry].iloc[:-2], signal.rank(axis=1)
        daily = signal.corrwith(gain, axis=1, method="spearman")
        spread = gain[ranks > 8].mean(axis=1) - gain[ranks <= 2].mean(axis=1)
        assert (row.rank_ic, row.rank_ic_error) == pytest.approx((daily.mean(), daily.sem()))
        assert (row.top_minus_bottom, row.top_minus_bottom_error) == pytest.approx(
            (spread.mean(), spread.sem())
        )


def test_the_report_shows_each_test_and_takes_point_forecasts():
    rows = pd.concat([table("naive", 0.0), table("garch", 0.1), table(skill=1.0).assign(weight=0.5)])
    rows = rows.assign(date=rows.origin, raw_forecast=rows.forecast.where(rows.model == "m"))
    page, found = imfcast.report(rows, language="en"), imfcast.score(rows).iloc[-1]
    assert (
        f"{found.hit_rate:.0%} ({found.calls:.0f})" in page
        and f"{found.pinball_vs_garch:.3f} (&lt;0.001)" in page
    )
    assert all(words in page for words in ("Raw vs naive", "Among the best", "Direction p", "Runs p"))
    points = imfcast.report(
        rows.drop(columns=[name for name in QUANTILE_COLUMNS if name != "forecast"]), language="en"
    )
    assert "Tests of the forecast" in points and "Tests of the bands" not in points
