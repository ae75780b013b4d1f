from datetime import date

import numpy as np
import pandas as pd
import pytest
from loopback.market import split, walk

from imfcast.data.actions import require_adjusted
from imfcast.data.limits import limit_prices, price_limit
from imfcast.data.load import from_frame, read_bars
from imfcast.data.settings import DataSettings
from imfcast.errors import DataError

TRUE = walk(80, price=500)
DAY, START = TRUE.index[40], date(2021, 1, 1)
RAW = split(split(TRUE, TRUE.index[20], 1.02), DAY, 3)
BARE = RAW.drop(columns="factor")
ADJUSTED_CLOSE = RAW["close"] * RAW["factor"]


def series_of(frame, symbol="600519.SH", as_of=None):
    return from_frame(frame, symbol, DataSettings(), as_of)


def returns(bars):
    return np.diff(np.log(bars["close"] * bars.get("factor", 1.0)))


def gapped(fall, at=40, start="2021-01-04"):
    bars = walk(pd.bdate_range(start, periods=60), price=500)
    bars.iloc[at:, :4] *= (1 - fall) * bars["close"].iloc[at - 1] / bars["open"].iloc[at]
    return bars


@pytest.mark.parametrize(
    "evidence",
    [
        {"adj_factor": RAW["factor"] * 7},
        {"复权因子": RAW["factor"].iloc[[0, 20, 40, -1]]},
        {"Adj Close": ADJUSTED_CLOSE / 3.06},
        {"pre_close": ADJUSTED_CLOSE.shift() / RAW["factor"]},
    ],
    ids=["factor", "sparse factor", "adjusted close", "pre_close"],
)
def test_the_datas_own_evidence_takes_out_splits_and_dividends(evidence):
    series = series_of(BARE.assign(**evidence), None)
    assert np.allclose(series.bars["factor"], RAW["factor"])
    assert series.bars["close"].equals(RAW["close"])
    assert not series.bars["bridged"].any() and not series.unchecked and not series.notices


def test_a_percent_change_column_is_never_evidence():
    bars = series_of(BARE[:40].assign(pct_chg=100 * TRUE["close"].pct_change())).bars
    assert set(bars["factor"]) == {1.0}


def test_an_indexs_pre_close_is_not_evidence():
    bars = series_of(TRUE.assign(pre_close=TRUE["close"].shift()).drop(DAY), "000300.SH").bars
    assert set(bars["factor"]) == {1.0}


def test_a_factor_file_beside_the_bars_is_used(tmp_path):
    BARE.to_csv(tmp_path / "mine.csv")
    RAW["factor"][::-1].rename("adj_factor").to_csv(tmp_path / "mine.adj_factor.csv", date_format="%Y%m%d")
    bars = read_bars(tmp_path / "mine.csv")
    assert np.allclose(returns(bars), returns(TRUE), atol=1e-4)
    assert bars.attrs["notices"] == []


def test_factors_that_end_early_are_reported_and_the_rest_is_checked_for_gaps(tmp_path):
    BARE.to_csv(tmp_path / "600519.csv")
    RAW["factor"][:30].to_csv(tmp_path / "600519.adj_factor.csv")
    bars = read_bars(tmp_path / "600519.csv")
    assert f"do not cover 50 bar(s) from {TRUE.index[30]:%Y-%m-%d}" in bars.attrs["notices"][1]
    assert bars["factor"].iloc[25] == pytest.approx(1.02)
    assert bars.index[bars["bridged"]].tolist() == [DAY]


def test_a_factor_file_serves_each_symbol_its_own(tmp_path):
    pd.concat({"600519.SH": BARE, "600000.SH": TRUE}, names=["ts_code"]).to_csv(tmp_path / "all.csv")
    factors = {"600519.SH": RAW["factor"], "600000.SH": RAW["factor"] * 0 + 5}
    pd.concat(factors, names=["ts_code"]).to_csv(tmp_path / "all.adj_factor.csv")
    for symbol in factors:
        assert np.allclose(returns(read_bars(tmp_path / "all.csv", symbol)), returns(TRUE), atol=1e-4)
    RAW["factor"].to_csv(tmp_path / "all.adj_factor.csv")
    with pytest.raises(DataError, match="which symbol"):
        read_bars(tmp_path / "all.csv", "600519")


def test_a_gap_beyond_the_limit_is_bridged_marked_and_reported():
    series = series_of(BARE)
    bars = series.bars
    assert bars.index[bars["bridged"]].tolist() == [DAY]
    assert (bars["open"] * bars["factor"])[DAY] == pytest.approx(bars["close"].shift()[DAY])
    assert f"{DAY:%Y-%m-%d} (-67%)" in series.notices[0].en


@pytest.mark.parametrize(
    ("symbol", "bars", "bridged"),
    [
        ("600519.SH", gapped(0.119), False),
        ("600519.SH", gapped(0.121), True),
        ("600519.SH", gapped(-0.5), True),
        ("600519.SH", gapped(0.5, at=4), False),
        ("600519.SH", gapped(0.5, at=5), True),
        ("600601.SH", gapped(0.2, start="1995-01-02"), False),
        ("300059.SZ", gapped(0.15, start="2019-01-02"), True),
        ("300059.SZ", gapped(0.21), False),
        ("688008.SH", gapped(0.23), True),
        ("920002.BJ", gapped(0.31), False),
        ("159915.SZ", gapped(0.2), False),
        ("159915.SZ", gapped(0.5), True),
        ("000300.SH", gapped(0.3), False),
        ("000300.SH", gapped(0.5), True),
        ("0700.HK", gapped(0.5), False),
        ("AAPL", gapped(0.5), False),
    ],
    ids=lambda value: "" if isinstance(value, pd.DataFrame) else None,
)
def test_only_a_gap_beyond_the_boards_limit_and_two_points_is_bridged(symbol, bars, bridged):
    series = series_of(bars, symbol)
    assert series.bars["bridged"].sum() == bridged
    assert (series.bars["factor"].iloc[-1] != 1) == bridged
    require_adjusted(series, START)


def test_limits_follow_the_board_and_the_date():
    days = np.array(["1996-12-13", "2020-08-21", "2020-08-24"], "datetime64[D]")
    expected = {
        "sh600519": [np.nan, 0.1, 0.1],
        "300750.SZ": [np.nan, 0.1, 0.2],
        "688008.SH": [np.nan, 0.2, 0.2],
        "830799.BJ": [np.nan, 0.3, 0.3],
        **{symbol: [np.nan] * 3 for symbol in ("000001.SH", "000001", "510300.SH", "SP500", "series")},
    }
    for symbol, limits in expected.items():
        np.testing.assert_array_equal(price_limit(symbol, days), limits, err_msg=symbol)


@pytest.mark.parametrize(
    ("symbol", "close", "limits"),
    [
        ("600519.SH", 10.05, [[9.05, 11.06], [8.15, 12.17]]),
        ("920002.BJ", 10.06, [[7.05, 13.07], [4.94, 16.99]]),
        ("900901.SH", 0.456, [[0.410, 0.502], [0.369, 0.552]]),
        ("200596.SZ", 4.56, [[4.10, 5.02], [3.69, 5.52]]),
        ("588000.SH", 1.003, [[0.802, 1.204], [0.642, 1.445]]),
        ("000300.SH", 3000, [[np.nan] * 2] * 2),
    ],
)
def test_limit_prices_have_the_boards_tick_and_rounding(symbol, close, limits):
    dates = np.array([["2024-06-13", "2024-06-14"]], "datetime64[D]")
    np.testing.assert_allclose(limit_prices(symbol, np.array([close]), dates)[0], limits, atol=1e-9)


def test_an_unknown_symbol_with_a_split_reads_but_must_be_named_to_be_forecast(tmp_path):
    BARE.to_csv(tmp_path / "BYD.csv")
    bars = read_bars(tmp_path / "BYD.csv")
    for symbol in (None, "BYD"):
        with pytest.raises(DataError, match=f"falls 67% overnight on {DAY:%Y-%m-%d}.*--symbol"):
            require_adjusted(series_of(bars, symbol), START)
    require_adjusted(series_of(bars, None), TRUE.index[41].date())
    assert series_of(bars, "002594.SZ").bars["bridged"].sum() == 1


def test_a_bare_code_is_not_guessed_to_be_the_stock():
    series = series_of(gapped(0.15), "000001")
    assert not series.bars["bridged"].any()
    with pytest.raises(DataError, match=r"stock \(--symbol 000001\.SZ\) or the index"):
        require_adjusted(series, START)
    require_adjusted(series_of(gapped(0.15), None), START)


def test_prices_adjusted_by_subtraction_keep_what_follows_the_last_wild_move():
    close = pd.Series([-1.0, -0.2, 0.3, 0.5, 0.55, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1, 0.85], TRUE.index[:13])
    series = series_of(close.to_frame("close"))
    assert series.bars["close"].tolist() == close[6:].tolist()
    assert not series.bars["bridged"].any()
    assert "by subtraction" in series.notices[0].en
    with pytest.raises(DataError, match="no usable bars"):
        series_of(close[:4].to_frame("close"))
