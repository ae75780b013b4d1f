from dataclasses import replace

import numpy as np
import pytest
from arch import arch_model
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.tsa.arima.model import ARIMA
from synthetic import QUICK, autoregressive, bars_from, panel_of, plan_of

import imfcast
from imfcast.distribution.quantiles import LEVELS, chance_above_zero
from imfcast.evaluation.verdict import held_out_scores
from imfcast.models.combine import shrinkage
from imfcast.models.components import actual_moves, training_job
from imfcast.models.prices import model_of
from imfcast.panel.outcomes import Outcomes
from imfcast.pipeline import graph
from imfcast.pipeline.runner import Runner
from imfcast.runs.forecasting import forecast_all
from imfcast.runs.stage_tables import StageTables

SETTINGS = imfcast.Settings(**QUICK, components={"imf2": {"hidden": 5, "lookback": 3}})
MODEL = model_of(SETTINGS.recipe())
BARS = autoregressive(400, seed=1)[0]


def training_set(bars):
    return MODEL.split(panel_of(bars, SETTINGS), bars.index[-1].date())


@pytest.fixture(scope="module")
def forecast():
    with Runner(1) as runner:
        (scored,) = forecast_all(runner, [plan_of(BARS, SETTINGS)], StageTables())
    return scored.forecasts[0]


@pytest.fixture(scope="module")
def fitted(forecast):
    return forecast.model


@pytest.mark.parametrize(
    ("bands", "parts"), [([], ["imf1", "imf2", "residue"]), ([[2]], ["band1", "residue"])]
)
def test_the_components_targets_add_up_to_the_log_return(bands, parts):
    settings = imfcast.Settings(**QUICK | {"decomposition": QUICK["decomposition"] | {"bands": bands}})
    panel = panel_of(BARS.drop(BARS.index[[300, 350, 351]]), settings)
    outcomes = Outcomes(panel, MODEL.origins(panel))
    changes = [actual_moves(outcomes, part, settings.recipe()) for part in parts]
    assert list(settings.recipe().networks) == parts
    assert np.isfinite(changes).mean() > 0.9
    np.testing.assert_allclose(np.sum(changes, axis=0), outcomes.moves("close"), atol=1e-7)


def test_no_target_crosses_the_end_of_its_block():
    data = training_set(BARS)
    for block, until in [(data.training, data.train_end), (data.validation, data.stop_end)]:
        known = np.isfinite(Outcomes(block.panel, block.rows).changes(0))
        np.testing.assert_array_equal(
            known, block.panel.inputs["sessions"][block.rows] <= np.datetime64(until)
        )
        assert known.sum(axis=1)[-6:].tolist() == [5, 4, 3, 2, 1, 0]


def test_the_pca_keeps_95_percent_of_the_training_rows_variance_and_sees_no_others():
    data = training_set(BARS)
    projection = MODEL.project(data)
    assert len(projection.columns) == 22
    shares = projection.explained.cumsum()
    assert shares[projection.kept - 2] < 0.95 <= shares[projection.kept - 1]
    later, changed = BARS.index.date > data.train_end, BARS.copy()
    changed.loc[later] = BARS.loc[later].to_numpy()[::-1]
    np.testing.assert_array_equal(MODEL.project(training_set(changed)).loadings, projection.loadings)


def test_each_component_has_its_own_hyperparameters_and_seed(fitted):
    data = training_set(BARS)
    jobs = [training_job(data, job, MODEL.recipe, fitted.learned.projection) for job in MODEL.jobs]
    assert len({job.seed for job in jobs}) == 3
    assert [job.train.inputs.shape[1] == 3 for job in jobs] == [False, True, False]
    assert fitted.learned.networks["imf2"].weights["head_weight"].shape == (5, 5)


def test_contributions_add_up_to_the_forecast(forecast):
    total = sum(forecast.contributions.values())
    assert total.any()
    np.testing.assert_allclose(total, np.log(forecast.table.forecast / forecast.table.reference), atol=1e-14)


def test_a_model_refuses_an_origin_before_its_cutoff(fitted):
    panel = panel_of(BARS, SETTINGS)
    for given_panel in (panel, panel.known_on(BARS.index[-2].date())):
        with pytest.raises(imfcast.DataError, match="has seen what followed"):
            fitted.predict(given_panel, np.array([len(panel) - 2]))


def test_held_out_days_are_those_after_early_stopping_and_after_tuning(fitted):
    data = training_set(BARS)
    scores = held_out_scores(MODEL, data, fitted, "model").query("step == 1")
    assert scores.model.tolist() == ["model", "naive"]
    assert (scores.n == (BARS.index.date > data.stop_end).sum() - 1).all()
    for last, days in [(-21, [19, 19]), (-1, [])]:
        tuned = SETTINGS.training.model_copy(update={"tuned_until": BARS.index[last].date()})
        model = model_of(MODEL.recipe.model_copy(update={"training": tuned}))
        assert held_out_scores(model, data, fitted, "model").query("step == 1").n.tolist() == days


@given(st.integers(0, 1000), st.floats(-2, 3))
def test_the_weight_is_the_slope_within_0_and_1_when_the_evidence_is_strong(seed, slope):
    forecasts, errors = np.random.default_rng(seed).standard_normal((2, 500))
    weight = shrinkage(forecasts, slope * forecasts + 0.01 * errors, np.arange(500), 1)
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


@pytest.mark.parametrize(("folds", "spread"), [(1, False), (2, True)])
def test_a_series_is_decomposed_in_several_tasks_unless_other_series_run_beside_it(folds, spread):
    plan, runner = plan_of(BARS, SETTINGS), Runner(1)  # not entered, so nothing runs
    pools = [(replace(plan.pool[0], symbol=symbol),) for symbol in "ABC"]
    first = next(
        graph.fits_of(runner, [replace(plan, pool=pool, folds=plan.folds * folds) for pool in pools])
    )
    assert first.prepared.components.stage.name == ("gather" if spread else "decompose")
