import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from markets import market_from, one_day, stocks

import imfcast

BARS = stocks(10, 300)
OPEN, CLOSE = (
    pd.DataFrame({symbol: bars[name] for symbol, bars in BARS.items()}) for name in ("open", "close")
)
NOISE = 0.03 * np.random.default_rng(0).standard_normal(CLOSE.shape)


def table_of(signal):
    return signal.rename_axis(index="origin", columns="symbol").stack().rename("score").reset_index()


@pytest.fixture(scope="module")
def market():
    return market_from(BARS)


@pytest.mark.parametrize(("entry", "prices"), [("next open", OPEN), ("qlib", CLOSE)])
@pytest.mark.parametrize("holding", [1, 5, 20])
def test_scores_agree_with_pandas_and_statsmodels(market, entry, prices, holding):
    gain = (prices.shift(-1 - holding) / prices.shift(-1) - 1)[25:].dropna()
    signal = (gain + pd.DataFrame(NOISE, CLOSE.index, CLOSE.columns).rolling(10).mean() * 5).dropna()
    found = imfcast.score_ranks(table_of(signal), market).set_index(["model", "entry", "holding"])
    row = found.loc["ranking", entry, holding]
    assert row["days"] == len(gain)
    for name, method in (("ic", "pearson"), ("rank_ic", "spearman")):
        daily = signal.corrwith(gain, axis=1, method=method)
        options = {"maxlags": holding - 1, "kernel": "uniform"}
        fit = sm.OLS(daily.to_numpy(), np.ones(len(daily))).fit(cov_type="HAC", cov_kwds=options)
        assert row[name] == pytest.approx(daily.mean())
        assert row[f"{name}_error"] == pytest.approx(fit.bse[0], rel=1.2 * holding / len(daily))
    places, excess = signal.rank(axis=1), gain.sub(gain.mean(axis=1), axis=0)
    top, bottom = (excess[chosen].mean(axis=1).mean() for chosen in (places > 8, places <= 2))
    assert tuple(row[["quintile5", "quintile1", "top_minus_bottom"]]) == pytest.approx(
        (top, bottom, top - bottom)
    )
    assert row["turnover"] == pytest.approx(((places > 8) & (places.shift() <= 8)).sum(axis=1)[1:].mean() / 2)
    calm = -np.log(CLOSE).diff().rolling(20).std().loc[gain.index]
    assert found.loc[("low-volatility", entry, holding), "ic"] == pytest.approx(
        calm.corrwith(gain, axis=1).mean()
    )
    left = [s - np.polyval(np.polyfit(c, s, 1), c) for s, c in zip(signal.values, calm.values, strict=True)]
    neutral = pd.DataFrame(left, gain.index, gain.columns).corrwith(gain, axis=1)
    assert row["neutral_ic"] == pytest.approx(neutral.mean())


def test_years_and_models_are_scored_apart(market):
    gain = CLOSE.shift(-2) / CLOSE.shift(-1)
    turning = gain.mul(np.where(gain.index.year == 2021, 1, -1), axis=0)
    table = pd.concat([table_of(turning).assign(model="turning"), table_of(gain).assign(model="seer")])
    found = imfcast.score_ranks(table, market, by_year=True).query("entry == 'qlib' and holding == 1")
    assert found["model"].unique().tolist() == ["turning", "seer", "low-volatility", "reversal"]
    assert found["ic"][:4].tolist() == pytest.approx([1, -1, 1, 1])


def test_a_limit_up_open_is_not_bought_and_a_later_suspension_is_not_dropped():
    days = CLOSE.index[:14]
    flat = pd.DataFrame(
        dict.fromkeys(["open", "high", "low", "close", "volume"], 10.0) | {"factor": 1.0}, days
    )
    bars = {symbol: flat.copy() for symbol in list(BARS)[:6]}
    bars["600005.SH"].iloc[9:, :4] = [[11] * 4, *[[12] * 4] * 4]
    bars["600004.SH"].iloc[12:, :4] = 9.2
    bars["600004.SH"] = bars["600004.SH"].drop(days[10:12])
    table = pd.DataFrame({"symbol": list(bars), "origin": days[8], "score": range(6)})
    found = one_day(table, market_from(bars), "ranking", "next open")
    assert found["top_minus_bottom"] == pytest.approx(-0.08)


def test_anyones_spelling_of_codes_and_dates_will_do(market):
    table = table_of(CLOSE.pct_change()[200:230])
    theirs = table.assign(symbol="SH" + table["symbol"].str[:6], origin=table["origin"].dt.strftime("%Y%m%d"))
    pd.testing.assert_frame_equal(imfcast.score_ranks(theirs, market), imfcast.score_ranks(table, market))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="score"), "no column score"),
        (lambda table: pd.concat([table, table]), "twice on one day"),
        (lambda table: table.assign(symbol="AAPL"), "no member of test"),
        (lambda table: table.assign(origin="soon"), "must be dates"),
    ],
)
def test_a_table_that_cannot_be_scored_is_refused(market, change, message):
    with pytest.raises(imfcast.DataError, match=message):
        imfcast.score_ranks(change(table_of(CLOSE[:20])), market)
