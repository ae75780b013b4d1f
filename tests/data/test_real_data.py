"""Real exports and real bars, where the folder that holds them is present."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from loopback.market import PRICES

from imfcast.data.actions import require_adjusted
from imfcast.data.calendar import packaged
from imfcast.data.load import from_frame, read_bars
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
