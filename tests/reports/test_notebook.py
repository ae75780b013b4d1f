"""Reports from Python: inline, and as figures and tables for a manuscript."""

import gc
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from synthetic import QUICK, autoregressive, random_walk

import imfcast
from imfcast import api, results
from imfcast.models import training
from imfcast.pipeline.runner import progress
from imfcast.registry import BASELINES
from imfcast.reports.backtest import backtest_page
from imfcast.reports.blocks import Page, Table, change, p_value
from imfcast.reports.rendering import html_of

BARS = autoregressive(400, strength=0.6)[0]
WALK = {"test_start": BARS.index[360], "settings": QUICK | {"backtest": {"seeds": 2}}}
ODD = "=a_b & 100% $x$ <i> 茅台"


@pytest.fixture(scope="module")
def past():
    return imfcast.backtest({"S": BARS}, ["lstm", "range"], **WALK)


def test_each_seed_that_is_asked_for_is_in_the_table_and_in_the_reports_spread(past):
    assert list(past["model"].unique()) == ["lstm", "seed 1: lstm", "range", "naive"]
    other = imfcast.backtest({"S": BARS}, "lstm", WALK["test_start"], seed=1, settings=QUICK)
    assert list(past.query("model == 'seed 1: lstm'")["forecast"]) == list(
        other.query("model == 'lstm'")["forecast"]
    )
    ratios = imfcast.score(past).set_index("model").loc[["lstm", "seed 1: lstm"], "rmse_vs_naive"]
    (spread,) = [table for name, table in imfcast.report(past, "en").tables.items() if "seed" in name]
    assert spread.loc[0, "SD"] == pytest.approx(ratios.std())


def test_a_backtests_table_gives_its_report_also_when_filtered_or_read_from_a_file(past, tmp_path):
    assert backtest_page(past, "en") == imfcast.report(past, "en")
    assert "refitted every 63 bars" in imfcast.report(past, "en")
    past.query("model != 'range'").to_parquet(tmp_path / "past.parquet")
    page = imfcast.report(pd.read_parquet(tmp_path / "past.parquet"), "zh")
    assert list(next(iter(page.tables.values()))["模型"]) == ["lstm", "naive"]
    assert "63 个交易日" not in page  # which the table does not say


@pytest.mark.filterwarnings("ignore::imfcast.ImfcastWarning")
@pytest.mark.parametrize("model", BASELINES)
def test_every_baseline_has_a_report(model):
    extras = {"features": {"extras": [{"name": "traded", "column": "volume"}]}}
    page = imfcast.report(imfcast.forecast(BARS, model=model, settings=extras), "en")
    assert f"{model} is a baseline" in page


def test_a_forecasts_report_has_its_scores_and_components_and_trains_nothing(monkeypatch):
    table = imfcast.forecast({"S": BARS}, settings=QUICK | {"language": "zh"})
    monkeypatch.setattr(training, "train", None)
    assert 'lang="zh-CN"' in imfcast.report(table)
    page = imfcast.report(table, "en")
    assert "never trained on or was selected on" in page
    assert any("iceemdan" in name for name in page.figures)
    assert list(next(iter(page.tables.values()))["Close"]) == list(table["forecast"])
    table.loc[0, "forecast"] = 1
    with pytest.raises(imfcast.DataError, match="unchanged"):
        imfcast.report(table)
    key = id(table)
    del table
    gc.collect()
    assert key not in results._kept


def test_it_shows_inline_and_its_links_stay_in_the_frame(browser):
    pool = {ODD: random_walk(300), "B": random_walk(300, 1)}
    inline = imfcast.report(imfcast.forecast(pool, model="range"), "en")._repr_html_()
    page = browser.new_page()
    page.route(
        "**/notebook",
        lambda route: route.fulfill(body=f"<h1>Notes</h1>{inline}", content_type="text/html;charset=utf-8"),
    )
    page.goto("http://127.0.0.1/notebook")
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name=ODD).click()
    frame.get_by_role("heading", name=ODD).wait_for()
    assert page.locator("h1").all_inner_texts() == ["Notes"]
    page.close()


def test_every_figure_is_plain_vector_svg_at_a_journals_width(past, tmp_path):
    page = imfcast.report(past.replace({"model": {"range": ODD}}), "en")
    files = page.save(tmp_path / "out")
    assert sum(path.suffix == ".svg" for path in files) == page.count('<figure class="chart">') > 3
    assert (
        sum(path.suffix == ".csv" for path in files)
        == sum(path.suffix == ".tex" for path in files)
        == page.count("<table")
    )
    assert (tmp_path / "out/report.html").read_text("utf-8") == page
    for svg in page.figures.values():
        root = ElementTree.fromstring(svg)
        assert float(root.get("width").removesuffix("pt")) == pytest.approx(174 / 25.4 * 72)
        assert not [node for node in root.iter() if node.tag.endswith(("image", "script", "foreignObject"))]
        assert any(
            (node.text or "").startswith(f"{BARS.index[-1].year}-") for node in root.iterfind(".//{*}text")
        )
    assert ODD in [
        node.text for node in ElementTree.fromstring(next(iter(page.figures.values()))).iterfind(".//{*}text")
    ]


def test_a_table_keeps_its_numbers_in_csv_and_its_text_in_latex(tmp_path):
    rows = [
        ["=a_b & 100% $x$ \\input{y}", change(-0.012345), p_value(0.00002)],
        ["[b]", change(np.nan), p_value(0.5)],
    ]
    html_of(Page("T", "", [Table(["Model", "Change", "R²"], rows, "Losses")]), "en", []).save(tmp_path)
    written = pd.read_csv(tmp_path / "01-losses.csv")
    assert written.iloc[0].tolist() == ["'" + rows[0][0], -0.012345, 0.00002]
    assert np.isnan(written.loc[1, "Change"])
    latex = (tmp_path / "01-losses.tex").read_text()
    assert r"=a\_b \& 100\% \$x\$ \textbackslash{}input\{y\} & $-$1.23\% & \textless{}0.001 \\" in latex
    assert r"{[}b] & -- & 0.500 \\" in latex


@pytest.mark.filterwarnings("ignore::imfcast.ImfcastWarning")
def test_tune_and_reproduce_are_callable_and_have_reports():
    tuned = imfcast.tune(BARS, "lstm", 2, BARS.index[360], settings=QUICK)
    assert tuned.settings.training.tuned_until == BARS.index[360].date()
    assert tuned.settings.recipe().network_of("series").hidden == tuned.best["hidden"].item()
    assert tuned.best["loss"].item() == tuned.trials["loss"].min()
    assert (
        next(iter(imfcast.report(tuned, "en").tables.values()))["hidden"].item()
        == tuned.best["hidden"].item()
    )

    days = {"start": BARS.index[40].date(), "end": BARS.index[-1].date(), "epochs": 2}
    found = imfcast.reproduce("pca-lstm", BARS, 1, settings=QUICK | {"reproduce": days})
    looked_ahead = found.scores.set_index("model")["looked_ahead"]
    assert looked_ahead[["pca-lstm", "leak-free pca-lstm", "naive"]].tolist() == [True, False, False]
    assert "Modified: epochs is 2" in imfcast.report(found, "en")
    assert len(imfcast.report(found, "zh").figures) == 4


def test_a_long_call_shows_its_progress_and_a_short_one_is_quiet(monkeypatch, capsys):
    monkeypatch.setattr(progress, "propagate", False)  # pytest has set up logging
    monkeypatch.setattr(progress, "handlers", [])
    for seconds, is_shown in ((3600, False), (0, True)):
        monkeypatch.setattr(api, "_QUIET_SECONDS", seconds)
        imfcast.backtest(BARS, "range", BARS.index[300])
        assert ("4 of 4 fits done" in capsys.readouterr().err) == is_shown
    assert progress.handlers == []
