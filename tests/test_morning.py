from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from synthetic import QUICK, noise

import imfcast
from imfcast.data.calendar import packaged
from imfcast.data.load import from_frame
from imfcast.data.settings import DataSettings
from imfcast.panel.morning import awaited, with_morning_extra
from imfcast.settings.features import Extra

EXTRA, INDEX = Extra(name="us", series="SPY"), "000300.SH"


def sessions(exchange, count=900):
    days = packaged(exchange).next_sessions(np.array(["2021-06-01"], "datetime64[D]"), count)[0][0]
    return pd.DatetimeIndex(days, name="date")


NEW_YORK = pd.DataFrame({"close": 100 * np.exp(noise(950, 1).cumsum())}, sessions("XNYS", 950))


def shanghai():
    """Opens by half of New York's move since it last opened, plus a little noise."""
    days = sessions("XSHG")
    overnight = np.log(NEW_YORK.close).asof(days - pd.Timedelta(days=1)).diff().fillna(0).to_numpy()
    gaps, bodies = 0.5 * overnight + 0.2 * noise(len(days), 2), noise(len(days), 3)
    close = 4000 * np.exp(np.cumsum(gaps + bodies))
    opens = close / np.exp(bodies)
    high, low = np.maximum(opens, close) * 1.003, np.minimum(opens, close) * 0.997
    return pd.DataFrame({"open": opens, "high": high, "low": low, "close": close, "volume": 1e6}, days)


BARS = shanghai()


def instrument(bars, symbol):
    return from_frame(bars, symbol, DataSettings())


def joined(other=NEW_YORK, symbol="SPY", until=None):
    return with_morning_extra(instrument(BARS.loc[:until], INDEX), EXTRA, instrument(other, symbol))


def move(first, last):
    return np.log(NEW_YORK.close[last] / NEW_YORK.close[first])


@pytest.mark.parametrize("symbol", ["SPY", "SPX"])
@pytest.mark.parametrize(
    ("origin", "first", "last"),
    [
        ("2024-01-10", "2024-01-09", "2024-01-10"),
        ("2024-03-11", "2024-03-08", "2024-03-11"),  # the first day of summer time
        ("2024-07-04", "2024-07-03", "2024-07-03"),  # New York's holiday
        ("2024-07-05", "2024-07-03", "2024-07-05"),
        ("2024-09-30", "2024-09-27", "2024-10-07"),  # Shanghai's week off
        ("2024-10-08", "2024-10-07", "2024-10-08"),
    ],
)
def test_the_move_spans_the_break_after_the_origin(symbol, origin, first, last):
    assert joined(symbol=symbol).bars["extra_us"][origin] == pytest.approx(move(first, last))


def test_a_market_that_is_still_open_in_the_morning_gives_the_close_before():
    tokyo = pd.DataFrame({"close": NEW_YORK.close.to_numpy()}, sessions("XTKS", 950))
    expected = np.log(tokyo.close["2024-01-10"] / tokyo.close["2024-01-09"])
    assert joined(tokyo, "N225").bars["extra_us"]["2024-01-10"] == pytest.approx(expected)


def test_a_missing_bar_is_awaited_said_and_not_added_to_the_next_mornings_move():
    lacking = NEW_YORK.drop(pd.Timestamp("2024-01-10"))
    values = joined(lacking).bars["extra_us"]["2024-01-09":"2024-01-12"]
    assert values.isna().tolist() == [False, True, True, False]
    assert "no bar for 2024-01-10" in joined(lacking, until="2024-01-10").notices[-1].en
    series, other = instrument(BARS.loc[:"2024-07-04"], INDEX), instrument(NEW_YORK.loc[:"2024-07-03"], "SPY")
    assert awaited(series, other, EXTRA) is None
    assert awaited(series, replace(other, bars=other.bars.iloc[:-1]), EXTRA) == date(2024, 7, 3)


@pytest.fixture
def settings(tmp_path):
    def with_new_york(closes=NEW_YORK):
        closes.to_csv(tmp_path / "SPY.csv")
        return QUICK | {"features": {"extras": [{"name": "us", "series": str(tmp_path / "SPY.csv")}]}}

    return with_new_york


@pytest.mark.filterwarnings("ignore::imfcast.ImfcastWarning")
def test_a_morning_has_the_skill_of_the_regression_and_narrower_bands_and_an_evening_has_none(settings):
    chosen = settings() | {"backtest": {"refit_every": 500}}
    tables = [
        imfcast.backtest({INDEX: BARS}, "lstm", target="open", settings=chosen, morning=m)
        for m in (True, False)
    ]
    morning, evening = (imfcast.score(table).set_index("model") for table in tables)
    assert morning.rmse_vs_naive["lstm"] < 0.45
    assert morning.rmse["lstm"] < 1.02 * morning.rmse["regression"]
    assert morning.pinball["lstm"] < 0.5 * evening.pinball["lstm"]
    assert morning.coverage80["lstm"] == pytest.approx(0.8, abs=0.07)
    assert evening.rmse_vs_naive["lstm"] == pytest.approx(1, abs=0.02)


@pytest.mark.filterwarnings("ignore::imfcast.ImfcastWarning")
@pytest.mark.parametrize(("morning", "first_unseen"), [(False, "2024-09-30"), (True, "2024-10-08")])
def test_a_forecast_sees_new_york_up_to_its_own_moment_and_no_further(settings, morning, first_unseen):
    def forecast(changed_from):
        closes = NEW_YORK.mul(np.where(NEW_YORK.index >= changed_from, 1.03, 1), axis=0)
        return imfcast.forecast(
            {INDEX: BARS}, 2, model="lstm", as_of="2024-09-30", settings=settings(closes), morning=morning
        )

    plain = forecast("2030-01-01")
    assert set(plain.target) == ({"open", "close"} if morning else {"close"})
    pd.testing.assert_frame_equal(forecast(first_unseen), plain, check_exact=True)
    if morning:  # what an evening knows of New York says nothing, and may get no slope at all
        assert not forecast(NEW_YORK.index[NEW_YORK.index < first_unseen][-1]).equals(plain)


def test_a_morning_without_an_overnight_series_is_refused():
    with pytest.raises(imfcast.SettingsError, match=r"needs a series in features\.extras"):
        imfcast.forecast(BARS, morning=True)
