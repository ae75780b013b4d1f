"""What a backtest says before it starts."""

import warnings

import pandas as pd
import pytest
from synthetic import QUICK, random_walk

import imfcast
from imfcast.api import exogenous_of, pool_of
from imfcast.pipeline import graph
from imfcast.pipeline.backtesting import plan_backtest
from imfcast.pipeline.digests import digests_of
from imfcast.pipeline.plan import estimate
from imfcast.settings.loading import load_settings

BARS = {"A": random_walk(400), "B": random_walk(400, 1)}


def plans_of(bars, settings):
    return plan_backtest(pool_of(bars, settings, None), settings, exogenous_of(settings, [settings.model]))


def test_a_rerun_names_the_series_and_the_extras_that_have_changed(tmp_path):
    days, file = BARS["A"].index, tmp_path / "mood.csv"
    mood = pd.Series(range(400), days, name="mood")
    mood.to_csv(file)
    values = QUICK | {"features": {"extras": [{"name": "mood", "file": str(file)}]}}
    first = load_settings(values, {"backtest.end": days[390].date(), "backtest.test_start": days[360].date()})
    digests = digests_of(series for plan in plans_of(BARS, first) for series in plan.pool)

    def said(bars):
        plans = plans_of(bars, load_settings(first, {"backtest.digests": digests}))
        return [
            note.en
            for plan in plans
            for series in plan.pool
            for note in series.notices
            if "changed" in note.en
        ]

    def corrected(day):
        return BARS | {"B": BARS["B"].assign(volume=BARS["B"]["volume"] + (days == days[day]))}

    assert said(BARS) == said(corrected(395)) == []
    assert said(corrected(100)) == [
        "The data has changed since the run that this repeats (B), so the results may differ from it."
    ]
    assert "(B, B extra_mood)" in said({"A": BARS["A"]})[0]
    mood.where(days != days[200], 0).to_csv(file)
    assert "(A extra_mood, B extra_mood)" in said(BARS)[0]


def test_a_backtest_of_thousands_of_fits_gives_its_estimate_before_the_first(monkeypatch):
    walk = {"refit_every": 1, "seeds": 20, "test_start": BARS["A"].index[360].date()}
    monkeypatch.setattr(graph, "prepare", None)
    with (
        warnings.catch_warnings(),
        pytest.raises(imfcast.ImfcastWarning, match=r"1,680 fits.* 17 min on 2 core"),
    ):
        warnings.filterwarnings("error", "This makes")
        imfcast.backtest(BARS, settings=QUICK | {"backtest": walk, "runner": {"workers": 2}})
    assert estimate(plans_of(BARS, load_settings(QUICK)), 2) is None
