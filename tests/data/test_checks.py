"""Wrong prices and wrong adjustments, planted in made-up bars."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loopback.market import PRICES, split, walk

import imfcast
from imfcast.data.adjustment import HeldBackError
from imfcast.data.calendar import packaged
from imfcast.data.instrument import adjusted
from imfcast.data.load import from_frame
from imfcast.data.settings import DataSettings
from imfcast.errors import DataError

STOCK, FUND, INDEX, FOREIGN = "600519.SH", "510300.SH", "000300.SH", "ZZZ.L"
DAYS = pd.DatetimeIndex(packaged("XSHG").next_sessions(np.array(["2021-01-01"], "datetime64[D]"), 160)[0][0])
CLEAN = walk(DAYS, price=500)
ANY = pytest.mark.parametrize("symbol", [STOCK, FUND, INDEX, FOREIGN, None])


def read(frame, symbol=STOCK, as_of=None, **settings):
    return from_frame(frame, symbol, DataSettings(**settings), as_of)


def said(series):
    return " ".join(notice.en for notice in series.notices)


def day(at):
    return f"{DAYS[at]:%Y-%m-%d}"


def scaled(rows, by, columns=PRICES, bars=CLEAN):
    bars = bars.copy()
    bars.loc[bars.index[rows], columns] *= by
    return bars


def stepped(at, ratio):
    return np.where(np.arange(len(DAYS)) >= at, ratio, 1.0)


def largest_error(series, truth=CLEAN):
    """In any adjusted price relative to the close before, as a log. A bridge costs the overnight move."""
    ours = adjusted(series.bars)[PRICES]
    ours, true = (np.log(p.div(p["close"].shift(), axis=0)) for p in (ours, truth.loc[ours.index, PRICES]))
    return (ours - true).abs().max().max()


@ANY
@pytest.mark.parametrize("by", [10, 0.1, -1])
@pytest.mark.parametrize("columns", [PRICES, ["close"]], ids=["bar", "close"])
def test_one_wild_bar_is_dropped(symbol, by, columns):
    series = read(scaled([100], by, columns), symbol)
    pd.testing.assert_frame_equal(series.bars[CLEAN.columns], CLEAN.drop(DAYS[100]))
    assert set(series.bars["factor"]) == {1.0} and not series.bars["bridged"].any()
    assert f"the bar of {day(100)} has an impossible price" in said(series)


@pytest.mark.parametrize("by", [1.15, 0.85])
def test_a_bar_just_beyond_the_limit_is_dropped_too(by):
    assert read(scaled([100], by)).bars["close"].equals(CLEAN["close"].drop(DAYS[100]))


@pytest.mark.parametrize("at", [0, 100, -1])
@pytest.mark.parametrize("by", [10, 0.1])
@pytest.mark.parametrize("column", ["open", "high", "low"])
def test_a_wild_open_high_or_low_is_replaced_and_the_rest_of_its_bar_stays(at, by, column):
    series = read(scaled([at], by, [column]))
    bar = CLEAN.iloc[at]
    expected = CLEAN.copy()
    stand_in = {"open": bar.close, "high": max(bar.open, bar.close), "low": min(bar.open, bar.close)}
    expected.loc[DAYS[at], column] = stand_in[column]
    pd.testing.assert_frame_equal(series.bars[CLEAN.columns], expected)
    assert f"impossible open, high or low on {day(at)}" in said(series)


@pytest.mark.parametrize(
    ("symbol", "by"), [(FUND, 3), (STOCK, 1.5), (FOREIGN, 0.01), (None, 100), (INDEX, 10)]
)
@pytest.mark.parametrize("stated", [{}, {"factor": 2.0}], ids=["bare", "with a factor"])
def test_a_lasting_change_of_level_is_bridged(symbol, by, stated):
    raw = scaled(slice(157, None), by).assign(**stated)
    series = read(raw, symbol)
    assert series.bars["close"].equals(raw["close"])
    assert series.bars.index[series.bars["bridged"]].tolist() == [DAYS[157]]
    assert largest_error(series) < 0.01 and day(157) in said(series)


@ANY
@pytest.mark.parametrize(("by", "columns"), [(100, PRICES), (10, ["close"]), (0.1, ["close"])])
def test_a_wild_last_bar_is_refused_by_date(symbol, by, columns):
    with pytest.raises(HeldBackError, match=f"{day(-1)}.*data.trusted_dates") as raised:
        read(scaled([-1], by, columns), symbol)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.day, str(copy)) == (DAYS[-1].date(), str(raised.value))


def test_a_trusted_date_is_a_change_of_level_as_it_will_be_tomorrow():
    merged = scaled(slice(150, None), 3)
    tonight = read(merged[:151], FUND, trusted_dates=[DAYS[150].date()]).bars
    pd.testing.assert_frame_equal(tonight, read(merged, FUND).bars[:151])
    pd.testing.assert_frame_equal(read(tonight, None).bars, tonight)


def test_a_last_bar_that_falls_like_a_split_is_one_until_the_next_says_otherwise():
    halved = scaled([150], 0.5)
    assert read(halved, as_of=DAYS[150].date()).bars["bridged"].iloc[-1]
    later = read(halved, as_of=DAYS[151].date()).bars
    assert DAYS[150] not in later.index and set(later["factor"]) == {1.0}
    with pytest.raises(HeldBackError, match="or its factor"):
        read(halved.assign(factor=1.0), as_of=DAYS[150].date())


@pytest.mark.parametrize(
    ("symbol", "bars"),
    [
        (STOCK, scaled(slice(2, None), 2.5)),
        (STOCK, scaled(slice(100, None), 4).drop(DAYS[60:100])),
        (STOCK, scaled(slice(100, None), 0.5).drop(DAYS[60:100]).assign(factor=1.0)),
        (STOCK, scaled(slice(100, None), 1.2).drop(DAYS[99])),
        (
            STOCK,
            CLEAN.assign(**dict.fromkeys(PRICES, np.round(5 * 1.1 ** np.minimum(np.arange(160), 30), 2))),
        ),
        (STOCK, CLEAN.assign(**dict.fromkeys(PRICES, np.resize([0.15, 0.17, 0.15, 0.14], 160)))),
        ("300750.SZ", scaled(slice(159, None), 1.19)),
        (FOREIGN, scaled(slice(100, None), 0.2)),
        (FOREIGN, scaled(slice(159, None), 0.25)),
        (FOREIGN, scaled([100], 3)),
    ],
    ids=[
        "listing",
        "suspension",
        "fall-after-one",
        "missing-bar",
        "limit-run",
        "penny",
        "chinext",
        "crash",
        "last-crash",
        "squeeze",
    ],
)
def test_real_moves_stay(symbol, bars):
    found = read(bars, symbol).bars
    assert found[PRICES].equals(bars[PRICES]) and set(found["factor"]) == {1.0}


def test_a_limit_down_on_an_unstated_ex_dividend_day_stays():
    bars = scaled(slice(101, None), 0.86)
    bars.iloc[100, :4] = CLEAN["close"].iloc[99] * np.array([0.96, 0.96, 0.864, 0.864])
    assert read(bars[:101]).bars[PRICES].equals(bars[PRICES][:101])


@pytest.mark.parametrize("symbol", [STOCK, FOREIGN, None])
@pytest.mark.parametrize("ratio", [0.2, 3])
@pytest.mark.parametrize("column", ["factor", "adj_close"])
def test_a_step_that_makes_an_impossible_move_is_not_taken_and_true_ones_are(symbol, ratio, column):
    raw = split(split(CLEAN, DAYS[50], 2), DAYS[140], 1.03)
    wrong = raw.pop("factor") * stepped(120, ratio)
    series = read(raw.assign(**{column: wrong * (raw["close"] if column == "adj_close" else 1)}), symbol)
    assert np.allclose(series.bars["factor"], stepped(50, 2) * stepped(140, 1.03))
    assert f"stated for {day(120)} would make an impossible move" in said(series)


def test_the_next_evidence_is_tried_where_the_best_is_wrong():
    raw = split(CLEAN, DAYS[100], 2)
    raw["pre_close"] = (raw["close"] * raw["factor"]).shift() / raw["factor"]
    bars = read(raw.assign(factor=1.0)).bars
    assert np.allclose(bars["factor"], raw["factor"]) and not bars["bridged"].any()


def test_an_adjustment_that_comes_days_late_leaves_neither_the_fall_nor_the_rise():
    raw = split(CLEAN, DAYS[100], 1.2).drop(columns="factor")
    assert largest_error(read(raw.assign(adj_close=raw["close"] * stepped(102, 1.2)))) < 0.01


@pytest.mark.parametrize("by", [10, 1.16])
def test_a_mistyped_close_does_not_pass_for_a_split_by_the_next_pre_close(by):
    bars = read(scaled([100], by, ["close"]).assign(pre_close=CLEAN["close"].shift())).bars
    assert set(bars["factor"]) == {1.0} and len(bars) == 159


@pytest.mark.parametrize("by", [3, 1.04, 0.99])
def test_a_column_that_claims_an_action_every_day_is_ignored(by):
    series = read(scaled(slice(None), by).assign(pre_close=CLEAN["close"].shift()))
    assert set(series.bars["factor"]) == {1.0} and "pre_close claims" in said(series)


def test_an_adjusted_close_in_cents_is_not_taken_for_daily_claims():
    raw = split(walk(DAYS, price=5), DAYS[100], 1.05)
    series = read(raw.assign(adj_close=(raw["close"] * raw.pop("factor") / 3).round(2)))
    assert series.bars["factor"].iloc[-1] == pytest.approx(1.05, abs=0.006) and not series.notices


@pytest.mark.parametrize(
    ("scale", "digits"), [(1 / 501.37, 9), (0.05, 9), (5.5, 2)], ids=["qlib", "cut", "hfq"]
)
def test_prices_that_include_their_factor_give_the_quoted_price_back(scale, digits):
    raw = split(CLEAN, DAYS[150], 1.06)
    factor = raw["factor"] * scale
    series = read(raw.assign(**raw[PRICES].mul(factor, axis=0).round(digits), factor=factor))
    assert np.allclose(series.bars[PRICES], raw[PRICES], atol=0.002, rtol=0)
    assert np.allclose(series.bars["factor"], raw["factor"]) and "divided by it" in said(series)


@pytest.mark.parametrize("factor", [0.05, 0.5, 2, 5.5, 5722.788])
@pytest.mark.parametrize("price", [2, 500])
def test_quoted_prices_are_not_taken_to_include_their_factor(factor, price):
    bars = walk(DAYS, price=price)
    assert read(bars.assign(factor=factor)).bars[PRICES].equals(bars[PRICES])


def test_a_cut_and_rounded_qlib_table_is_known_by_its_small_factor():
    rounded = (
        scaled(slice(None), 1 / 700).round(4).assign(factor=1 / 700, volume=CLEAN["volume"] * 700 + 0.25)
    )
    assert np.allclose(read(rounded).bars[CLEAN.columns], CLEAN, rtol=2e-4)


def test_a_repeated_last_row_and_times_in_utc_are_reported():
    assert f"two rows for {day(-1)}" in said(read(plant("repeated", 0, 1)))
    assert "times are in UTC" in said(read(CLEAN.tz_localize("Asia/Shanghai").tz_convert("UTC")))


def test_factors_beside_adjusted_prices_are_dropped_as_soon_as_the_prices_have_shown_it():
    factor = 1.3 * stepped(40, 1.04) * stepped(70, 2) * stepped(100, 1.03)
    series = read(CLEAN.assign(factor=factor))
    assert np.allclose(series.bars["factor"], stepped(40, 1.04)) and "adjusted already" in said(series)
    assert set(read(CLEAN.assign(factor=factor, pre_close=CLEAN["close"].shift())).bars["factor"]) == {1.0}


def test_only_a_mainland_stock_without_any_factors_is_told_about_dividends():
    assert "dividends count as moves" in said(read(CLEAN))
    assert not any(
        read(*given).notices for given in [(CLEAN.assign(factor=1.0),), (CLEAN, INDEX), (CLEAN, FUND)]
    )


def test_a_column_that_is_no_price_is_refused():
    with pytest.raises(DataError, match="far from the close on most days"):
        read(CLEAN.assign(high=CLEAN["volume"]))


def plant(kind, at, by):
    """The clean bars with one error of this kind at this bar."""
    if kind in PRICES:
        return scaled([at], by, [kind])
    later = slice(at, None)
    return {
        "bar": lambda: scaled([at], by),
        "level": lambda: scaled(later, by),
        "factor": lambda: CLEAN.assign(factor=stepped(at, by)),
        "factor for a day": lambda: CLEAN.assign(factor=stepped(at, by) / stepped(at + 1, by)),
        "adj_close": lambda: CLEAN.assign(adj_close=CLEAN["close"] * stepped(at, by)),
        "pre_close": lambda: CLEAN.assign(pre_close=CLEAN["close"].shift() * stepped(at, by)),
        "included": lambda: scaled(slice(None), 1 / CLEAN["close"].iloc[0]).assign(
            close=CLEAN["close"] / CLEAN["close"].iloc[0], factor=stepped(at, 1.05) / CLEAN["close"].iloc[0]
        ),
        "repeated": lambda: pd.concat([CLEAN, CLEAN[-1:].assign(volume=9e9)]),
        "future": lambda: CLEAN.rename({DAYS[at]: DAYS[at] + pd.DateOffset(years=70)}),
    }[kind]()


KINDS = [*PRICES, "bar", "level", "factor", "factor for a day", "adj_close", "pre_close", "included"]
PLANTED = {
    "at": st.integers(1, 159) | st.integers(155, 159),
    "by": st.sampled_from([10, 100, 0.1, 0.01]),
    "symbol": st.sampled_from([STOCK, FUND, FOREIGN, None]),
}


def width(bars):
    table = imfcast.forecast(bars, horizon=1, model="range")
    return ((table["hi80"] - table["lo80"]) / table["reference"]).item()


@pytest.fixture(scope="module")
def clean_width():
    return width(CLEAN)


@pytest.mark.filterwarnings("ignore::imfcast.ImfcastWarning")
@pytest.mark.parametrize("kind", [*KINDS, "repeated", "future"])
@settings(max_examples=5)
@given(**PLANTED)
def test_one_error_anywhere_gives_the_clean_band_or_a_refusal_that_names_its_date(
    clean_width, kind, at, by, symbol
):
    try:
        series = read(plant(kind, at, by), symbol)
    except HeldBackError as error:
        assert (at == 159 and day(at) in str(error)) or (kind == "future" and day(at)[4:] in str(error))
    else:
        assert kind != "future" and largest_error(series) < 0.025
        assert width(series.bars) == pytest.approx(clean_width, rel=0.2)


@settings(max_examples=40)
@given(kind=st.sampled_from(KINDS), cut=st.integers(20, 159), ratio=st.sampled_from([1, 1.02, 2]), **PLANTED)
def test_later_bars_never_change_earlier_ones_and_reading_twice_changes_nothing(
    kind, cut, ratio, at, by, symbol
):
    raw = plant(kind, min(at, 158), by)
    raw = split(raw, DAYS[90], ratio) if "factor" in kind else raw
    whole = read(raw, symbol)
    pd.testing.assert_frame_equal(read(whole.bars, None).bars, whole.bars, check_exact=True)
    if cut != min(at, 158):  # a wild last bar waits for the next
        early = read(raw, symbol, DAYS[cut].date())
        pd.testing.assert_frame_equal(early.bars, whole.until(DAYS[cut].date()).bars, check_exact=True)
