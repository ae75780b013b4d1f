import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import QUICK, bars_from, noise

import imfcast
from imfcast.evaluation.ablation import component_scores
from imfcast.evaluation.mode_study import sample_entropy


def test_an_ablation_finds_the_one_part_that_holds_the_signal():
    mood = noise(600, 5)
    bars = bars_from(np.concatenate([[0], mood[:-1]]) + noise(600, 6)).assign(mood=mood, other=noise(600, 7))
    extras = [{"name": name, "column": name} for name in ("mood", "other")]
    chosen = QUICK | {"features": {"extras": extras}, "backtest": {"refit_every": 500}}
    table = imfcast.backtest(bars, settings=chosen, ablate=True)
    found = imfcast.ablation(table).set_index("part")
    assert found.index.tolist() == ["pca", "decomposition", "indicators", "extra-mood", "extra-other"]
    assert found.index[found.verdict == "helps"].tolist() == ["extra-mood"]
    assert found.rmse["extra-mood"] == pytest.approx(0.5**0.5, abs=0.08)
    assert table[table.model != "naive"].groupby("model").raw_forecast.sum().nunique() == 6


def test_a_model_with_nothing_to_take_out_is_refused():
    with pytest.raises(imfcast.SettingsError, match="garch has no part"):
        imfcast.backtest(bars_from(noise(600)), "garch", ablate=True)


def test_the_forecast_is_the_raw_forecast_shrunk_by_the_weight():
    returns = np.diff(0.03 * np.sin(np.arange(401) / 2)) + noise(400)
    table = imfcast.backtest(bars_from(returns), settings=QUICK).query("model != 'naive'")
    assert table.weight.between(0.01, 1).all()
    shrunk, raw = (np.log(table[name] / table.reference) for name in ("forecast", "raw_forecast"))
    np.testing.assert_allclose(shrunk, table.weight * raw, atol=1e-12)


def test_a_component_is_scored_against_no_change():
    forecasts = pd.DataFrame({"forecast": [2.0, -3, 9], "actual": [3.0, -4, np.nan]})
    scores = component_scores(forecasts.assign(model="m", component="imf1", step=1))
    assert scores[["n", "rmse", "rmse_vs_no_change"]].iloc[0].tolist() == pytest.approx([2, 1, 12.5**-0.5])


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_sample_entropy_is_that_of_its_definition(seed):
    x = np.random.default_rng(seed).integers(0, 4, 80).astype(float)
    pairs = [(i, j) for i in range(78) for j in range(i)]
    shorter, longer = (
        sum(np.abs(x[i : i + m] - x[j : j + m]).max() <= 0.2 * x.std() for i, j in pairs) for m in (2, 3)
    )
    assert sample_entropy(x) == pytest.approx(-np.log(longer / shorter))


def test_rolling_components_are_each_days_own_decomposition():
    x = bars_from(noise(140)).close
    parts = imfcast.rolling_components(x, window=64, imfs=3, trials=5)
    assert parts.index.equals(x.index) and list(parts) == ["imf1", "imf2", "imf3", "residue"]
    assert parts.iloc[:63].isna().all(axis=None)
    np.testing.assert_allclose(parts.iloc[63:].sum(axis=1), x.iloc[63:])
    np.testing.assert_allclose(parts.iloc[99, :2], imfcast.iceemdan(x.iloc[36:100], 5)[:2, -1], atol=1e-9)
    shorter = imfcast.rolling_components(x.iloc[:100], window=64, imfs=3, trials=5)
    pd.testing.assert_frame_equal(shorter, parts.iloc[:100], check_exact=True)
    with pytest.raises(imfcast.SettingsError, match="no decomposition"):
        imfcast.rolling_components(x, "pca", 64)
