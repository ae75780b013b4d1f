"""Real exports and real bars, where the folder that holds them is present."""

from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from loopback.market import PRICES

import imfcast
from imfcast.data.actions import require_adjusted
from imfcast.data.assembly import assemble
from imfcast.data.calendar import packaged
from imfcast.data.files.reader import read_long
from imfcast.data.load import from_frame, read_bars
from imfcast.data.quotes import Quotes
from imfcast.data.settings import DataSettings
from imfcast.errors import DataError


def test_every_export_gives_what_is_expected_of_it(shared):
    expected = pd.read_csv(shared / "exports" / "expected.csv", dtype={"symbol": str}).fillna({"symbol": ""})
    assert len(expected) > 20
    for row in expected.itertuples():
        path = shared / "exports" / row.file
        if row.outcome == "refuse":
            with pytest.raises(DataError, match="holds monthly bars"):
                read_bars(path)
            continue
        bars = read_bars(path, row.symbol or None)
        assert row.min_rows <= len(bars) <= row.max_rows, row.file
        assert bars.index[-1] == pd.Timestamp(row.last_date), row.file
        assert bars[PRICES].iloc[-1].tolist() == pytest.approx([row.open, row.high, row.low, row.close]), (
            row.file
        )
        assert "volume" in bars or row.file.startswith(("choice_history", "resset")), row.file
        again = from_frame(bars, None, DataSettings())
        pd.testing.assert_frame_equal(again.bars, bars, check_exact=True, obj=row.file)
        assert again.calendar == packaged("XHKG" if "HSI" in row.file else "XSHG"), row.file


def test_raw_bars_with_their_factors_give_the_vendors_adjusted_returns(shared):
    bars = read_bars(shared / "market" / "000858.SZ.csv")
    vendor = pd.read_csv(shared / "market" / "000858.SZ.hfq.csv", index_col="date", parse_dates=True)
    ours = (bars["close"] * bars["factor"])[vendor.index]
    assert np.abs(np.diff(np.log(ours)) - np.diff(np.log(vendor["close"]))).max() < 1e-4
    assert "factors do not cover" in bars.attrs["notices"][0]


def test_pre_close_shows_each_dividend(shared):
    bars = read_bars(shared / "exports" / "tushare_pro_daily_600519.csv")
    assert (bars["factor"].diff() > 0).sum() == 8


def test_nothing_is_bridged_in_adjusted_bars(shared):
    for path in (shared / "market" / "panel").glob("*.csv"):
        assert set(read_bars(path)["factor"]) == {1.0}, path.name


def test_no_split_is_left_in_the_awkward_series(shared):
    for path in (shared / "market" / "awkward").glob("*.csv"):
        series = from_frame(read_bars(path), None, DataSettings())
        require_adjusted(series, date(1990, 1, 1))
        adjusted = series.bars[PRICES].mul(series.bars["factor"], axis=0)
        assert (adjusted["open"] / adjusted["close"].shift())[5:].min() > 0.78, path.name


def band(path, **options):
    row = imfcast.forecast(read_bars(path), horizon=1, model="range", **options).iloc[0]
    return row["reference"], (row["hi80"] - row["lo80"]) / row["reference"]


@pytest.mark.filterwarnings("ignore::imfcast.ImfcastWarning")
def test_each_vendors_error_gives_the_clean_band(shared):
    faults = shared / "faults"
    closes = {"raw_pre_close_600": 37.32, "raw_pre_close_small": 12.94, "split": 6.22, "normalised": 11.74}
    closes |= {"merge": 2.238, "one_bar": 0.746, "ZZZ": 2.488}
    _, clean = band(faults / "clean_600999.SH.csv")
    for path in [*faults.glob("*.csv"), faults / "unit_switch" / "ZZZ.L.csv"]:
        if path.name.startswith("last_bar"):
            with pytest.raises(DataError, match="2024-06-14"):
                read_bars(path)
        elif not path.name.startswith("clean"):
            close = next((close for start, close in closes.items() if path.name.startswith(start)), 12.44)
            assert band(path) == (pytest.approx(close, abs=0.005), pytest.approx(clean, rel=0.2)), path.name
            assert len(read_bars(path)) == 300 - path.name.startswith("one_bar"), path.name
    assert band(shared / "exports" / "sina_etf_merge_sh512100.csv", as_of="2022-09-09")[1] == pytest.approx(
        0.04, abs=0.015
    )


def test_yahoos_late_adjustments_leave_no_false_move(shared):
    bars = read_bars(shared / "exports" / "yahoo_old_bad_adjustment_000001.SZ.csv")
    assert (bars["close"] * bars["factor"]).pct_change()["2014":].abs().max() < 0.105


def test_of_a_whole_market_only_the_five_wrong_factors_change(shared):
    files = sorted((shared / "universe" / "recent" / "bars").glob("*.parquet"))
    rows, changed = pd.concat(read_long(file, DataSettings()) for file in files), []
    for symbol, own in rows.groupby(rows.pop("symbol").to_numpy()):
        bars = assemble(
            Quotes(symbol, own, symbol, "file"), DataSettings(), datetime(2025, 1, 1, tzinfo=UTC)
        ).bars
        own = own.sort_index()
        assert np.array_equal(bars[["open", "close"]], own[["open", "close"]]), symbol
        steps = np.diff(np.log(bars["factor"].to_numpy() / own["factor"].to_numpy()))
        changed += [f"{symbol} {day:%Y-%m-%d}" for day in bars.index[1:][np.abs(steps) > 1e-9]]
    assert changed == [
        "000001.SZ 2020-12-31",
        "001872.SZ 2018-12-26",
        "001914.SZ 2019-06-06",
        "002466.SZ 2020-01-02",
        "600633.SH 2020-11-25",
    ]
