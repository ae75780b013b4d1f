"""The risk of the holdings, as the evenings publish and score it."""

import pytest
from loopback.market import split

import imfcast
from imfcast.operations.books import book_rows
from imfcast.reports.track_record import history_page
from operations.desk import DAYS, FIRST, A, B, at, bars_of, history_at, run_plainly

SHARES = {A: 1000, B: 500}
CLOSES = {symbol: bars_of(symbol)["close"] for symbol in SHARES}


def lost(origin, day):
    return sum(count * (CLOSES[s].iloc[origin] - CLOSES[s].iloc[day]) for s, count in SHARES.items())


def test_the_book_is_published_once_an_evening_and_scored_across_a_late_bar_and_a_split(plain_desk, inbox):
    desk, settings = plain_desk, plain_desk.settings(model="range", holdings=SHARES)
    desk.export(FIRST, A, B)
    book = run_plainly(settings, at(FIRST))[0].digest.book
    direct = imfcast.risk({s: bars_of(s).iloc[: FIRST + 1] for s in SHARES}, SHARES, settings=settings)
    assert book.risk[["value", "var", "es"]].to_numpy() == pytest.approx(
        direct[["value", "var", "es"]].to_numpy()
    )
    assert f"value at risk is {direct['var'][0]:,.0f}" in inbox.messages[0]["message"]
    assert not run_plainly(settings, at(FIRST, 21))[0].assessed

    desk.export(FIRST + 1, A)
    late, _ = run_plainly(settings, at(FIRST + 1))
    assert f"The holding {B} has not traded" in " ".join(map(str, late.digest.attention))
    desk.export(FIRST + 1, B)
    assert run_plainly(settings, at(FIRST + 1, 20))[0].assessed
    desk.export(FIRST + 2, A)
    desk.export(FIRST + 2, B, change=lambda bars: split(bars, DAYS[FIRST + 2], 2))
    evening, _ = run_plainly(settings, at(FIRST + 2))
    assert f"Each share of {B} became about 2.00" in " ".join(map(str, evening.digest.attention))

    rows = book_rows(desk.track_record)
    assert rows.groupby("book")["counted"].all().tolist() == [True, False, True, True]
    scored = rows.query("counted and model == 'paths' and level == 0.95").dropna(subset="actual")
    right = [lost(FIRST, FIRST + 1), lost(FIRST, FIRST + 2), lost(FIRST + 1, FIRST + 2)]
    # The split's price is rounded to the cent.
    assert scored["actual"].tolist() == pytest.approx(right, abs=6)
    assert desk.track_record.replaced_outcomes()["new"].tolist() == pytest.approx(right[:1])
    history = history_at(desk.track_record, at(FIRST + 2))
    assert set(history.book_scores["model"]) == {"paths", "historical simulation", "RiskMetrics"}
    assert history.book_scores.query("step == 1")["n"].eq(2).all()
    assert "持仓市值" in history_page(history, "zh")


def test_a_holding_that_is_not_watched_fails_the_book_alone(plain_desk):
    plain_desk.export(FIRST, A)
    evening, _ = run_plainly(plain_desk.settings(model="range", holdings=SHARES), at(FIRST))
    assert f"The holdings failed: The holding {B} is not among" in evening.failure
    assert len(evening.published) == 2
