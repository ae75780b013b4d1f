from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from arch import arch_model
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.tsa.arima.model import ARIMA
from synthetic import QUICK, autoregressive, bars_from, rows_of

import imfcast
from imfcast.evaluation.held_out import held_out_scores
from imfcast.models.combine import shrinkage
from imfcast.models.components import training_jobs
from imfcast.models.fitted import contributions
from imfcast.models.levels import LEVELS
from imfcast.models.predict import chance_above_zero, predict
from imfcast.models.projection import fit_projection, training_features
from imfcast.models.sample import take_sample
from imfcast.pipeline.local import fit

SETTINGS = imfcast.Settings(**QUICK, components={"imf2": {"hidden": 5, "lookback": 3}})
BARS = autoregressive(400, seed=1)[0]


def sample_of(bars, settings=SETTINGS):
    return take_sample([rows_of(bars, settings)], settings.recipe(), bars.index[-1].date())


@pytest.fixture(scope="module")
def fitted():
    with ThreadPoolExecutor(1) as threads:
        return fit(sample_of(BARS), threads)


def test_the_components_targets_add_up_to_the_log_return():
    rows = rows_of(BARS.drop(BARS.index[[300, 350, 351]]), SETTINGS)[20:]
    assert np.isfinite(rows.outcomes.changes).mean() > 0.9
    np.testing.assert_allclose(rows.outcomes.changes.sum(axis=2), rows.outcomes.moves["close"], atol=1e-14)


def test_no_target_crosses_the_end_of_its_block():
    sample = sample_of(BARS)
    for after, until in [(None, sample.train_end), (sample.train_end, sample.stop_end)]:
        ((rows, index),) = sample.block(after, until)
        known = np.isfinite(rows.outcomes.changes[index, :, 0])
        np.testing.assert_array_equal(known, rows.dates[index] <= np.datetime64(until))
        assert known.sum(axis=1)[-6:].tolist() == [5, 4, 3, 2, 1, 0]


def test_the_pca_keeps_95_percent_of_the_training_rows_variance_and_sees_no_others():
    sample = sample_of(BARS)
    projection = fit_projection(training_features(sample))
    assert len(projection.columns) == 22
    assert (
        projection.explained[: projection.kept - 1].sum()
        < 0.95
        <= projection.explained[: projection.kept].sum()
    )
    later = BARS.copy()
    later.loc[later.index.date > sample.train_end] = BARS.loc[BARS.index.date > sample.train_end].to_numpy()[
        ::-1
    ]
    np.testing.assert_array_equal(
        fit_projection(training_features(sample_of(later))).loadings, projection.loadings
    )


def test_each_component_has_its_own_hyperparameters_and_seed(fitted):
    jobs = list(training_jobs(sample_of(BARS), fitted.learned.projection))
    assert [job.component for job in jobs] == ["imf1", "imf2", "residue"]
    assert len({job.seed for job in jobs}) == 3
    assert [job.train.inputs.shape[1] == 3 for job in jobs] == [False, True, False]
    assert fitted.learned.networks["imf2"].weights["head_weight"].shape == (5, 5)


def test_contributions_add_up_to_the_forecast(fitted):
    rows = rows_of(BARS, SETTINGS)
    table = predict(fitted, rows, np.array([len(rows) - 1]), "model")
    total = sum(contributions(fitted, rows).values())
    assert total.any()
    np.testing.assert_allclose(total, np.log(table.forecast / table.reference), atol=1e-14)


def test_a_model_refuses_an_origin_before_its_cutoff(fitted):
    rows = rows_of(BARS, SETTINGS)
    for given_rows in (rows, rows[:-1]):
        with pytest.raises(imfcast.DataError, match="has seen what followed"):
            predict(fitted, given_rows, np.array([len(rows) - 2]), "model")


def test_held_out_days_are_those_after_early_stopping_and_after_tuning(fitted):
    sample = sample_of(BARS)
    scores = held_out_scores(sample, fitted, "model").query("step == 1")
    assert scores.model.tolist() == ["model", "naive"]
    assert (scores.n == (BARS.index.date > sample.stop_end).sum() - 1).all()
    for last, days in [(-21, [19, 19]), (-1, [])]:
        tuned = imfcast.Settings(
            **QUICK | {"training": {"origins": 300, "tuned_until": BARS.index[last].date()}}
        )
        assert held_out_scores(sample_of(BARS, tuned), fitted, "model").query("step == 1").n.tolist() == days


@given(st.integers(0, 1000), st.floats(-2, 3))
def test_the_weight_is_the_slope_within_0_and_1_when_the_evidence_is_strong(seed, slope):
    forecasts, errors = np.random.default_rng(seed).standard_normal((2, 500))
    weight = shrinkage(forecasts, slope * forecasts + 0.01 * errors, np.arange(500.0), 1)
    assert weight == pytest.approx(np.clip(slope, 0, 1), abs=0.01)


@given(st.floats(-2.5, 2.5), st.floats(0.001, 0.1))
def test_p_up_is_exact_for_normal_quantiles(z, scale):
    assert chance_above_zero(stats.norm.ppf(LEVELS, z * scale, scale)) == pytest.approx(stats.norm.cdf(z))


def test_garch_bands_are_those_of_arch_also_between_refits():
    rng, returns, variance = np.random.default_rng(0), np.zeros(700), 1.0
    for day in range(700):
        returns[day] = np.sqrt(variance * 4 / 6) * rng.standard_t(6)
        variance = 0.05 + 0.12 * returns[day] ** 2 + 0.83 * variance
    bars = bars_from(returns / 100)
    table = imfcast.backtest(bars, ["garch"], bars.index[680], horizon=3).query("model == 'garch'")
    result = arch_model(returns[20:-1], mean="Zero", dist="t").fit(last_obs=660, disp="off")
    variances = result.forecast(horizon=3, start=659).variance.cumsum(axis=1).to_numpy().ravel()
    nu = result.params["nu"]
    expected = np.sqrt(variances * (nu - 2) / nu) * stats.t.ppf(0.9, nu) / 100
    np.testing.assert_allclose(np.log(table.hi80 / table.reference), expected, rtol=0.01)


def test_arima_forecasts_are_those_of_statsmodels_also_between_refits():
    bars = autoregressive(600)[0]
    table = imfcast.backtest(bars, ["arima"], bars.index[580], horizon=3).query("model == 'arima'").tail(3)
    logs = 100 * np.log(bars.close.to_numpy())
    expected = ARIMA(logs[19:580], order=(1, 1, 1)).fit().append(logs[580:599]).get_forecast(3)
    np.testing.assert_allclose(100 * np.log(table.forecast), expected.predicted_mean, atol=0.005)
    np.testing.assert_allclose(100 * np.log(table[["lo95", "hi95"]]), expected.conf_int(), atol=0.02)
