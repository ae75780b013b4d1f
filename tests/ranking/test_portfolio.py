"""Hand-worked cases. Every price is 10 unless a case says otherwise, and the commission is 0.025%."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markets import market_from, stocks

import imfcast
from imfcast.portfolio.simulation import performance

A, B, C = "600001.SH", "600002.SH", "600003.SH"
LEAD = 6  # bars before the first list, since a listing's first days have no limit


def run(lists, start="2024-03-04", changes=None, top=1, capital=100_000, dated=None, **portfolio):
    """`lists` has each evening's order. `changes` has bars by (symbol, day): open and close, or None."""
    dates = pd.bdate_range(end=start, periods=LEAD + 1).union(pd.bdate_range(start, periods=len(lists) + 1))
    bars = {}
    for symbol in {*lists[0], A, B, C}:
        rows, price, factor = {}, 10.0, 1.0
        for day, date in enumerate(dates, -LEAD):
            change = (changes or {}).get((symbol, day), (price, price))
            if change is not None:
                opens, price, factor = (*change, factor)[:3]
                rows[date] = (opens, max(opens, price), min(opens, price), price, 1000, factor)
        bars[symbol] = pd.DataFrame.from_dict(
            rows, "index", columns=["open", "high", "low", "close", "volume", "factor"]
        ).rename_axis("date")
    ranks = pd.DataFrame(
        [(s, dates[LEAD + day], -place) for day, order in enumerate(lists) for place, s in enumerate(order)],
        columns=["symbol", "origin", "score"],
    )
    chosen = {"portfolio": {"top": top, "capital": capital, **portfolio}}
    return imfcast.simulate(ranks, market_from(bars, **(dated or {})), chosen)


def spent(days):
    """The yuan traded, and the yuan of costs, on each day after the first evening."""
    return [(days[name] * days["value"].shift())[1:].round(2).tolist() for name in ("turnover", "cost")]


def test_it_buys_whole_lots_at_the_next_open():
    days = run([[A, B]], changes={(A, 1): (10.3, 10.5)})
    assert spent(days) == [[99_910], [round(99_910 * 0.00026, 2)]]
    assert days["value"].tolist() == pytest.approx([100_000, 100_000 + 9700 * 0.2 - 99_910 * 0.00026])


@pytest.mark.parametrize(
    ("symbol", "capital", "shares"),
    [
        (A, 2590, 200),
        (A, 1004, 0),
        ("688001.SH", 2590, 258),
        ("688001.SH", 1990, 0),
        ("830799.BJ", 1590, 158),
    ],
)
def test_each_board_has_its_lot_and_the_fees_must_be_paid_too(symbol, capital, shares):
    assert spent(run([[symbol]], capital=capital))[0] == [10 * shares]


def test_the_commission_is_at_least_five_yuan():
    assert spent(run([[A]], capital=1100))[1] == [5.01]


@pytest.mark.parametrize(
    ("start", "on_purchases", "on_sales"),
    [
        ("2008-03-03", 0.003, 0.003),
        ("2008-06-02", 0.001, 0.001),
        ("2012-03-05", 0, 0.001),
        ("2018-03-05", 0.00002, 0.00102),
        ("2023-03-06", 0.00001, 0.00101),
        ("2023-08-28", 0.00001, 0.00051),
    ],
)
def test_taxes_are_those_of_the_date(start, on_purchases, on_sales):
    bought, sold = (99_000 * (0.00025 + tax) for tax in (on_purchases, on_sales))
    days = run([[A, B], [B, A]], start, capital=99_990)
    assert spent(days)[1] == pytest.approx([bought, sold + bought], abs=0.01)


def test_a_stock_bought_today_is_sold_tomorrow_at_the_earliest():
    days = run([[A, B], [B, A]], changes={(A, 1): (10, 9.2), (A, 2): (9, 9.9)}, commission=0)
    assert spent(days)[0] == [99_000, 9900 * 9 + 9000 * 10]
    assert days["value"].iloc[-1] == pytest.approx(100_000 - 9900, abs=70)


@pytest.mark.parametrize(
    ("symbol", "bar", "traded"),
    [
        (A, (11, 10.6), 9800 * 10.1),  # B instead
        (A, (10.99, 10.6), 9000 * 10.99),
        (A, (10.5, 10.5), 9800 * 10.1),  # a whole day at 5% is the limit under special treatment
        ("300001.SZ", (11, 10.6), 9000 * 11),
        ("300001.SZ", (12, 11.6), 9800 * 10.1),
    ],
)
def test_nothing_is_bought_at_the_upper_limit(symbol, bar, traded):
    days = run([[symbol, B]], changes={(symbol, 1): bar, (B, 1): (10.1, 10)})
    assert spent(days)[0] == [round(traded, 2)]


def test_nothing_is_sold_at_the_lower_limit():
    days = run([[A, B], [B, A], [B, A]], changes={(A, 2): (9, 9.1), (A, 3): (8.5, 8.4)})
    assert spent(days)[0] == [99_000, 0, 9900 * 8.5 + 8500 * 10]


def test_a_suspended_stock_is_neither_bought_nor_sold_and_its_fall_is_taken_on_its_return():
    assert run([[A, B]], changes={(A, 1): None, (B, 1): (10, 10.5)})["return"].iloc[1] > 0.04
    days = run([[A, B], [B, A], [B], [B]], changes={(A, 2): None, (A, 3): None, (A, 4): (9.5, 9.4)})
    assert spent(days)[0] == [99_000, 0, 0, 9900 * 9.5 + 9400 * 10]
    assert days["suspended"].round(2).tolist() == [0, 0, 0.99, 0.99, 0]


def test_a_stock_that_vanishes_keeps_its_place_and_its_money():
    gone = {(A, 1): (10, 9.1), (A, 2): None, (A, 3): None, (B, 3): (10, 10.9)}
    days = run([[A, B], [B], [B]], changes=gone)
    assert spent(days)[0] == [99_000, 0, 0]
    assert days["value"][1:].tolist() == pytest.approx([100_000 - 9900 * 0.9 - 25.74] * 3)
    assert days["suspended"].iloc[-1] > 0.98


def test_a_stock_that_leaves_the_index_is_sold():
    days = run([[A, B], [A, B]], dated={"s600001": ("2020-01-01", "2024-03-04")})
    assert spent(days)[0] == [99_000, 198_000]


def test_a_split_changes_nothing():
    days = run([[A, B], [A, B], [B, A]], changes={(A, 2): (5, 5, 2.0)})
    assert days["return"].iloc[2] == 0 and spent(days)[0] == [99_000, 0, 198_000]


@pytest.mark.parametrize(("swaps", "traded"), [(1, 2), (2, 4)])
def test_only_so_many_are_swapped_in_a_day(swaps, traded):
    order = [A, B, C, "600004.SH"]
    days = run([order, order[::-1]], top=2, swaps=swaps)
    assert spent(days)[0][1] == pytest.approx(traded * 50_000, rel=0.02)


def test_qlibs_rules_trade_at_the_close_and_pass_over_a_large_move():
    days = run([[A, B], [B, A]], changes={(A, 1): (10, 10.2), (A, 2): (10.2, 9.2)}, rules="qlib")
    assert spent(days) == [[94_860, 400 * 10], [round(94_860 * 0.0005, 2), 5]]


def test_under_qlibs_rules_a_suspended_holding_without_a_score_does_not_use_up_the_swap():
    lists = [[A, B, C], [A, B, C], [C, B]]
    days = run(lists, changes={(A, 2): None, (A, 3): None}, top=2, swaps=1, rules="qlib")
    assert spent(days)[0] == [94_000, 0, 47_000 + 50_000]  # B is sold for C


def test_it_is_measured_against_the_index_and_the_members():
    bars = stocks(6, 40)
    market = market_from(bars | {"000300.SH": stocks(1, 40, seed=1)["600000.SH"]}, "csi300")
    ranks = imfcast.rank(market, test_start="2021-01-18", model="reversal")
    days = imfcast.simulate(ranks, market)
    moves = pd.DataFrame({symbol: frame["close"] for symbol, frame in bars.items()}).pct_change()
    np.testing.assert_allclose(days["equal_weight"], moves.mean(axis=1)[10:])
    np.testing.assert_allclose(days["benchmark"], pd.Series(market.indices["000300.SH"]).pct_change()[10:])
    row = performance(days.assign(model="m"), imfcast.Settings().portfolio).iloc[0]
    excess = (days["return"] - days["benchmark"])[1:]
    assert (row["excess"], row["excess_error"]) == pytest.approx((242 * excess.mean(), 242 * excess.sem()))
    assert row["information_ratio"] == pytest.approx(excess.mean() / excess.std() * 242**0.5)
    assert row["drawdown"] == pytest.approx((days["value"] / days["value"].cummax()).min() - 1)
    with pytest.raises(imfcast.SettingsError, match=r"indices among the bars are: 000300\.SH"):
        imfcast.simulate(ranks, market, {"portfolio": {"benchmark": "000905.SH"}})


@settings(max_examples=12)
@given(st.lists(st.permutations([A, B, C]), min_size=1, max_size=5), st.sampled_from(["exchange", "qlib"]))
def test_at_constant_prices_only_the_costs_are_lost(lists, rules):
    days = run(lists, top=2, rules=rules)
    np.testing.assert_allclose(days["return"], -days["cost"], atol=1e-12)


@pytest.mark.filterwarnings("ignore::imfcast.ImfcastWarning")
def test_qlibs_scores_give_its_ic_and_its_daily_returns(shared):
    market = imfcast.read_market(shared / "universe" / "qlib-2020", "csi300")
    scores = pd.read_parquet(shared / "universe" / "qlib_lightgbm_scores.parquet")
    theirs = pd.read_csv(
        shared / "universe" / "qlib_lightgbm_days.csv", parse_dates=["date"], index_col="date"
    )
    ours = (
        imfcast.simulate(scores, market, {"portfolio": {"rules": "qlib"}}).set_index("date").loc[theirs.index]
    )
    assert ours["return"].corr(theirs["return"]) > 0.995
    assert abs(238 * (ours["return"] - theirs["return"]).mean()) < 0.01
    found = imfcast.score_ranks(scores, market).query("entry == 'qlib'").iloc[0]
    assert (found["ic"], found["rank_ic"]) == pytest.approx((0.0464, 0.0486), abs=2e-4)
