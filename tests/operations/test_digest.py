"""Simulated days, each of whose events must be on the first screen of the digest."""

import json
import re

import pandas as pd
import pytest
from loopback.market import split
from prefect.settings import PREFECT_API_URL, temporary_settings

from imfcast.cli.views import say_history
from imfcast.operations.digest import read_digest
from imfcast.operations.live_scores import read_history
from imfcast.operations.record import Record, record_path
from imfcast.reports.digest import message
from imfcast.reports.track_record import history_page
from operations.desk import DAYS, A, B, C, Desk, at, bars_of, history_at, run_evening

EVE = DAYS.get_loc("2024-02-08")  # the last session before the Spring Festival
FALLEN, STALLED, SPLIT, MISSING, LEFT, CALM = A, B, C, "600004.SH", "600005.SH", "600006.SH"


def bars_with_events(symbol):
    bars = bars_of(symbol)
    if symbol == FALLEN:
        floor = round(bars["close"].iloc[EVE - 1] * 0.9, 2)
        bars.loc[DAYS[EVE], ["low", "close"]] = floor
    return split(bars, DAYS[EVE], 2) if symbol == SPLIT else bars


@pytest.fixture(scope="module")
def days(tmp_path_factory, prefect_api, template):
    """Three evenings, with one missed between the first two."""
    desk = Desk(tmp_path_factory.mktemp("digest"))
    with pytest.MonkeyPatch.context() as patch, temporary_settings({PREFECT_API_URL: prefect_api}):
        desk.open(template, patch)
        desk.folder.mkdir()
        for day in (EVE - 3, EVE - 1, EVE):
            for symbol in (FALLEN, STALLED, SPLIT, MISSING, LEFT, CALM):
                last = min(day, EVE - 3) if symbol == STALLED else day
                folder = desk.root if symbol == LEFT else desk.folder
                bars_with_events(symbol).iloc[: last + 1].to_csv(folder / f"{symbol}.csv")
            watchlist = [str(desk.folder), str(desk.root / f"{LEFT}.csv")]
            if day == EVE:
                (desk.folder / f"{MISSING}.csv").unlink()
                (desk.folder / "broken.csv").write_text("no,bars\n")
                watchlist.pop()
            evening = run_evening(desk.settings(model="range", watchlist=watchlist), at(day))
    return Record(record_path(desk.workspace, None)), evening


EVENTS = {
    "en": [
        "broken.csv failed",
        rf"file is missing: {MISSING}",
        rf"no bar since: {STALLED} \(2024-02-05\)",
        rf"limit-down: {FALLEN} \(02-08, -10.0%\)",
        rf"split or merged.*: {SPLIT} \(02-08, 1 -> 2\)",
        f"No longer on the watchlist: {LEFT}",
        "next session is on 2024-02-19",
    ],
    "zh": [
        "broken.csv 失败：[一-鿿]",
        f"文件缺失：{MISSING}",
        f"未更新.*：{STALLED}",
        f"跌停：{FALLEN}",
        f"送转.*：{SPLIT}",
        f"已移出自选股：{LEFT}",
        "下一个交易日为 2024-02-19",
    ],
}


def missed(text, language):
    return [event for event in EVENTS[language] if not re.search(event, text)]


def test_the_terminal_leads_with_each_event_and_gives_a_line_a_symbol(days, capsys):
    say_history(history_at(days[0], at(EVE, 21)))
    screen = capsys.readouterr().out.splitlines()[:24]
    assert not missed("\n".join(screen), "en")
    lines = {line.split()[0]: line for line in screen if line.startswith("600") and "too few" not in line}
    assert list(lines) == [MISSING, STALLED, FALLEN, SPLIT, LEFT, CALM]
    assert re.search(r"-10.00% +below +02-19 ", lines[FALLEN])
    move = float(re.search(r"(\S+)%", lines[SPLIT])[1]) / 100
    assert move == pytest.approx(bars_of(SPLIT)["close"].pct_change().iloc[EVE], abs=5e-4)


def test_a_line_has_the_close_the_move_the_last_band_the_next_and_the_change_in_risk(days):
    record, evening = days
    (line,) = (line for line in evening.digest.lines if line.symbol == CALM)
    closes, rows = bars_of(CALM)["close"], record.rows(CALM).query("step == 1")
    before, now = rows.iloc[-2], rows.iloc[-1]
    assert (line.close, line.move) == (closes.iloc[EVE], pytest.approx(closes.pct_change().iloc[EVE]))
    assert (line.place.en == "inside") == (before.lo80 <= line.close <= before.hi80)
    assert (line.coming.date, line.coming.lo80) == (DAYS[EVE + 1], now.lo80)
    widths = [(row.hi80 - row.lo80) / row.reference for row in (before, now)]
    assert line.risk == pytest.approx(widths[1] / widths[0] - 1, abs=0.005)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_notification_leads_with_each_event_and_fits_one_message(days, language):
    _, text = message(days[1].digest, {FALLEN, SPLIT, CALM}, True, None, language)
    lines = text.splitlines()
    assert not missed("\n".join(line for line in lines[:-3] if line.startswith("!")), language)
    assert [line.split()[0] for line in lines[-3:]] == [FALLEN, SPLIT, CALM]
    assert len(text.encode()) < 2000


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_has_each_event_on_its_first_screen_and_its_bands_without_scrolling_sideways(
    days, browser, language, width
):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.set_content(history_page(history_at(days[0], at(EVE, 21)), language))
    attention = page.locator("main aside").first
    assert not missed(attention.inner_text(), language)
    assert sum(attention.bounding_box()[key] for key in ("y", "height")) < 800
    table = page.locator("main .scroll").first
    assert table.evaluate("box => box.scrollWidth <= box.clientWidth")
    assert f"{days[1].published.query('symbol == @CALM')['hi80'].iloc[0]:.2f}" in table.inner_text()
    page.close()


def test_the_chart_draws_no_cliff_at_a_split_and_has_the_missed_evenings_close(days):
    record, now = days[0], at(EVE, 21)
    html = history_page(read_history(record, now, (), read_digest(record, now, symbols=[SPLIT])), "en")
    dates, (_, _, closes), *_ = json.loads(re.search("data-readouts='(.*?)'", html)[1])
    drawn = pd.Series(dict(zip(pd.to_datetime(dates), map(float, closes.split("|")), strict=False)))
    assert drawn.tail(4).tolist() == pytest.approx(
        (bars_of(SPLIT)["close"].iloc[EVE - 3 : EVE + 1] / 2).tolist(), abs=0.011
    )


def test_forecasts_for_past_days_are_not_the_latest(days):
    assert set(history_at(days[0], at(EVE + 1, 16)).latest["date"]) == {DAYS[EVE + 2]}
    later = history_at(days[0], at(EVE + 2, 16))
    assert later.latest.empty
    assert f"past days only: {FALLEN} (2024-02-08), {SPLIT}" in " ".join(map(str, later.digest.attention))
    assert "are over" in history_page(later, "en")
