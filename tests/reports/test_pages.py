"""The pages of real runs, in Chromium."""

import base64
import os
import pickle
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from imfcast.cli.views import say_forecast
from imfcast.errors import Notice
from imfcast.evaluation.mode_study import study_of
from imfcast.operations.live_scores import history_of
from imfcast.reports.backtest import backtest_page
from imfcast.reports.decomposition import decomposition_page
from imfcast.reports.forecast import forecast_page
from imfcast.reports.reproduction import reproduction_page
from imfcast.reports.track_record import history_page

HOSTILE = "</script></title></svg><img src=x onerror=alert(1)>'\"&{{7*7}}"
RED, GREEN = "rgb(217, 45, 52)", "rgb(14, 138, 90)"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, here = tmp_path_factory.mktemp("runs"), Path(__file__).parent
    environment = os.environ | {"IMFCAST_HOME": str(folder / "home"), "PYTHONPATH": str(here.parent)}
    done = subprocess.run(
        [sys.executable, here / "small_runs.py", folder], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    found, logged, shown = pickle.loads((folder / "runs.pickle").read_bytes())
    results, saved = ({name: run[part] for name, run in found.items()} for part in (0, 1))
    return SimpleNamespace(results=results, saved=saved, logged=logged, shown=shown)


@pytest.fixture(scope="module")
def cycle(runs):
    return runs.results["watchlist"][0]


@pytest.fixture(scope="module")
def record(runs):
    table = runs.results["pool"].table.query("model == 'lstm'")
    return table.assign(issued=table["origin"].dt.tz_localize("UTC"), version="", live=True)


def renamed(found, symbol, **changes):
    return replace(
        found,
        series=replace(found.series, symbol=symbol, **changes),
        table=found.table.assign(symbol=symbol),
        scores=found.scores.assign(symbol=symbol),
    )


def cells(table):
    return table.evaluate("table => [...table.tBodies[0].rows].map(r => [...r.cells].map(c => c.innerText))")


def table_in(page, words):
    return cells(page.locator("figure:visible", has_text=words).locator("table").first)


def hover(page, title, share):
    plot = page.locator("figure:visible", has_text=title).locator(".plot").first
    plot.scroll_into_view_if_needed()
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    plot.hover(position={"x": plot.bounding_box()["width"] * share, "y": 40})
    return page.locator(".tip").inner_text()


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_page_opens_cleanly_and_fits_a_phone_and_a_desk(runs, cycle, record, visit, language):
    results = runs.results
    pages = [
        *(forecast_page(found, language) for found in ([cycle], results["watchlist"], results["lstm"])),
        *(backtest_page(results[name], language) for name in ("backtest", "pool")),
        *(reproduction_page(results[name], language) for name in ("first paper", "second paper")),
        history_page(history_of(record), language),
        decomposition_page(study_of(cycle.series, cycle.model.recipe.decomposition), language),
    ]
    for html in pages:
        assert not re.search(r"\b(nan|inf|None)\b|Notice\(|https?:", html.replace('order="nan"', ""))
        page = visit(html)
        for width in (1200, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
        headings = page.locator("h2, h3, summary, figcaption, strong").all_text_contents()
        foreign = [text for text in headings if bool(re.search("[一-鿿]", text)) != (language == "zh")]
        assert headings and foreign == []
        page.close()


def test_a_forecast_gives_the_answer_on_the_first_screen_and_the_workings_after(cycle, visit):
    page, closes = visit(forecast_page([cycle], "en")), cycle.table.query("target == 'close'")
    assert [row[:2] for row in table_in(page, "Chance of a rise")] == [
        [f"{row.date:%Y-%m-%d}" + "*" * row.date_estimated, f"{row.forecast:,.2f}"]
        for row in closes.itertuples()
    ]
    assert all(verdict.en in page.locator("aside").first.inner_text() for verdict in cycle.verdicts)
    fan = page.locator(".plot").first.bounding_box()
    assert fan["y"] + fan["height"] < 900
    assert f"{closes['lo95'].iloc[-1]:.2f} ~ {closes['hi95'].iloc[-1]:.2f}" in hover(
        page, "The 5 trading days after", 0.995
    )
    assert f"{cycle.series.bars['high'].iloc[-40]:.2f}" in hover(page, "The 5 trading days after", 0.005)
    shares = {row[0]: float(row[-1][:-1]) / 100 for row in table_in(page, "contribution")[:4]}
    moved = np.log(closes["forecast"] / closes["reference"]).iloc[-1]
    assert abs(moved) > 1e-3 and shares["Sum"] == pytest.approx(moved, abs=1e-5)
    assert shares["IMF 1"] + shares["IMF 2"] + shares["Residue"] == pytest.approx(moved, abs=3e-5)
    loadings = np.array([row[1:] for row in table_in(page, "Loadings")], float)
    assert loadings.shape == (22, cycle.model.learned.projection.kept)
    assert np.linalg.norm(loadings, axis=0) == pytest.approx(1, abs=0.02)


def test_a_step_that_its_own_scores_reject_is_withheld_and_the_trust_sentence_gives_the_last_step(
    cycle, visit, capsys
):
    last = (cycle.scores["step"] == 5) & (cycle.scores["target"] == "close")
    found = replace(cycle, scores=cycle.scores.assign(n=150, coverage80=np.where(last, 0.39, 0.78)))
    page = visit(forecast_page([found], "en"))
    assert re.search("For day 5 it was .* that band held 39%", page.locator("aside").first.inner_text())
    shown = [row[1] for row in table_in(page, "Chance of a rise")]
    assert [text == "withheld" for text in shown] == [False] * 4 + [True]
    assert "nan" not in page.locator("main").inner_text()
    say_forecast(found)
    assert len(re.findall(r"\d\*? +withheld", capsys.readouterr().out)) == 1


def test_a_flat_forecast_is_explained_when_the_weights_are_nearly_zero(cycle):
    learned = replace(
        cycle.model.learned, weights={t: 0.01 * w for t, w in cycle.model.learned.weights.items()}
    )
    assert "next to none" not in forecast_page([cycle], "en")
    assert "next to none" in forecast_page(
        [replace(cycle, model=replace(cycle.model, learned=learned))], "en"
    )


def test_a_phone_shows_a_watchlists_forecasts_without_scrolling_sideways(runs, visit):
    box = visit(forecast_page(runs.results["watchlist"], "en"), 375).locator("main .scroll").first
    assert box.evaluate("box => box.scrollWidth <= box.clientWidth")
    assert "80% interval" in box.inner_text()


def test_a_weight_of_zero_is_explained_in_place_of_a_table_of_zeros(cycle):
    learned = cycle.model.learned
    unused = replace(learned, weights={target: 0 * weights for target, weights in learned.weights.items()})
    flat = forecast_page([replace(cycle, model=replace(cycle.model, learned=unused))], "en")
    assert "the weight is 0" in flat and "contribution to the close" not in flat
    assert "the weight is 0" not in forecast_page([cycle], "en")


def test_a_page_shows_only_the_parts_that_its_model_and_data_have(runs):
    baseline = runs.results["watchlist"][2]
    html = forecast_page([baseline], "en")
    assert "range is a baseline" in html and "Loadings" not in html and 'class="candles' not in html
    assert html.count("Worth knowing") == 1
    html = forecast_page(runs.results["lstm"], "en")
    assert 'class="candles' in html and "IMF" not in html and "Loadings" not in html


def test_a_forecast_without_held_out_days_says_that_it_is_untested(cycle):
    assert "is untested" in forecast_page([replace(cycle, scores=cycle.scores[:0])], "en")


@pytest.mark.parametrize(("ratio", "p_value", "words"), [
    (0.9, 0.01, "has beaten"), (1.1, 0.01, "Distrust"), (0.9, 0.2, "not as a call on the direction"),
])  # fmt: skip
def test_skill_is_claimed_only_where_it_is_significant(cycle, ratio, p_value, words):
    scores = cycle.scores.assign(rmse_vs_naive=ratio, dm_p_adjusted=p_value)
    assert words in forecast_page([replace(cycle, scores=scores)], "en")


def test_a_split_is_no_cliff_among_the_candles(cycle):
    bars = cycle.series.bars.copy()
    bars.loc[bars.index[:-10], ["open", "high", "low", "close"]] *= 2
    bars.loc[bars.index[-10:], "factor"] *= 2
    split = renamed(cycle, "CYCLE", bars=bars)
    assert forecast_page([split], "en").lead == forecast_page([cycle], "en").lead


@pytest.mark.parametrize(("symbol", "language", "rise"), [
    ("600519.SH", "en", RED), ("AAPL", "en", GREEN), ("0700.HK", "en", GREEN), ("0700.HK", "zh", RED),
])  # fmt: skip
def test_red_is_up_for_the_mainland_and_for_chinese_readers(cycle, visit, symbol, language, rise):
    page, bars = visit(forecast_page([renamed(cycle, symbol)], language)), cycle.series.bars.tail(40)
    candles = page.locator("path.candles.up")
    assert candles.evaluate("path => getComputedStyle(path).fill") == rise
    assert candles.get_attribute("d").count("z") == (bars["close"] > bars["open"]).sum()


def test_a_watchlist_sorts_by_number_and_leads_to_each_symbol_and_back(runs, visit):
    forecasts = runs.results["watchlist"]
    page = visit(forecast_page(forecasts, "en"))
    rising = sorted(forecasts, key=lambda found: found.table["reference"].iloc[0])
    for order in (rising, rising[::-1]):
        page.get_by_role("button", name="Last close").click()
        assert [row[0] for row in table_in(page, "Symbol")] == [found.series.symbol for found in order]
    for step, heading in (("WALK", "WALK"), ("Next", "CLOSES"), ("Overview", "Watchlist forecast")):
        page.get_by_role("link", name=step).click()
        assert page.locator("h1:visible").all_inner_texts() == [heading]


def test_300_symbols_stay_small_and_can_be_filtered(runs, record, visit):
    symbols = [f"{600000 + number}.SH" for number in range(300)]
    one = record[record["symbol"] == "POOLA"].tail(61)
    pages = [
        forecast_page([renamed(runs.results["lstm"][0], symbol) for symbol in symbols], "zh"),
        history_page(history_of(pd.concat([one.assign(symbol=symbol) for symbol in symbols])), "zh"),
    ]
    for html in pages:
        assert len(html.encode()) < 2_500_000
        page = visit(html)
        page.locator("input").fill("60029")
        assert set(page.locator("main td a:visible").all_inner_texts()) == set(symbols[290:])
        page.locator("main td a:visible").last.click()
        assert page.locator("h1:visible").inner_text() == symbols[-1]
        assert page.locator("path.band:visible").count() >= 3


def test_names_from_files_stay_text(runs, cycle, record, visit):
    found = renamed(cycle, HOSTILE, name=HOSTILE, source=HOSTILE, notices=(Notice(HOSTILE, HOSTILE),))
    projection = cycle.model.learned.projection
    learned = replace(cycle.model.learned, projection=replace(projection, columns=(HOSTILE,) * 22))
    found = replace(found, model=replace(cycle.model, learned=learned))
    pool, names = runs.results["pool"], {"POOLA": HOSTILE, "lstm": HOSTILE}
    tables = ("table", "scores", "pairs", "leaderboard", "seeds", "ranking")
    backtest = replace(pool, **{name: getattr(pool, name).replace(names) for name in tables})
    pages = [
        forecast_page([found], "en"),
        forecast_page([found, cycle], "zh"),
        history_page(history_of(record.replace(names)), "en"),
        reproduction_page(replace(runs.results["first paper"], symbol=HOSTILE), "en"),
        decomposition_page(study_of(found.series, cycle.model.recipe.decomposition), "en"),
        backtest_page(backtest, "en"),
    ]
    for html in pages:
        page = visit(html)
        assert HOSTILE in page.locator("main").text_content()
        assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert HOSTILE in hover(page, "Cumulative error", 0.5) and page.locator("img").count() == 0
    chart = ElementTree.fromstring(
        forecast_page([renamed(cycle, HOSTILE, name="\x1b\udc80")], "en").lead.encode()
    )
    assert HOSTILE in "".join(chart.itertext())


def test_a_backtest_ranks_the_models_and_draws_returns_prices_error_and_coverage(runs, visit):
    result = runs.results["backtest"]
    page = visit(backtest_page(result, "en"))
    close, high = (
        page.locator("section", has=page.locator(f"h2:text-is('{name}')")) for name in ("Close", "High")
    )
    board = result.leaderboard.query("step == 1").set_index(["target", "model"])
    ours = board.loc["close", "pca-iceemdan-lstm"]
    assert ours["beats_naive"] and "A model beat its baseline" in page.locator("aside").first.inner_text()
    assert cells(close.locator("table").first)[0][:3] == [
        ours.name[1],
        "better",
        f"{ours['rmse_vs_naive']:.3f}",
    ]
    heading = high.locator("thead").first.inner_text()
    assert "RMSE / range" in heading and "Hit rate" not in heading
    ratios = {row[0]: row[2] for row in cells(high.locator("table").first)}
    assert ratios == {model: f"{ratio:.3f}" for model, ratio in board.loc["high", "rmse_vs_range"].items()}
    rows = result.table.query("model == 'pca-iceemdan-lstm' and target == 'close' and step == 1").dropna()
    last = rows.iloc[-1]
    assert f"{last.actual / last.reference - 1:+.2%}" in hover(page, "close, in returns", 0.999)
    assert f"{last.actual:.2f}" in hover(page, "close, in prices", 0.999)
    own, naive = (np.sum(np.log(rows[name] / rows["actual"]) ** 2) for name in ("forecast", "reference"))
    assert f"{own / naive - 1:+.2%}" in hover(page, "Cumulative error, against the naive", 0.999)
    held = rows["actual"].between(rows["lo80"], rows["hi80"]).tail(min(60, len(rows) // 2)).mean()
    assert f"80% interval pca-iceemdan-lstm\n{held:.0%}" in hover(page, "Coverage over time", 0.999)


def test_a_pools_backtest_leads_to_each_symbol_and_shows_seeds_and_ranking(runs, visit):
    page = visit(backtest_page(runs.results["pool"], "en"))
    assert "No model beat" in page.locator("aside").first.inner_text()
    assert table_in(page, "over 2 seeds")[0][0] == "lstm" and table_in(page, "Rank IC")
    page.get_by_role("link", name="POOLC").click()
    rows = runs.results["pool"].table.query("symbol == 'POOLC'").dropna()
    assert f"{rows['actual'].iloc[-1]:.2f}" in hover(page, "in prices", 0.999)


def test_a_backtest_of_many_symbols_keeps_one_chart_for_each(runs):
    pool = runs.results["pool"]
    many = {
        name: pd.concat(
            [table.assign(symbol=table["symbol"] + str(copy)) for copy in range(5)], ignore_index=True
        )
        for name, table in (("table", pool.table), ("scores", pool.scores))
    }
    html = backtest_page(replace(pool, **many), "en")
    assert html.count("<article") == html.count("in returns</h3>") == 25 and "in prices</h3>" not in html


def test_a_backtest_with_nothing_to_compare_or_score_still_gets_a_page(runs):
    pool = runs.results["pool"]
    alone = {
        name: getattr(pool, name).query("model == 'naive'") for name in ("table", "scores", "leaderboard")
    }
    assert "Coverage over time" in backtest_page(replace(pool, **alone), "en")
    unscored = replace(pool, table=pool.table.assign(actual=np.nan))
    assert "No forecast has an outcome" in backtest_page(unscored, "en")
    assert backtest_page(unscored, "en").lead is None


def test_a_reproduction_marks_what_looked_ahead_beside_what_did_not(runs, visit):
    result = runs.results["second paper"]
    page = visit(reproduction_page(result, "en"))
    scores = result.scores.query("series == 'real' and split == '70% training'")
    assert [row[:2] for row in table_in(page, "RMSE / naive")] == [
        [row.model + " *" * row.looked_ahead, f"{row.rmse_vs_naive:.2f}"] for row in scores.itertuples()
    ]
    text = page.locator("main").inner_text()
    assert all(claim.found.en in text for claim in result.claims) and "not the paper's own" in text
    for title in ("Each IMF's prediction", "ICEEMDAN of the whole series"):
        labels = page.locator("figure", has_text=title).first.locator(".label")
        assert labels.count() == result.modes.shape[1]
    assert "Without looking ahead" in text and "Variance by principal component" in text


def test_the_track_record_draws_and_scores_live_forecasts_only(record, visit):
    one = record[record["symbol"] == "POOLA"]
    one = one.assign(live=one["origin"] < one["origin"].max())
    page, last = visit(history_page(history_of(one), "en")), one.iloc[-2]
    assert f"{last.date:%Y-%m-%d}" in hover(page, "in prices", 0.999)
    newest, before = table_in(page, "The last days")[:2]
    assert newest[-1] == "issued late, not scored"
    assert before[3::2] == [
        f"{last.actual:.2f}",
        "inside" if last.lo80 <= last.actual <= last.hi80 else "outside",
    ]
    assert table_in(page, "Scores of the live")[0][3] == str(len(one) - 1)


def test_a_track_record_of_one_evening_or_of_none_says_so(record):
    first = record[record["origin"] == record["origin"].min()].assign(actual=np.nan)
    html = history_page(history_of(first), "en")
    assert "No live forecast has met its day" in html and "too few to judge (0 of" in html
    assert "Nothing has been published" in history_page(history_of(record[:0]), "en")


def test_each_run_saves_its_report_in_its_language_and_attaches_it_in_mlflow(runs):
    for name, saved in runs.saved.items():
        if name != "tuning":
            assert saved.report.parent == saved.folder
            assert ('lang="zh-CN"' in saved.report.read_text(encoding="utf-8")) == (name == "lstm")
            assert "report.html" in runs.logged[saved.mlflow_run][2]
    experiment = runs.logged[runs.saved["backtest"].mlflow_run][0]
    files = [files for where, _, files in runs.logged.values() if where == experiment]
    assert len(files) == 5 and all("report.html" in own for own in files)


def test_each_flow_shows_a_table_a_chart_and_its_mlflow_run_in_prefect(runs):
    shown = {
        kind: [data for key, data in runs.shown if key.endswith(kind)]
        for kind in ("table", "chart", "mlflow")
    }
    assert [len(found) for found in shown.values()] == [len(runs.saved)] * 3
    for address in shown["chart"]:
        chart = ElementTree.fromstring(base64.b64decode(address.partition(",")[2]))
        assert any(path.get("class").startswith("line") for path in chart.iterfind(".//{*}path"))
    for saved in runs.saved.values():
        link = f"/experiments/{runs.logged[saved.mlflow_run][0]}/runs/{saved.mlflow_run}"
        assert any(link in data for data in shown["mlflow"])
