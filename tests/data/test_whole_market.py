"""An index's members and their bars from each source, against the servers on loopback."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from loopback.baostock import BaostockServer
from loopback.market import Market, split, walk
from loopback.tushare import TushareServer

from imfcast.data.calendar import last_closed_day
from imfcast.data.market.reading import MarketReader
from imfcast.data.settings import DataSettings
from imfcast.data.sources import whole_market
from imfcast.data.sources.store import Download, Store
from imfcast.errors import ServiceError

DAYS = pd.bdate_range("2026-10-08", "2026-12-15")
CODES = [f"60000{n}.SH" for n in range(6)]
INDEX, NEVER_LISTED = "000300.SH", "600009.SH"


@pytest.fixture
def market():
    bars = {code: walk(DAYS, seed) for seed, code in enumerate([*CODES, INDEX])}
    bars[CODES[0]] = split(bars[CODES[0]], "2026-11-23", 2)
    lists = {date(2026, 1, 1): [*CODES[:5], NEVER_LISTED], date(2026, 10, 26): [*CODES[1:], CODES[0]]}
    return Market(bars, names={CODES[0]: "浦发银行"}, members={"csi300": lists})


@pytest.fixture(params=["tushare", "baostock"])
def server(request, market, monkeypatch):
    with (TushareServer if request.param == "tushare" else BaostockServer)(market) as server:
        if request.param == "tushare":
            monkeypatch.setenv("TUSHARE_TOKEN", server.token)
        server.settings |= {"source": request.param, "retries": 0}
        yield server


@pytest.fixture
def read(server, tmp_path):
    def read(day="2026-11-20"):
        now = datetime.fromisoformat(f"{day}T19:30+08:00")
        download = Download(Store(tmp_path, now), DAYS[0].date(), last_closed_day(now), read.shown.append)
        reader = MarketReader(None, DataSettings(**server.settings), now, None, download)
        members = reader.members("csi300")
        pool, notices = reader.series(members, ["csi300"])
        return members, {series.symbol: series.bars for series in pool}, " ".join(map(str, notices))

    read.shown = []
    return read


def stock_calls(server):
    """The calls for one stock's bars, and those for a day's whole market."""
    asked = [
        str(call)
        for call in server.calls
        if call[0] in ("daily", "query_history_k_data_plus", "query_daily_history_k_AStock")
    ]
    alone = sum("60000" in call for call in asked)
    return alone, sum("000300" not in call for call in asked) - alone


def test_members_are_dated_and_never_early(read, server):
    members, _, _ = read()
    days = np.array(["2026-10-08", "2026-10-23", "2026-11-02", "2026-11-20"], "datetime64[D]")
    mask = members.mask(days, [*CODES, NEVER_LISTED])
    assert mask[:, 5].tolist() == [False, False, True, True]
    assert mask[:, 6].tolist() == [True, True, False, False] and mask[:, :5].all()


def test_a_first_download_shows_progress_and_an_evening_is_one_call_a_day(read, server, market):
    _, bars, _ = read()
    assert set(bars) == {*CODES, INDEX} and stock_calls(server) == (7, 0)
    assert any("0 of 7 stocks" in line for line in read.shown)
    read("2026-11-23")
    server.calls.clear()
    _, bars, notices = read("2026-11-25")
    assert stock_calls(server) == (0, 2) and not notices
    for code, own in bars.items():
        true = market.bars[code].loc[:"2026-11-25"]
        assert own["close"].equals(true["close"]) and np.allclose(own["volume"], true["volume"])
        assert np.allclose(own["factor"], true.get("factor", 1.0))


def test_an_interrupted_download_resumes(read, server, monkeypatch):
    add, added = whole_market._Market._add_stock, []

    def failing(self, *arguments):
        server.down = len(added) == 4
        added.append(add(self, *arguments))

    with monkeypatch.context() as patched:
        patched.setattr(whole_market._Market, "_add_stock", failing)
        with pytest.raises(ServiceError, match="4 of 7 stocks are stored, and the next run goes on"):
            read()
    server.down = False
    server.calls.clear()
    assert set(read()[1]) == {*CODES, INDEX} and stock_calls(server)[0] == 3


def test_a_day_that_is_late_or_partly_there_is_asked_for_again(read, server, market):
    read("2026-11-19")
    market.late = dict.fromkeys(CODES[:4], date(2026, 11, 19))
    assert read()[1][CODES[0]].index[-1] == pd.Timestamp("2026-11-19")
    market.late.clear()
    assert read("2026-11-23")[1][CODES[0]].index.equals(market.bars[CODES[0]].loc[:"2026-11-23"].index)


def test_an_outage_uses_what_is_stored_and_says_so(read, server):
    read()
    server.down = True
    _, bars, notices = read("2026-11-24")
    assert bars[CODES[1]].index[-1] == pd.Timestamp("2026-11-20") and "stored bars" in notices


@pytest.mark.parametrize("server", ["tushare"], indirect=True)
def test_a_day_longer_than_a_reply_arrives_whole(read, server, monkeypatch):
    read("2026-11-19")
    server.caps["daily"] = 4
    monkeypatch.setattr("imfcast.data.sources.tushare._MARKET_CAP", 4)
    assert {bars.index[-1] for bars in read()[1].values()} == {pd.Timestamp("2026-11-20")}
