"""The reader, on files written here in the ways that terminals and spreadsheets write them."""

import io
import random
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st
from loopback.market import PRICES, walk

from imfcast.data.files import sizes
from imfcast.data.files.numbers import parse_number
from imfcast.data.files.reader import read_long
from imfcast.data.load import from_frame, load, read_bars, read_dated
from imfcast.data.settings import DataSettings
from imfcast.errors import DataError

BARS = walk(40, price=3200)
FIVE = [*PRICES, "volume"]
CLEAN = BARS.to_csv(lineterminator="\n")
CHINESE = ["日期", "开盘价(元)", "最高价(元)", "最低价(元)", "收盘价(元)", "成交量"]


@pytest.fixture
def read(tmp_path):
    def read(content, name="bars.csv", symbol=None, **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_bars(tmp_path / name, symbol, DataSettings(**settings))

    return read


def assert_same(bars, expected=BARS):
    pd.testing.assert_frame_equal(bars[FIVE], expected[FIVE], check_exact=True, check_freq=False)


def named(names, **options):
    return BARS.reset_index().set_axis(names, axis=1).to_csv(index=False, lineterminator="\n", **options)


def with_line(number, change):
    lines = CLEAN.splitlines()
    lines[number - 1] = ",".join(change(lines[number - 1].split(",")))
    return "\n".join(lines)


def notices(bars):
    return " ".join(bars.attrs["notices"])


SPELLINGS = {
    "clean": CLEAN,
    "crlf and empty rows": CLEAN.replace("\n", "\r\n\r\n,,,,,\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "upper case": CLEAN.upper(),
    "newest first": BARS[::-1].to_csv(),
    "row numbers": BARS.reset_index().to_csv(),
    "unnamed dates": BARS.rename_axis(None).to_csv(),
    "decimal commas": BARS.to_csv(sep=";", decimal=","),
    "quoted decimal commas": BARS.to_csv(decimal=","),
    "thousands": BARS.map("{:,.2f}".format).to_csv(),
    "thousands by points": BARS.map(lambda x: f"{x:_.2f}".replace(".", ",").replace("_", ".")).to_csv(
        sep=";"
    ),
    "aligned by spaces": BARS.reset_index().to_string(index=False),
    "title and footer": f"Close, by date\nExported,2024-01-01\n\n{CLEAN}Average,1,2,3,4,5\nSource: us\n",
    "header repeated": CLEAN + CLEAN,
    "units under the header": CLEAN.replace("\n", "\nday,yuan,yuan,yuan,yuan,shares\n", 1),
    "gbk with tabs": (named(CHINESE, sep="\t") + "数据来源:通达信\n").encode("gbk"),
    "utf-16": named(CHINESE, sep="\t").encode("utf-16"),
    "byte-order mark": named(CHINESE).encode("utf-8-sig"),
    "blanks in the header only": "  日期\t 开盘\t 最高\t 最低\t 收盘\t 成交量\n" + CLEAN.split("\n", 1)[1],
    "bilingual": named(
        ["日期Date", "开盘Open", "最高High", "最低Low", "收盘Close", "成交量（万手）Volume(M)"]
    ),
    "price for the close": named(["Date", "Open", "High", "Low", "Price", "Vol."]),
    "said to be unadjusted": named(["Date", "Open", "High", "Low", "Close (unadjusted)", "Volume"]),
    "adjusted volume too": BARS.assign(adjVolume=1.0).iloc[:, ::-1].to_csv(),
    "volume in wan": BARS.assign(volume=[f"{v / 1e4}万" for v in BARS["volume"]]).to_csv(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_reads_the_same_however_it_was_saved(read, spelling):
    assert_same(read(SPELLINGS[spelling]))


@pytest.mark.parametrize(
    "layout",
    [
        *(
            "%Y%m%d",
            "%Y%m%d.0",
            "%Y/%m/%d",
            "%Y年%m月%d日",
            "%Y-%m-%d,三",
            "%Y-%m-%d 星期日",
            "%Y.%m.%d 15:00",
        ),
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%y-%m-%d", "%m/%d/%y 3:00 PM", "%b %d, %Y", "%d-%b-%y"),
        *("%A, %d %B %Y", "%Y-%m-%d 00:00:00+08:00", "%Y-%m-%dT23:30:00-05:00"),
    ],
)
def test_dates_are_read_as_written(read, layout):
    assert_same(read(BARS.set_axis(BARS.index.strftime(layout)).to_csv()))


@pytest.mark.parametrize(
    "counts",
    [
        (BARS.index - pd.Timestamp("1899-12-30")).days,
        BARS.index.as_unit("s").asi8,
        BARS.index.as_unit("ms").asi8,
        [f"{int(day):,}" for day in BARS.index.strftime("%Y%m%d")],
    ],
)
def test_dates_may_be_numbers(read, counts):
    assert_same(read(BARS.set_axis(counts).rename_axis("date").to_csv()))


def test_day_and_month_that_nothing_settles_need_the_setting(read):
    text = BARS[:7].to_csv(date_format="%d/%m/%Y")
    with pytest.raises(DataError, match=r"order of day and month.*data\.date_order"):
        read(text)
    assert_same(read(text, date_order="dmy"), BARS[:7])


def test_a_comma_that_nothing_settles_needs_the_setting(read):
    text = "date;close\n2024-01-02;3,456\n2024-01-03;3,461\n"
    with pytest.raises(DataError, match=r"3,456.*data\.decimal"):
        read(text)
    assert read(text, decimal="comma")["close"].tolist() == [3.456, 3.461]
    assert read(text, decimal="point")["close"].tolist() == [3456, 3461]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *(("1.2亿", 1.2e8), ("3万亿", 3e12), ("60.13K", 60130), ("2.35M", 2.35e6), ("11.10B", 1.11e10)),
        *(
            ("+0.17%", 0.17),
            ("(5)", -5),
            ("−.5", -0.5),
            ("¥1,234.5", 1234.5),
            ("３．５", 3.5),
            ("3.1e+11", 3.1e11),
        ),
        *(("1,23", None), ("1.2.3", None), ("inf", None), ("about 5", None), ("9e999", None)),
    ],
)
def test_numbers_in_their_usual_dress(text, value):
    assert parse_number(text, ".") == value


@given(st.decimals(-(10**12), 10**12, places=3), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_grouped_number_reads_back(value, marks):
    text = f"{value:,f}".translate(str.maketrans(",.", marks))
    assert parse_number(text, marks[1]) == float(value)


@given(
    order=st.permutations(range(6)),
    rows=st.permutations(range(len(BARS))),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "gbk", "utf-16"]),
    comma=st.booleans(),
)
def test_no_order_of_rows_or_columns_changes_the_bars(
    tmp_path_factory, order, rows, separator, encoding, comma
):
    path = tmp_path_factory.getbasetemp() / "shuffled.txt"
    table = BARS.reset_index().set_axis(CHINESE, axis=1).iloc[list(rows), list(order)]
    table.to_csv(path, index=False, sep=separator, encoding=encoding, decimal="," if comma else ".")
    assert_same(read_bars(path))


@given(
    at=st.integers(0, len(CLEAN)), length=st.integers(0, 300), junk=st.text(',;"\n\t -.09aé万\0', max_size=6)
)
def test_a_mangled_file_gives_sound_bars_or_a_short_refusal(tmp_path_factory, at, length, junk):
    path = tmp_path_factory.getbasetemp() / "mangled.csv"
    path.write_text(CLEAN[:at] + junk + CLEAN[at + length :], encoding="utf-8")
    try:
        bars = read_bars(path)
    except DataError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert np.isfinite(bars[[*PRICES, "factor"]]).all(axis=None)
        assert (bars["low"] > 0).all() and bars.index.is_monotonic_increasing and bars.index.is_unique


def test_workbooks_and_parquet_are_known_by_their_content(read, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame([["Notes", "none"]]).to_excel(book, sheet_name="About", header=False, index=False)
        BARS.to_excel(book, sheet_name="600519.SH", startrow=2, startcol=1)
    bars = read((tmp_path / "book.xlsx").read_bytes(), "misnamed.csv")
    assert_same(bars)
    assert bars.attrs["symbol"] == "600519.SH"
    assert_same(read(BARS.to_parquet(), "bars.parquet"))
    assert_same(read(CLEAN, "text.xls"))


def test_bars_on_two_sheets_are_not_chosen_between(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name in ("one", "two"):
            BARS.to_excel(book, sheet_name=name)
    with pytest.raises(DataError, match=r"several sheets \(one, two\)"):
        read_bars(tmp_path / "book.xlsx")


def on(days):
    return walk(days).set_axis(days).rename_axis("date")


REFUSED = {
    "monthly bars": on(pd.date_range("2020-01-01", periods=30, freq="MS")).to_csv(date_format="%m/%d/%Y"),
    "holds monthly": on(pd.date_range("2020-01-01", periods=30, freq="MS")).to_csv(date_format="%Y-%m"),
    "weekly bars": BARS[::5].to_csv(),
    "intraday data": on(pd.date_range("2020-01-01", periods=90, freq="h")).to_csv(),
    "intraday bars, or several symbols": on(BARS.index.repeat(4)).to_csv(),
    "conflicting rows for 2021-01-04": CLEAN + "2021-01-04,1,1,1,1,1\n",
    "another time zone": BARS.tz_localize("Asia/Shanghai").tz_convert("UTC").to_csv(),
    "no close column among: date, open": BARS.drop(columns="close").to_csv(),
    "no date column": BARS.to_csv(index=False),
    "no row of column names": BARS[["open", "close", "volume"]].to_csv(header=False),
    "values do not show": BARS.assign(open=BARS["close"]).to_csv(header=False),
    "is JSON": BARS.to_json(orient="records", date_format="iso"),
    "JSON, which": BARS.to_json(date_format="iso"),
    "conflicting rows for 2021-02-26": CLEAN + "2021-02-26,3000,3300,2900,3100,1\n",
    "several columns for the close": named(["date", "open", "high", "close", "close", "volume"]),
    "do not enclose": named(["date", "open", "low", "high", "close", "volume"]),
    "line 9: cannot read 'oops' as a number in the column high": with_line(
        9, lambda f: [*f[:2], "oops", *f[3:]]
    ),
    "line 9: cannot read '2021-02-30' as a date": with_line(9, lambda f: ["2021-02-30", *f[1:]]),
    "line 41: cannot read 'today' as a date": with_line(41, lambda f: ["today", *f[1:]]),
    "line 2: cannot read '' as a date": with_line(2, lambda f: ["", *f[1:]]),
    "line 9 has 7 fields": with_line(9, lambda f: [f[0], "3", *f[1:]]),
    "line 41 has 5 fields": with_line(41, lambda f: [*f[:4], f[4][:2]]),
    "no rows": "date,close\n",
    "no day with a closing price": "date,close\n2024-01-02,\n",
    "is empty": "",
    "is damaged": BARS.to_parquet()[:500],
    "not text": bytes(range(256)) * 9,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_read_is_refused_by_name(read, cause):
    with pytest.raises(DataError, match=cause) as raised:
        read(REFUSED[cause])
    assert "bars.csv" in str(raised.value)


def workbook(**cells):
    book = openpyxl.load_workbook(io.BytesIO(saved_as_xlsx(BARS)))
    for place, value in cells.items():
        book.active[place] = value
    book.active["XFD1048576"].number_format = "0.0"  # a format alone takes no room
    book.save(data := io.BytesIO())
    return data.getvalue()


def saved_as_xlsx(table):
    table.to_excel(data := io.BytesIO())
    return data.getvalue()


def test_a_file_past_a_limit_is_refused(read, tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as huge:
        huge.truncate(51 * 2**20)
    with pytest.raises(DataError, match="51 MB, and the limit is 50 MB"):
        read_bars(tmp_path / "huge.csv")
    with pytest.raises(DataError, match="rows, and the limit is 1,000,000"):
        read(CLEAN + "\n" * 10**6)
    with pytest.raises(DataError, match="rows, and the limit is 1,000,000"):
        read(pd.DataFrame({"close": np.zeros(10**6 + 1)}).to_parquet())
    with pytest.raises(DataError, match="too many columns, and the limit is 5,000"):
        read(CLEAN.replace("\n", ",x" * 6000 + "\n", 1))
    monkeypatch.setattr(sizes, "_MAX_UNPACKED_MEGABYTES", 1)
    with zipfile.ZipFile(tmp_path / "dense.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("sheet.xml", bytes(2**21))
    with pytest.raises(DataError, match="2 MB unpacked"):
        read_bars(tmp_path / "dense.xlsx")


def test_a_stray_cell_is_read_past_or_refused_by_the_limit_on_cells(read):
    assert_same(read(workbook(CA900="note")))
    with pytest.raises(DataError, match="up to row 1,048,576 and column 79, and the limit is 10,000,000"):
        read(workbook(CA1048576="note"))


def saved_as_xls(table, **cells):
    book, as_date = xlwt.Workbook(), xlwt.easyxf(num_format_str="YYYY-MM-DD")
    page = book.add_sheet("bars")
    for column, name in enumerate(["date", *table]):
        page.write(0, column, name)
    for row, (day, *values) in enumerate(table.itertuples(), 1):
        page.write(row, 0, day.date(), as_date)
        for column, value in enumerate(values, 1):
            page.write(row, column, value)
    for text, place in cells.items():
        page.write(*place, text)
    book.save(data := io.BytesIO())
    return data.getvalue()


def test_an_xls_is_read_past_a_cell_in_its_furthest_corner(read):
    assert_same(read(saved_as_xls(BARS)))
    assert_same(read(saved_as_xls(BARS, note=(65535, 255))))


def test_an_xls_that_states_a_huge_size_or_whose_sectors_loop_does_not_take_the_memory(read):
    clean = saved_as_xls(BARS)
    size = clean.index(b"\x00\x02\x0e\x00") + 8  # in the sheet's DIMENSIONS record, its last row
    assert_same(read(clean[:size] + b"\xff\xff\xff\x7f" + clean[size + 4 :]))
    links = 512 * (1 + int.from_bytes(clean[76:80], "little"))
    with pytest.raises(DataError, match="is damaged"):
        read(clean[:links] + bytes(4) + clean[links + 4 :])


def test_trailing_delimiters_are_no_columns(read):
    long = walk(pd.bdate_range("2010-01-04", periods=3000))
    assert_same(read(long.to_csv(lineterminator="\n").replace("\n", "," * 100_000 + "\n", 1)), long)
    assert_same(read(CLEAN.replace("\n", "," * 16_000 + "\n")))


@pytest.mark.parametrize(
    "clean",
    [BARS.to_csv(header=False).encode(), BARS.to_parquet(), saved_as_xlsx(BARS), saved_as_xls(BARS)],
    ids=["headerless", "parquet", "xlsx", "xls"],
)
def test_a_mutated_file_is_read_or_refused(read, clean):
    draw, refused = random.Random(0), 0
    for _ in range(25):
        data, at = bytearray(clean), draw.randrange(len(clean))
        data[at : at + draw.choice([0, 1, 9, 200])] = draw.choice(
            [b"", b"\0", b'"', b",,", b"\n", b"-", b"9" * 30]
        )
        try:
            bars = read(bytes(data))
        except DataError:
            refused += 1
        else:
            assert (bars[PRICES] > 0).all(axis=None) and np.isfinite(bars["factor"]).all()
    assert refused


def test_tongdaxins_binary_file_is_refused_by_name(read):
    with pytest.raises(DataError, match=r"binary \.day format"):
        read(np.arange(320, dtype="<u4").tobytes(), "sh600519.day")


AMOUNT = (BARS["volume"] * BARS["close"]).round()
UNNAMED = {
    "tongdaxin": BARS.assign(amount=AMOUNT).to_csv(header=False, date_format="%Y/%m/%d")
    + "数据来源:通达信\n",
    "metatrader": BARS.assign(time="00:00")[["time", *FIVE]].to_csv(header=False, date_format="%Y.%m.%d"),
    "close second": BARS[["open", "close", "high", "low", "volume"]].to_csv(header=False, sep="\t"),
    "close first, newest first": BARS[["close", "high", "low", "open", "volume"]][::-1].to_csv(header=False),
    "amount first": BARS.assign(amount=AMOUNT)[[*PRICES, "amount", "volume"]].to_csv(
        header=False, date_format="%Y%m%d"
    ),
    "resset": named(["TrdDt", "OpPr", "HiPr", "LoPr", "ClPr", "TrdVol"]),
    "of the day": named(["时间", "今日开盘价", "当日最高", "当日最低", "当日收盘", "当天成交量"]),
    "tencent": BARS[["open", "close", "high", "low"]].assign(amount=BARS["volume"]).to_csv(),
    "last row twice": pd.concat(
        [BARS[:-1], BARS[-1:].assign(volume=100, close=BARS["open"].iloc[-1]), BARS[-1:]]
    ).to_csv(),
}


@pytest.mark.parametrize("layout", UNNAMED)
def test_columns_are_known_by_their_values_or_by_a_vendors_names(read, layout):
    assert_same(read(UNNAMED[layout]))


def test_an_amount_in_the_usual_order_is_no_volume(read):
    assert "volume" not in read(BARS[PRICES].assign(amount=AMOUNT).to_csv())


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
@pytest.mark.parametrize("start", ["1962-01-02", "1969-12-01", "1976-01-05", "1979-06-25"])
def test_early_unix_times_keep_their_order(read, start, unit):
    bars = walk(pd.bdate_range(start, periods=200))
    assert_same(read(bars.set_axis(bars.index.as_unit(unit).asi8).to_csv(index_label="date")), bars)


@pytest.mark.parametrize(
    ("symbol", "zone", "hour"),
    [
        ("600519.SH", "Asia/Shanghai", 0),
        ("SPX", "America/New_York", 20),
        ("SPX", "UTC", 0),
        ("0700.HK", "Asia/Hong_Kong", 0),
    ],
)
def test_times_in_utc_are_the_dates_of_the_symbols_market(read, symbol, zone, hour):
    utc = BARS.shift(hour, freq="h").tz_localize(zone).tz_convert("UTC")
    assert_same(read(utc.to_csv(), symbol=symbol))
    assert_same(
        read(utc.set_axis(utc.index.as_unit("ms").asi8).to_csv(index_label="timestamp"), symbol=symbol)
    )
    assert_same(from_frame(utc, symbol, DataSettings(), date(2021, 1, 12)).bars, BARS[:7])


def test_a_markets_own_closing_time_is_not_taken_for_utc(read):
    assert_same(read(BARS.shift(16, freq="h").to_csv(), symbol="0700.HK"))


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"encoding": "gbk"}], ids=str)
def test_a_markets_file_is_one_frame_with_settled_symbols(tmp_path, options):
    parts = {"600519": BARS.assign(名称="贵州茅台"), "000001": BARS.assign(名称="平安银行")}
    pd.concat(parts, names=["code"]).to_csv(tmp_path / "all.csv", **options)
    rows = read_long(tmp_path / "all.csv", DataSettings())
    assert rows["symbol"].tolist() == ["600519.SH"] * 40 + ["000001.SZ"] * 40
    assert_same(rows[40:].rename_axis("date"))
    BARS.to_csv(tmp_path / "sh600000_hfq.csv", **options)
    rows = read_long(tmp_path / "sh600000_hfq.csv", DataSettings())
    assert set(rows["symbol"]) == {"600000.SH"} and rows.attrs["adjusted"]


def test_a_setting_maps_unusual_names_and_outranks_the_usual_ones(read):
    text = named(["when", "open", "high", "low", "结算价", "volume"])
    assert_same(read(text, columns={"close": "结算价"}))
    assert_same(read(BARS.assign(settle=BARS["close"], close=1.0).to_csv(), columns={"close": "Settle"}))
    assert "no column setle" in notices(read(CLEAN, columns={"close": "setle"}))


@pytest.mark.parametrize(
    "marks",
    [
        dict.fromkeys(FIVE, np.nan),
        dict.fromkeys(FIVE, 0),
        dict.fromkeys(FIVE, "--"),
        {**dict.fromkeys(PRICES, BARS["close"].iloc[9]), "volume": 0},
        {**dict.fromkeys(PRICES, BARS["close"].iloc[9]), "volume": np.nan},
        {"tradestatus": 0},
        {"paused": 1},
    ],
)
def test_suspended_days_are_no_bars(read, marks):
    table = BARS.assign(**{flag: int(flag == "tradestatus") for flag in marks if flag not in FIVE}).astype(
        object
    )
    table.loc[BARS.index[10:13], list(marks)] = list(marks.values())
    assert_same(read(table.to_csv()), BARS.drop(BARS.index[10:13]))


def test_limit_days_without_a_range_are_bars(read):
    bars = BARS.copy()
    bars.iloc[-3:, :4] = np.round(bars["close"].iloc[-4] * 1.1 ** np.arange(1, 4), 2)[:, None]
    assert_same(read(bars.to_csv()), bars)


def test_a_constant_price_keeps_its_rows(read):
    assert len(read(BARS[["close"]].assign(close=10.0).to_csv())) == len(BARS)


@pytest.mark.parametrize("table", [BARS[PRICES], BARS.assign(volume=0), BARS.assign(volume="-")])
def test_a_missing_volume_is_left_out_and_reported(read, table):
    bars = read(table.to_csv())
    assert "volume" not in bars
    assert "has no volume" in notices(bars)


def test_a_close_only_file_has_no_range():
    series = from_frame(BARS[["close"]], None, DataSettings())
    assert not series.has_range and from_frame(BARS, None, DataSettings()).has_range
    assert series.bars[PRICES].eq(BARS["close"], axis=0).all(axis=None)


@pytest.mark.parametrize(
    ("field", "value", "notice"),
    [
        (1, "", "lacks an open"),
        (2, "3000", "widened"),
        (4, "n/a", "no close on 1 day"),
        (5, "-7", "negative on 1"),
    ],
)
def test_a_repair_is_reported_with_its_date(read, field, value, notice):
    bars = read(with_line(3, lambda fields: [*fields[:field], value, *fields[field + 1 :]]))
    assert notice in notices(bars) and "2021-01-05" in notices(bars)
    assert (bars["high"] >= bars[PRICES].max(axis=1)).all() and (bars["volume"] >= 0).all()


def test_other_numeric_columns_keep_their_names(read):
    bars = read(BARS.assign(**{"换手率%": "1.5%", "Mood": -0.25, "remark": "fine"}).reset_index().to_csv())
    assert list(bars) == [*FIVE, "factor", "bridged", "换手率%", "Mood"]
    assert bars.iloc[0, -2:].tolist() == [1.5, -0.25]


@pytest.mark.parametrize(
    ("name", "content", "symbol"),
    [
        ("SZ#000858.txt", CLEAN, "000858.SZ"),
        ("K线导出_600519_20240131.csv", CLEAN, "600519.SH"),
        ("000001.SS.csv", CLEAN, "000001.SH"),
        ("000001.csv", CLEAN, "000001"),
        ("report_201905.csv", CLEAN, "report_201905"),
        ("600519.csv", BARS.assign(code="sz.002594").to_csv(), "002594.SZ"),
        ("a.csv", BARS.assign(Stkcd=651).to_csv(), "000651.SZ"),
        ("a.csv", BARS.assign(指数代码="000905").to_csv(), "000905.SH"),
        ("a.csv", BARS.assign(股票代码="'000001", 名称="上证指数").to_csv(), "000001.SH"),
        ("a.csv", BARS.assign(股票代码="'000001", 名称="平安银行").to_csv(), "000001.SZ"),
        ("a.xls", f"     川能动力 (000155)\n{CLEAN}", "000155.SZ"),
        ("a.xls", f"上证指数（000001）\n{CLEAN}", "000001.SH"),
        ("H30269.CSI.csv", CLEAN, "H30269.CSI"),
        ("a.txt", f"000858 五 粮 液 日线 不复权\n{CLEAN}", "000858.SZ"),
        (
            "a.csv",
            CLEAN.replace("date", "Price").replace("\n", f"\nTicker{',^HSI' * 5}\nDate,,,,,\n", 1),
            "^HSI",
        ),
    ],
    ids=lambda value: value[:12].encode("ascii", "ignore").decode(),
)
def test_the_symbol_comes_from_the_contents_or_the_name(read, name, content, symbol):
    bars = read(content, name)
    assert bars.attrs["symbol"] == symbol
    assert_same(bars)


def test_a_given_symbol_outranks_the_name_but_not_the_contents(read):
    assert read(CLEAN, "600519.csv", "sz002594").attrs["symbol"] == "002594.SZ"
    with pytest.raises(DataError, match=r"holds 600519\.SH"):
        read(BARS.assign(ts_code="600519.SH").to_csv(), symbol="002594")


@pytest.mark.parametrize("layout", ["long", "wide", "wide by ticker"])
def test_a_file_of_several_symbols_gives_a_series_each(read, tmp_path, layout):
    parts = {"600519.SH": BARS, "000858.SZ": walk(50, 1)[10:]}
    if layout == "long":
        table = pd.concat(parts, names=["code"]).sort_index(level="date")
    else:
        table = pd.concat(parts, axis=1, names=["Ticker", "Price"], sort=True)
        table = table.swaplevel(axis=1) if layout == "wide" else table
    assert_same(read(table.to_csv(), symbol="000858"), parts["000858.SZ"])
    assert_same(from_frame(table, "600519", DataSettings()).bars)
    with pytest.raises(DataError, match="holds 2 symbols"):
        read(table.to_csv())
    where = {"store": tmp_path, "now": datetime(2026, 1, 1, tzinfo=UTC)}
    loaded = load(str(tmp_path / "bars.csv"), DataSettings(), **where)
    assert {series.symbol: len(series.bars) for series in loaded} == dict.fromkeys(parts, 40)
    (early,) = load(str(tmp_path / "bars.csv"), DataSettings(), as_of=date(2021, 1, 8), **where)
    assert "no bars: 000858.SZ" in early.notices[-1].en


@pytest.mark.parametrize(
    "frame",
    [
        BARS.reset_index(),
        BARS.rename_axis(None).rename(columns=str.title),
        BARS.tz_localize("Asia/Shanghai"),
        BARS.set_axis(BARS.index.date),
        BARS.to_period("D"),
        BARS.assign(date=BARS.index),
        BARS.astype(str),
        BARS.convert_dtypes(),
        BARS.map(lambda value: Decimal(str(value))),
    ],
)
def test_a_users_own_frame_is_read_and_left_as_it_was(frame):
    before = frame.copy()
    series = from_frame(frame, None, DataSettings())
    assert_same(series.bars)
    assert series.symbol == "series"
    assert frame.equals(before) and frame.attrs == {}


def test_a_dated_number_may_have_any_sign_and_spacing(tmp_path):
    path = tmp_path / "mood.csv"
    path.write_text(
        "日期;情绪;备注\n2024年3月1日;-0,5;差\n2024年1月1日;0;平\n2024年2月1日;;无\n", encoding="utf-8"
    )
    values = read_dated(path, None)
    assert (values.name, values.tolist(), values.index.month.tolist()) == ("情绪", [0, -0.5], [1, 3])
    path.write_text("date,mood,volume\n2024-01-01,1,2\n")
    assert read_dated(path, "Volume").tolist() == [2]
    with pytest.raises(DataError, match="mood, volume"):
        read_dated(path, None)
    with pytest.raises(DataError, match="no column score"):
        read_dated(path, "score")
