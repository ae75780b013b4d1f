"""The real SDKs against servers on loopback that speak their protocols."""

import pickle
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from loopback.baostock import BaostockServer
from loopback.market import PRICES, Market, split, walk
from loopback.tushare import TushareServer

from imfcast.data.load import load
from imfcast.data.settings import DataSettings
from imfcast.data.sources import baostock as baostock_source
from imfcast.data.sources import pacing
from imfcast.data.sources.source import TransientError
from imfcast.data.sources.tushare import base_url, find_token, require_own_address
from imfcast.errors import DataError, ServiceError, SettingsError

STOCK, INDEX, FUND = "600519.SH", "000300.SH", "510300.SH"
DAYS = pd.bdate_range("2026-01-05", "2027-03-31")


def at(moment):
    return datetime.fromisoformat(moment).replace(tzinfo=ZoneInfo("Asia/Shanghai"))


def said(series):
    return " ".join(notice.en for notice in series.notices)


def returns(bars):
    return np.diff(np.log(bars["close"] * bars.get("factor", 1.0)))


@pytest.fixture
def market():
    bars = {code: walk(DAYS, seed) for seed, code in enumerate((STOCK, INDEX, FUND))}
    return Market(bars, names={STOCK: "贵州茅台", INDEX: "沪深300", FUND: "沪深300ETF"})


@pytest.fixture
def baostock(market):
    with BaostockServer(market) as server:
        yield server


@pytest.fixture
def tushare(market, monkeypatch):
    with TushareServer(market) as server:
        monkeypatch.setenv("TUSHARE_TOKEN", server.token)
        yield server


@pytest.fixture(params=["tushare", "baostock"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def get(tmp_path):
    def get(code, *servers, now="2026-11-20 19:30", as_of=None, **settings):
        pointed = {key: value for server in servers for key, value in server.settings.items()}
        (series,) = load(code, DataSettings(**pointed | settings), store=tmp_path, now=at(now), as_of=as_of)
        return series

    return get


@pytest.fixture
def waits(monkeypatch):
    waits = []
    clock = SimpleNamespace(sleep=waits.append, monotonic=lambda: sum(waits), time=time.time)
    monkeypatch.setattr(pacing, "time", clock)
    monkeypatch.setattr(pacing, "_down", {})
    return waits


@pytest.mark.parametrize("code", [STOCK, INDEX, FUND])
def test_a_code_gives_its_bars_its_name_and_its_source(get, server, market, code, capsys):
    series = get(code, server)
    expected = market.bars[code].loc[:"2026-11-20"]
    pd.testing.assert_frame_equal(series.bars[[*PRICES, "volume"]], expected)
    assert np.allclose(series.bars["amount"], expected["volume"] * expected["close"])
    assert (series.symbol, series.name, series.notices) == (code, market.names[code], ())
    assert series.source == ("tushare" if isinstance(server, TushareServer) else "baostock")
    assert pickle.loads(pickle.dumps(series)).calendar == series.calendar
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("days", [4000, 4500])
def test_a_history_longer_than_a_page_arrives_whole(get, server, market, days):
    code = FUND if isinstance(server, TushareServer) else STOCK
    market.bars[code] = split(walk(pd.bdate_range(end="2026-11-20", periods=days)), "2012-03-01", 2)
    bars = get(code, server).bars
    assert bars["close"].equals(market.bars[code]["close"])
    assert np.allclose(bars["factor"], market.bars[code]["factor"])


def test_an_ordinary_evening_costs_one_call(get, server):
    get(STOCK, server, now="2026-11-19 19:30")
    server.calls.clear()
    assert get(STOCK, server).bars.index[-1] == pd.Timestamp("2026-11-20")
    assert len(server.calls) == 1


def test_a_split_between_evenings_leaves_the_past_unchanged(get, server, market):
    market.bars[STOCK] = split(market.bars[STOCK], "2026-11-20", 2)
    before, after = get(STOCK, server, now="2026-11-19 19:30").bars, get(STOCK, server).bars
    pd.testing.assert_frame_equal(after.iloc[:-1], before, check_exact=True)
    assert after["factor"].iloc[-1] == pytest.approx(2)
    assert not after["bridged"].any()
    server.calls.clear()
    assert get(STOCK, server, now="2026-11-23 19:30").bars["factor"].iloc[-1] == pytest.approx(2)
    assert len(server.calls) == 1


def test_a_split_during_a_suspension_is_no_price_move(get, server, market):
    traded = market.bars[STOCK].drop(pd.bdate_range("2026-06-01", "2026-06-30")).loc[:"2026-11-20"]
    market.bars[STOCK] = split(traded, "2026-06-15", 1.5)
    assert np.allclose(returns(get(STOCK, server).bars), returns(traded), atol=1e-3)


def test_a_correction_in_the_overlap_refreshes_the_whole_history(get, server, market):
    get(STOCK, server, now="2026-11-19 19:30")
    market.bars[STOCK].loc[pd.to_datetime(["2026-02-02", "2026-11-17"]), "high"] += 1
    series = get(STOCK, server)
    assert series.bars["high"].equals(market.bars[STOCK].loc[:"2026-11-20", "high"])
    assert "corrected" in said(series)


def test_todays_bar_is_neither_used_nor_stored_before_the_close(get, server):
    assert get(STOCK, server, now="2026-11-20 14:59").bars.index[-1] == pd.Timestamp("2026-11-19")
    server.down = True
    assert get(STOCK, server).bars.index[-1] == pd.Timestamp("2026-11-19")


def test_a_late_bar_is_reported_and_then_picked_up(get, server, market):
    market.late[STOCK] = date(2026, 11, 19)
    assert "no bar for the 1 session(s) after 2026-11-19" in said(get(STOCK, server))
    market.late.clear()
    assert get(STOCK, server, now="2026-11-20 20:00").bars.index[-1] == pd.Timestamp("2026-11-20")


def test_an_outage_falls_back_on_the_store_and_says_how_old_it_is(get, server, market):
    fresh = get(STOCK, server)
    server.down = True
    stale = get(STOCK, server, now="2026-11-25 19:30")
    pd.testing.assert_frame_equal(stale.bars, fresh.bars)
    assert (stale.name, stale.calendar) == (fresh.name, fresh.calendar)
    assert "end on 2026-11-20 (5 day(s) old" in said(stale)
    with pytest.raises(ServiceError, match=r"No bars of 000300\.SH are stored"):
        get(INDEX, server)


def test_as_of_sees_nothing_later_and_needs_no_call_once_stored(get, server, market):
    market.bars[STOCK] = split(market.bars[STOCK], "2026-07-01", 2)
    first = get(STOCK, server, as_of=date(2026, 6, 30))
    server.calls.clear()
    pd.testing.assert_frame_equal(get(STOCK, server, as_of=date(2026, 6, 30)).bars, first.bars)
    assert first.bars.index[-1] == pd.Timestamp("2026-06-30")
    assert set(first.bars["factor"]) == {1.0}
    assert server.calls == []


def test_an_unknown_code_is_the_users_error(get, server):
    with pytest.raises(DataError, match=r"no bars for 600001\.SH: the code is unknown"):
        get("600001", server, source=type(server).__name__.removesuffix("Server").lower())


def test_the_sources_calendar_dates_days_beyond_the_packaged_one(get, server, market):
    market.holidays = {date(2027, 1, 1), date(2027, 1, 4)}
    calendar = get(STOCK, server, now="2026-12-31 19:30").calendar
    dates, estimated = calendar.next_sessions(np.array(["2026-12-31"], "datetime64[D]"), 1)
    assert (str(dates[0, 0]), estimated.any()) == ("2027-01-05", False)


def test_a_coming_year_without_holidays_is_not_taken_as_published(get, server):
    calendar = get(STOCK, server, now="2026-12-31 19:30").calendar
    dates, _ = calendar.next_sessions(np.array(["2026-12-31"], "datetime64[D]"), 1)
    assert str(dates[0, 0]) == "2027-01-04"


def test_a_damaged_store_is_fetched_again(get, server, tmp_path):
    whole = get(STOCK, server)
    for path in [*tmp_path.rglob("*.parquet"), *tmp_path.rglob("*.json"), *tmp_path.rglob("*.times")]:
        path.write_bytes(path.read_bytes()[:13])
    again = get(STOCK, server)
    pd.testing.assert_frame_equal(again.bars, whole.bars)
    assert again.name == whole.name


def test_a_history_that_shrinks_does_not_replace_the_stored_one(get, server, market):
    whole = get(STOCK, server)
    market.published = date(2026, 11, 10)
    series = get(STOCK, server)
    pd.testing.assert_frame_equal(series.bars, whole.bars)
    assert "left out 8 bars" in said(series)


def test_parallel_tasks_each_get_their_own_bars(get, server, market):
    market.bars = {f"60000{n}.SH": walk(DAYS, n) for n in range(6)}
    codes = [*market.bars] * 2
    with ThreadPoolExecutor(6) as pool:
        loaded = list(pool.map(lambda code: get(code, server), codes))
    for code, series in zip(codes, loaded, strict=True):
        assert series.bars["close"].equals(market.bars[code].loc[:"2026-11-20", "close"])
    assert sum(call[0] in ("trade_cal", "query_trade_dates") for call in server.calls) == 1


def test_two_processes_share_a_new_store_and_follow_the_environment(baostock, tmp_path, monkeypatch):
    monkeypatch.setenv("IMFCAST_BAOSTOCK_ADDRESS", baostock.address)
    script = (
        "import sys, datetime, pathlib; from imfcast.data.load import load, DataSettings;"
        "now = datetime.datetime.fromisoformat('2026-11-20T19:30+08:00');"
        "print(len(load('sh000300', DataSettings(), store=pathlib.Path(sys.argv[1]), now=now)[0].bars))"
    )
    command = [sys.executable, "-c", script, str(tmp_path)]
    runs = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) for _ in "ab"
    ]
    assert [run.communicate()[0] for run in runs] == [f"{(DAYS <= '2026-11-20').sum()}\n"] * 2
    assert [call[3] for call in baostock.calls if "k_data" in call[0]] == ["1990-12-01", "2026-11-09"]


def test_a_service_that_times_out_is_left_alone_for_two_minutes(waits):
    def request():
        waits.append(60)
        raise TransientError("timed out")

    for pause, tries in ((0, 1), (119, 1), (2, 2)):
        waits.append(pause)
        with pytest.raises(ServiceError, match="timed out"):
            pacing.with_retries(request, "service", DataSettings(retries=0))
        assert waits.count(60) == tries


class TestTushare:
    def test_a_free_token_gets_factors_from_pre_close_and_its_refusals_are_remembered(
        self, get, tushare, baostock, market
    ):
        tushare.free, market.holidays = True, {date(2027, 1, 1)}
        market.bars[STOCK] = split(market.bars[STOCK], "2026-06-15", 1.02)
        series = get(STOCK, tushare, baostock, now="2026-11-19 19:30")
        assert (series.source, series.name) == ("tushare", None)
        assert series.bars["factor"].iloc[-1] == pytest.approx(1.02)
        assert baostock.methods == ["query_trade_dates"]
        tushare.calls.clear()
        market.bars["600000.SH"] = walk(DAYS)
        get(STOCK, tushare, baostock)
        get("600000.SH", tushare, baostock)
        assert set(tushare.endpoints) == {"daily"}

    def test_a_series_that_the_token_may_not_read_comes_from_baostock(self, get, tushare, baostock):
        tushare.free = True
        series = get(INDEX, tushare, baostock)
        assert (series.source, series.name) == ("baostock", "沪深300")
        assert "comes from baostock" in said(series)
        get(INDEX, tushare, baostock, now="2026-11-23 19:30")
        assert tushare.endpoints == ["index_daily"]

    @pytest.mark.parametrize("quota", ["1次/小时", "5次/天", "1次/分钟"])
    def test_a_throttled_token_gets_every_symbol_without_waiting(
        self, get, tushare, baostock, market, waits, quota
    ):
        tushare.throttle = quota
        market.bars = {f"60000{n}.SH": split(walk(DAYS, n), "2026-06-15", 1.02) for n in range(4)}
        market.bars |= {f"00030{n}.SH": walk(DAYS, n) for n in range(4)}
        for code, bars in market.bars.items():
            series = get(code, tushare, baostock, retry_wait=1)
            assert series.bars["close"].equals(bars.loc[:"2026-11-20", "close"])
            assert series.bars["factor"].iloc[-1] == pytest.approx(1.02 if "factor" in bars else 1)
        assert waits == [] and series.source == "baostock"
        assert all(
            tushare.endpoints.count(name) <= int(quota[0]) + 1 for name in ("adj_factor", "index_daily")
        )
        tushare.calls.clear()
        assert get(code, tushare, baostock, now="2026-12-20 19:30").source == "baostock"

    def test_factors_names_and_the_calendar_never_fail_a_fetch(self, get, tushare, market, waits):
        market.bars[STOCK] = split(market.bars[STOCK], "2026-06-15", 1.02)
        tushare.failures = [None, None, *[500] * 99]
        assert get(STOCK, tushare, source="tushare").bars["factor"].iloc[-1] == pytest.approx(1.02)

    def test_a_series_that_one_source_lacks_comes_from_the_other(self, get, tushare, baostock, market):
        market.bars["900901.SH"] = walk(DAYS)
        tushare.market = Market()
        assert get("900901.SH", tushare, baostock).source == "baostock"
        tushare.market, market.bars["000688.SH"] = market, walk(DAYS)
        tushare.throttle = "5次/天"
        tushare.calls += [("index_daily", {})] * 5
        get(INDEX, tushare, baostock)
        tushare.calls.clear()
        assert get("000688.SH", tushare, baostock, now="2026-11-30 19:30").source == "tushare"

    def test_a_spent_quota_falls_back_on_the_store(self, get, tushare):
        get(STOCK, tushare)
        tushare.failures = ["day-limit"]
        assert "using stored bars" in said(get(STOCK, tushare, now="2026-11-23 19:30", source="tushare"))

    @pytest.mark.parametrize(
        ("now", "last"), [("2026-11-20 04:59", "2026-11-18"), ("2026-11-20 05:00", "2026-11-19")]
    )
    def test_an_index_abroad_comes_from_index_global_once_it_has_closed(
        self, get, tushare, market, now, last
    ):
        market.bars["SPX.GI"] = walk(DAYS, 7)
        series = get("spx.gi", tushare, now=now)
        assert series.bars["close"].equals(market.bars["SPX.GI"].loc[:last, "close"])
        assert (series.symbol, series.calendar.timezone) == ("SPX.GI", "America/New_York")
        assert set(tushare.endpoints) == {"index_global"}

    def test_only_the_machines_own_address_is_allowed_to_a_run(self, monkeypatch):
        own = DataSettings(tushare_url="http://127.0.0.1:9/config")
        for url in (None, "https://api.tushare.pro/dataapi/", "http://127.0.0.1:9/dataapi", own.tushare_url):
            require_own_address(DataSettings(tushare_url=url), lambda: own)
        with pytest.raises(SettingsError, match=r"cannot choose data\.tushare_url"):
            require_own_address(DataSettings(tushare_url="http://127.0.0.1:9/other"), lambda: own)

    def test_too_few_points_is_an_error_for_one_who_insists_on_tushare(self, get, tushare):
        tushare.free = True
        with pytest.raises(DataError, match="too few points for index_daily"):
            get(INDEX, tushare, source="tushare")
        tushare.free = False
        assert get(INDEX, tushare, source="tushare").source == "tushare"

    def test_a_bad_token_is_not_retried_or_passed_over(self, get, tushare, baostock):
        tushare.token = "another"
        with pytest.raises(SettingsError, match="does not accept the token"):
            get(STOCK, tushare, baostock)
        assert (len(tushare.calls), baostock.calls) == (1, [])

    def test_no_token_is_an_error_for_one_who_insists_on_tushare(self, get):
        with pytest.raises(SettingsError, match="Set TUSHARE_TOKEN"):
            get(STOCK, source="tushare")

    @pytest.mark.parametrize("failure", [403, 429, 502, "drop", "garbage"])
    def test_a_transport_error_is_retried_with_back_off_and_is_never_no_data(
        self, get, tushare, waits, failure
    ):
        tushare.failures = [failure] * 4
        with pytest.raises(ServiceError):
            get(STOCK, tushare, retry_wait=1)
        assert waits == [1, 2, 4]
        assert get(STOCK, tushare).name == "贵州茅台"

    def test_once_it_is_down_the_rest_of_a_watchlist_does_not_wait(self, get, tushare, waits):
        tushare.down = True
        for code in (STOCK, INDEX, FUND):
            with pytest.raises(ServiceError):
                get(code, tushare)
        assert len(tushare.calls) == 4 + 1 + 1

    def test_a_silent_server_times_out(self, get, tushare):
        tushare.failures = ["hang"]
        with pytest.raises(ServiceError, match="Timeout"):
            get(STOCK, tushare, timeout=0.2, retries=0)

    def test_a_minutes_limit_is_waited_out_but_a_days_is_not(self, get, tushare, waits):
        tushare.failures = ["minute-limit", "minute-limit-reworded"]
        assert get(STOCK, tushare, retry_wait=1).notices == ()
        tushare.failures = ["day-limit"]
        with pytest.raises(ServiceError, match="hourly or daily"):
            get(INDEX, tushare, retry_wait=1, source="tushare")
        assert waits == [15, 30]

    def test_a_failed_page_fails_the_whole_history(self, get, tushare, tmp_path):
        tushare.caps["daily"], tushare.failures = 100, [None, 500]
        with pytest.raises(ServiceError):
            get(STOCK, tushare, retries=0)
        assert list(tmp_path.rglob("*.parquet")) == []

    def test_a_factor_that_is_late_for_an_ex_date_yields_to_pre_close(
        self, get, tushare, market, monkeypatch
    ):
        market.bars[STOCK] = split(market.bars[STOCK], "2026-11-20", 2)
        table = tushare.table
        monkeypatch.setattr(tushare, "table", lambda *asked: table(*asked).assign(adj_factor=1.0))
        assert get(STOCK, tushare).bars["factor"].iloc[-1] == pytest.approx(2)

    def test_an_index_with_no_open_high_or_low_is_close_only(self, get, tushare, market):
        market.bars[INDEX][["open", "high", "low"]] = np.nan
        series = get(INDEX, tushare)
        assert not series.has_range
        assert series.bars["open"].equals(series.bars["close"])

    def test_the_token_is_in_no_error_notice_or_file(self, get, tushare, tmp_path):
        get(STOCK, tushare)
        tushare.failures = ["echo", "echo"]
        stale = get(STOCK, tushare)
        with pytest.raises(ServiceError, match=r"内部错误 \*\*\*") as raised:
            get(INDEX, tushare)
        assert tushare.token not in "".join(traceback.format_exception(raised.value))
        written = [path.read_bytes() + bytes(path) for path in tmp_path.rglob("*") if path.is_file()]
        assert not any(tushare.token.encode() in data for data in [pickle.dumps(stale), *written])

    def test_the_token_is_found_where_the_sdk_looks(self, tmp_path, monkeypatch):
        monkeypatch.setattr(Path, "home", lambda: tmp_path)
        assert find_token() is None
        (tmp_path / "tk.csv").write_text("token\nsaved\n")
        assert find_token() == "saved"
        monkeypatch.setenv("TS_TOKEN", "short")
        assert find_token() == "short"
        monkeypatch.setenv("TUSHARE_TOKEN", "long ")
        assert find_token() == "long"

    def test_plain_http_leaves_this_machine_only_for_one_who_insists(self, monkeypatch):
        monkeypatch.delenv("IMFCAST_TUSHARE_URL")
        assert base_url(DataSettings()).startswith("https://")
        url = "http://mirror.invalid/dataapi"
        with pytest.raises(SettingsError, match="unencrypted"):
            base_url(DataSettings(tushare_url=url))
        assert base_url(DataSettings(tushare_url=url, tushare_allow_http=True)) == url
        with pytest.raises(SettingsError, match="not a web address"):
            base_url(DataSettings(tushare_url="mirror.invalid"))

    def test_calls_are_paced_to_the_limit(self, get, tushare, monkeypatch):
        clock = SimpleNamespace(now=1000.0)
        clock.time, clock.sleep = (
            lambda: clock.now,
            lambda seconds: setattr(clock, "now", clock.now + seconds),
        )
        clock.monotonic = clock.time
        monkeypatch.setattr(pacing, "time", clock)
        for _ in range(4):
            get(INDEX, tushare, tushare_calls_per_minute=2)
        assert tushare.endpoints.count("index_daily") == 5
        assert clock.now == pytest.approx(1000 + 2 * pacing.WINDOW)

    def test_threads_share_one_allowance(self, tmp_path, monkeypatch):
        def refuse(_):
            raise TimeoutError

        monkeypatch.setattr(pacing, "time", SimpleNamespace(time=lambda: 1000.0, sleep=refuse))
        with ThreadPoolExecutor(8) as pool:
            turns = [pool.submit(pacing.wait_for_turn, tmp_path / "calls", 5) for _ in range(12)]
        assert sum(turn.exception() is None for turn in turns) == 5


class TestBaostock:
    @pytest.mark.parametrize("failure", ["drop", "half", "garbage", "error", "hang"])
    def test_a_short_read_is_an_error(self, get, baostock, market, tmp_path, failure, capsys):
        market.bars[STOCK] = walk(pd.bdate_range(end="2026-11-20", periods=2100))
        baostock.failures = [None, failure]
        with pytest.raises(ServiceError, match="baostock"):
            get(STOCK, baostock, retries=0, timeout=1 if failure == "hang" else 60)
        assert list(tmp_path.rglob("*.parquet")) == []
        assert capsys.readouterr().out == ""

    def test_a_failure_is_retried(self, get, baostock, waits):
        baostock.failures = ["drop", "error"]
        assert get(STOCK, baostock, retry_wait=1).notices == ()
        assert waits == [1, 2]

    def test_a_watchlist_logs_in_once_and_again_after_an_idle_connection_is_dropped(self, get, baostock):
        for code in (STOCK, INDEX, FUND):
            get(code, baostock)
        assert baostock.logins == 1
        baostock.failures = ["drop"]
        assert get(STOCK, baostock, retries=0).notices == ()
        assert baostock.logins == 2

    def test_an_expired_session_logs_in_again(self, get, baostock):
        get(STOCK, baostock)
        baostock.failures = ["expire"]
        assert get(INDEX, baostock, retries=0).notices == () and not baostock.banned

    def test_it_hangs_up_after_fetching(self, get, baostock):
        get(STOCK, baostock)
        for _ in range(300):
            time.sleep(0.1 * bool(baostock.sessions))
        assert not baostock.sessions

    def test_processes_of_several_workspaces_never_hold_two_connections(
        self, baostock, tmp_path, monkeypatch
    ):
        monkeypatch.setenv("IMFCAST_BAOSTOCK_ADDRESS", baostock.address)
        script = (
            "import sys, datetime, pathlib; from imfcast.data.load import load, DataSettings;"
            "now = datetime.datetime.fromisoformat('2026-11-20T19:30+08:00');"
            "load('sh000300', DataSettings(), store=pathlib.Path(sys.argv[1]), now=now); print(flush=True); input()"
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        runs = [subprocess.Popen([sys.executable, "-c", script, tmp_path / name], **pipes) for name in "ab"]
        assert [run.stdout.readline() for run in runs] == ["\n"] * 2
        for run in runs:
            run.communicate("\n")
        assert baostock.logins >= 2 and not baostock.banned

    def test_the_first_ban_stops_all_logins_for_six_hours_and_is_named(self, get, baostock):
        baostock.banned = True
        for code in (STOCK, INDEX, FUND):
            with pytest.raises(ServiceError, match=r"banned this user.*before 2026-11-21 01:30"):
                get(code, baostock)
        assert baostock.logins == 1
        baostock.banned = False
        assert get(STOCK, baostock, now="2026-11-21 01:31").source == "baostock"

    def test_it_stops_short_of_the_days_limit_on_requests(self, get, baostock, monkeypatch):
        monkeypatch.setattr(baostock_source, "_QUERIES_A_DAY", 3)
        get(STOCK, baostock)
        with pytest.raises(ServiceError, match="as often as it allows"):
            get(INDEX, baostock)
        assert len(baostock.calls) == 3

    def test_a_beijing_code_asks_for_a_token(self, get, baostock):
        with pytest.raises(DataError, match="Shanghai and Shenzhen only"):
            get("920002", baostock)

    def test_a_malformed_address_is_the_users_error(self, get):
        with pytest.raises(SettingsError, match="HOST:PORT"):
            get(STOCK, baostock_address="127.0.0.1")
