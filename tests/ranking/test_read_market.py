import numpy as np
import pandas as pd
import pytest
from markets import long_table, market_from, spans_of, stocks, write_market, write_qlib

import imfcast

BARS = stocks(6, 30, start="2021-12-13")
BARS["600001.SH"].iloc[20:, :4] /= 2
BARS["600001.SH"].iloc[20:, -1] = 2.0
BARS["600002.SH"] = BARS["600002.SH"].drop(BARS["600002.SH"].index[[0, 1, 10, 11]])
DAYS = BARS["600000.SH"].index


def assert_same_bars(found, expected, rtol=1e-9):
    assert found.panel.symbols == expected.panel.symbols
    np.testing.assert_array_equal(found.listed, expected.listed)
    for name, values in expected.panel.bars.items():
        np.testing.assert_allclose(found.panel.bars[name], values, rtol, err_msg=name)


@pytest.mark.parametrize("split", ["file", "ts_code", "year", "trade_date", "name of the file"])
def test_tables_give_one_market_however_they_are_split(tmp_path, split):
    rows = long_table(BARS).sample(frac=1, random_state=0)
    keys = {
        "file": rows["ts_code"].str[0],
        "year": rows["trade_date"].str[:4],
        "name of the file": rows["ts_code"],
    }
    for key, part in rows.groupby(keys.get(split, split)):
        part.drop(columns=["ts_code"] * (split == "name of the file")).to_csv(
            tmp_path / f"{key}.csv", index=False
        )
    spans_of(BARS).to_csv(tmp_path / "csi300.csv", index=False)
    assert_same_bars(imfcast.read_market(tmp_path, "csi300"), market_from(BARS))


def test_a_qlib_folder_gives_the_quoted_prices_and_its_own_lists(tmp_path):
    first, second = list(BARS)[:4], [*list(BARS)[4:], "000905.SH"]
    write_qlib(tmp_path, BARS, {"csi300": spans_of(first), "csi500": spans_of(second)})
    assert_same_bars(imfcast.read_market(tmp_path, "csi800"), market_from(BARS), rtol=1e-6)
    wider = imfcast.read_market(tmp_path, "csi300", train_on=["csi300", "csi500"])
    assert wider.listed[-1].tolist() == [True] * 4 + [False] * 2 and wider.trained.all()
    (tmp_path / "calendars" / "day.txt").write_text("2021-12-13\n")
    with pytest.raises(imfcast.DataError, match="does not fit calendars"):
        imfcast.read_market(tmp_path, "csi300")


@pytest.mark.parametrize(
    "text",
    [
        "symbol,start,end\n600000.SH,2021-12-14,2021-12-15\n600000.SH,2021-12-17,\n600001.SH,2021-12-16,2021-12-16\n",
        "代码,纳入日期,剔除日期\n600000,20211214,20211215\n600000,20211217,99991231\n600001,20211216,20211216\n",
        "index_code,con_code,trade_date,weight\n"
        "399300.SZ,600000.SH,20211214,1\n399300.SZ,600001.SH,20211216,1\n399300.SZ,600000.SH,20211217,1\n",
    ],
    ids=["spans", "in Chinese", "dated lists"],
)
def test_a_stock_is_a_member_from_its_start_to_its_end_and_may_come_back(tmp_path, text):
    bars, members = write_market(tmp_path, BARS)
    members.write_text(text, encoding="gb18030")
    listed = imfcast.read_market(bars, members).listed
    assert listed[:6].T.tolist() == [[0, 1, 1, 0, 1, 1], [0, 0, 0, 1, 0, 0]] and listed[-1, 0]


def test_members_without_dates_are_taken_with_a_warning(tmp_path):
    bars, members = write_market(tmp_path, BARS)
    members.write_text("code,name\n600000,浦发银行\n600001,邯郸钢铁\n", encoding="utf-8")
    with pytest.warns(imfcast.ImfcastWarning, match="without dates"):
        market = imfcast.read_market(bars, members)
    assert market.listed.all() and market.names["600000.SH"] == "浦发银行"


def test_every_result_says_how_much_of_the_market_is_missing(tmp_path):
    bars, members = write_market(tmp_path, BARS)
    spans_of([*BARS, "600006.SH", "600007.SH"]).to_csv(members, index=False)
    market = imfcast.read_market(bars, members)
    ranks = imfcast.rank(market, test_start=DAYS[10], model="reversal")
    for result in (ranks, imfcast.score_ranks(ranks, market), imfcast.simulate(ranks, market)):
        said = result.attrs["coverage"]
        assert said.startswith("26.2% of member-days had no bar. 2 member(s) have no bars at all (25.0%")
        assert "delisted" in said


def test_the_prices_are_checked_and_one_wild_last_bar_does_not_stop_the_market(tmp_path):
    faulty = {symbol: bars.copy() for symbol, bars in BARS.items()}
    faulty["600003.SH"].iloc[15, :4] *= 10
    faulty["600004.SH"].iloc[-1, :4] *= 100
    with pytest.warns(imfcast.ImfcastWarning, match=r"60000[34]\.SH") as caught:
        market = imfcast.read_market(*write_market(tmp_path, faulty))
    assert len(caught) == 2
    assert np.argwhere(~market.panel.traded[:, 3:]).tolist() == [[15, 0], [29, 1]]


def test_a_stock_that_cannot_be_read_is_left_out_unless_most_are(tmp_path):
    weekly = {symbol: bars[::5] for symbol, bars in BARS.items()}
    with pytest.warns(imfcast.ImfcastWarning, match="600003.SH is left out.*weekly"):
        market = imfcast.read_market(*write_market(tmp_path, BARS | {"600003.SH": weekly["600003.SH"]}))
    assert market.panel.traded.any(axis=0).tolist() == [True, True, True, False, True, True]
    with pytest.raises(imfcast.DataError, match="weekly"):
        imfcast.read_market(*write_market(tmp_path, weekly))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\nx,y\n", "no symbol column"),
        (
            "symbol,start,end\n600000.SH,2021-01-01,2020-01-01\n",
            "line 2: the membership ends before it starts",
        ),
        ("symbol,start,end\n600000.SH,someday,\n", "cannot read 'someday' as a date"),
        ("symbol,start,end\n600999.SH,2021-01-01,\n", "no bars of any member"),
    ],
)
def test_bad_members_are_refused_with_the_cause(tmp_path, text, message):
    bars, members = write_market(tmp_path, BARS)
    members.write_text(text)
    with pytest.raises(imfcast.DataError, match=message):
        imfcast.read_market(bars, members)


def test_what_is_not_there_is_named(tmp_path):
    bars, members = write_market(tmp_path, BARS)
    for arguments, message in (
        ((tmp_path / "none", members), "no file or folder"),
        ((bars, "csi301"), "one of csi300, csi500"),
        ((bars, "sse50"), "no list of sse50's members"),
        ((pd.DataFrame(), members), "takes the paths"),
    ):
        with pytest.raises(imfcast.InputError, match=message):
            imfcast.read_market(*arguments)
