import os
import subprocess
import sys
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from loopback.market import PRICES, split, walk

from imfcast.data import symbols
from imfcast.data.adjustment import HeldBackError
from imfcast.data.calendar import packaged
from imfcast.data.clock import with_its_age
from imfcast.data.load import expand, from_frame, load, read_bars
from imfcast.data.settings import DataSettings
from imfcast.data.symbols import is_code
from imfcast.errors import DataError, SettingsError

SETTINGS = DataSettings()
NOW = datetime(2026, 6, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("code", "spellings"),
    [
        ("600519.SH", "600519 600519.sh sh600519 SH.600519 600519.SS 600519.XSHG SHSE.600519 ６００５１９"),
        ("000300.SH", "000300 sh000300 000300.SH"),
        ("000001.SZ", "sz000001 000001.XSHE SZ#000001"),
        ("159915.SZ", "159915"),
        ("399006.SZ", "399006"),
        ("920002.BJ", "920002 bj920002"),
        ("H30269.CSI", "H30269.CSI h30269.csi H30269"),
    ],
)
def test_the_usual_spellings_are_one_code(code, spellings):
    assert expand(spellings.split(), SETTINGS) == [code]
    assert symbols.is_mainland(code)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("000001", r"000001\.SH for the index, 000001\.SZ for the stock"),
        ("600519.SZ", r"Did you mean 600519\.SH"),
        ("777777", "not the code"),
        ("sample:csi300", "The one sample is sample:sp500"),
        *((spec, "no file or folder") for spec in ("600519.SH.csv", "data/600519", "60051", "AAPL", "")),
        *((spec, "no file or folder") for spec in ("~nobody-here/a.csv", "a\0b", "x" * 300)),
    ],
)
def test_a_bad_series_is_refused_before_any_work(spec, cause):
    with pytest.raises(DataError, match=cause):
        expand([spec], SETTINGS)
    assert is_code(spec) == (spec in ("000001", "600519.SZ", "777777"))


def test_a_folder_is_its_files_of_bars(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(DataError, match="has no"):
        expand(["."], SETTINGS)
    for name in ("b [1].XLSX", "a.csv", "a.adj_factor.csv", "~$b.xlsx", ".hidden.csv", "notes.md"):
        (tmp_path / name).write_text("x")
    assert expand([".", "a.csv"], SETTINGS) == [str(tmp_path / "a.csv"), str(tmp_path / "b [1].XLSX")]
    with pytest.raises(SettingsError, match="one file"):
        expand(["."], DataSettings(symbol="600519"))


def test_the_sample_is_the_sp500_on_new_yorks_calendar(tmp_path):
    (series,) = load("sample:sp500", SETTINGS, store=tmp_path, now=NOW)
    assert (series.symbol, series.source, len(series.bars)) == ("SP500", "sample", 5031)
    assert series.bars.index[-1] == pd.Timestamp("2018-12-31")
    assert series.calendar == packaged("XNYS")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["002594.SZ.csv", "000001.csv", "my bars.csv", "SPX.csv"])
def test_bars_read_earlier_give_the_series_that_the_file_gives(tmp_path, name):
    raw = split(walk(200), "2021-06-01", 2).drop(columns="factor").assign(mood=0.5)
    raw.iloc[8] = [*raw.iloc[7, :4], None, 0.5]
    raw.to_csv(tmp_path / name)
    (loaded,) = load(str(tmp_path / name), SETTINGS, store=tmp_path, now=NOW)
    read_bars(tmp_path / name).to_parquet(tmp_path / "saved.parquet")
    for frame in (read_bars(tmp_path / name), loaded.bars, read_bars(tmp_path / "saved.parquet")):
        series = from_frame(frame, None, SETTINGS)
        pd.testing.assert_frame_equal(series.bars, loaded.bars, check_exact=True)
        assert (series.symbol, series.calendar) == (loaded.symbol, loaded.calendar)
        assert series.unchecked == loaded.unchecked


def test_as_of_is_applied_before_the_rows_are_judged():
    bars = walk(60)
    spoilt = pd.concat([bars, bars[50:] * -1])
    assert len(from_frame(spoilt, None, SETTINGS, bars.index[49].date()).bars) == 50
    with pytest.raises(DataError, match="starts on 2021-01-04"):
        from_frame(bars, None, SETTINGS, date(2020, 1, 1))


def last_bar(folder, name, now, saved, days=None, **options):
    """The last date and the notices of an export that ends on Monday 2026-06-01. Times are in UTC."""
    now, saved = (datetime.fromisoformat(f"2026-06-{moment}Z") for moment in (now, saved))
    walk(pd.bdate_range(end="2026-06-01", periods=30) if days is None else days).to_csv(folder / name)
    os.utime(folder / name, (saved.timestamp(),) * 2)
    (series,) = load(str(folder / name), SETTINGS, store=folder, now=now, **options)
    return f"{series.bars.index[-1]:%m-%d}", " ".join(notice.en for notice in series.notices)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("600519.csv", "01T06:59", "01T07:00"),
        ("0700.HK.csv", "01T07:30", "01T08:00"),
        ("SPX.csv", "01T19:59", "01T20:00"),
        ("gold.csv", "01T23:00", "02T00:00"),
    ],
)
def test_an_unfinished_bar_is_not_used_on_any_market(tmp_path, name, before, after):
    day, said = last_bar(tmp_path, name, now=before, saved=before)
    assert day == "05-29" and "has not closed yet" in said
    for as_of in (None, date(2026, 6, 1)):
        day, said = last_bar(tmp_path, name, now="09T12:00", saved=before, as_of=as_of)
        assert day == "05-29" and "before the market closed" in said
    assert last_bar(tmp_path, name, now=after, saved=after)[0] == "06-01"


def test_an_unknown_symbol_that_keeps_shanghais_holidays_closes_with_it(tmp_path):
    days = pd.bdate_range("2026-01-05", "2026-06-01").difference(pd.to_datetime(packaged("XSHG").closed))
    assert last_bar(tmp_path, "mine.csv", "01T07:00", "01T07:00", days)[0] == "06-01"
    assert last_bar(tmp_path, "mine.csv", "01T11:30", "01T02:00", days)[0] == "05-29"


def test_a_bar_dated_after_today_is_refused_in_a_file_and_in_a_frame(tmp_path):
    days = pd.bdate_range(end="2026-06-03", periods=30)
    with pytest.raises(HeldBackError, match="dated 2026-06-02, and today is 2026-06-01"):
        last_bar(tmp_path, "600519.csv", "01T12:00", "01T12:00", days)
    assert (
        last_bar(tmp_path, "600519.csv", "01T12:00", "01T12:00", days, as_of=date(2026, 5, 28))[0] == "05-28"
    )
    with pytest.raises(HeldBackError, match="dated 2190-01-04"):
        from_frame(walk([*days, "2190-01-04"]), None, SETTINGS)


def test_one_symbols_wild_last_bar_need_not_hold_back_the_others_in_its_file(tmp_path):
    wild = walk(30)
    wild.iloc[-1] *= 10
    pd.concat({"600519.SH": wild, "600036.SH": walk(30)}, names=["code"]).to_csv(tmp_path / "all.csv")
    with pytest.raises(HeldBackError):
        load(str(tmp_path / "all.csv"), SETTINGS, store=tmp_path, now=NOW)
    (series,) = load(str(tmp_path / "all.csv"), SETTINGS, store=tmp_path, now=NOW, held_back=(held := []))
    assert (series.symbol, [error.symbol for error in held]) == ("600036.SH", ["600519.SH"])


def test_the_imports_stay_light():
    script = (
        "import sys, imfcast.data.settings; print('pandas' in sys.modules); import imfcast.data.load;"
        "heavy = {'arch', 'baostock', 'exchange_calendars', 'mlflow', 'prefect', 'tushare'};"
        "print(sorted(heavy & {*sys.modules}))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "[]"]


def test_an_old_series_says_how_old_it_is():
    series = from_frame(walk(pd.bdate_range(end="2026-05-22", periods=30)), "600519.SH", SETTINGS)
    assert with_its_age(series, datetime(2026, 5, 25, 6, tzinfo=UTC)) is series
    said = with_its_age(series, NOW).notices[0].en
    assert "is 10 day(s) old: its bars end on 2026-05-22, and 6 session(s)" in said


def test_a_qlib_folder_serves_single_codes(tmp_path):
    raw, folder = split(walk(40), "2021-02-01", 2), tmp_path / "qlib"
    for part in ("calendars", "features/sh600519"):
        (folder / part).mkdir(parents=True)
    (folder / "calendars" / "day.txt").write_text("\n".join(raw.index.strftime("%Y-%m-%d")))
    factor = raw["factor"] / 50
    for name, values in raw[PRICES].mul(factor, axis=0).assign(factor=factor).items():
        np.array([0, *values], "<f4").tofile(folder / "features" / "sh600519" / f"{name}.day.bin")
    for spec, settings in [
        ("600519", DataSettings(qlib=str(folder))),
        (str(folder), DataSettings(symbol="sh600519")),
    ]:
        (series,) = load(*expand([spec], settings), settings, store=tmp_path, now=NOW)
        assert series.symbol == "600519.SH"
        assert np.allclose(series.bars[[*PRICES, "factor"]], raw[[*PRICES, "factor"]])
    assert len(read_bars(folder, "600519.SH")) == 40
    with pytest.raises(DataError, match=r"has no bars of 600036\.SH"):
        load("600036", DataSettings(qlib=str(folder)), store=tmp_path, now=NOW)
    with pytest.raises(DataError, match="Choose one of its codes"):
        read_bars(folder)
