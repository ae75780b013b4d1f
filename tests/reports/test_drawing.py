import locale
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imfcast.reports.axes import UNITS, scale_of, x_ticks
from imfcast.reports.blocks import Page, Table, change, figure
from imfcast.reports.charts import Band, Chart, Line, Panel
from imfcast.reports.rendering import html_of, svg_of
from imfcast.reports.terms import resolve_language

values = st.lists(st.floats(-1e9, 1e9) | st.just(np.nan), min_size=1, max_size=30).map(np.array)


def drawn(*marks, title="", count=3):
    chart = Chart(title, pd.RangeIndex(count), [Panel(marks, label=title)])
    return ElementTree.fromstring(svg_of(chart, "en", []).encode())


def outline(svg, classes):
    return "".join(path.get("d") for path in svg.iterfind(".//{*}path") if path.get("class") == classes)


@given(values, st.booleans())
def test_an_axis_holds_every_value_and_each_label_says_where_it_stands(numbers, percent):
    scale = scale_of(numbers)
    heights, ticks = scale(numbers[np.isfinite(numbers)]), scale.ticks(5, percent)
    assert ((heights > 0) & (heights < UNITS)).all() and 2 <= len(ticks) <= 6
    for share, label in ticks:
        value = float(re.sub("[,%]", "", label)) / (100 if percent else 1)
        assert scale(np.array([value]))[0] == pytest.approx(share * UNITS, abs=1)


@given(values)
def test_a_line_passes_through_each_value_and_breaks_at_each_gap(numbers):
    points = []
    for stretch in outline(drawn(Line("", numbers), count=len(numbers)), "line blue").split("M")[1:]:
        moves = np.array(re.findall(r"-?[\d.]+", stretch), float).reshape(-1, 2).round()
        points += np.unique(moves.cumsum(axis=0), axis=0).tolist()
    known = np.flatnonzero(np.isfinite(numbers))
    assert points == np.column_stack([known, scale_of(numbers)(numbers[known])]).tolist()


def test_a_band_goes_out_along_its_top_and_back_along_its_bottom():
    band = Band("", np.array([np.nan, 4.0, 0.0]), np.array([np.nan, 6.0, 10.0]))
    assert outline(drawn(band), "band blue") == "M1 409l1-364V955l-1-364z"


@given(st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"]), min_size=1))
def test_any_name_comes_back_from_a_chart_as_it_went_in(name):
    svg = drawn(Line(name, np.ones(3)), title=name)
    assert [svg.find(f".//*[@class='{kind}']").text for kind in ("title", "label")] == [name, name]


@pytest.mark.parametrize(("days", "first"), [(20, "01-06"), (250, "2020-02"), (2500, "2021")])
def test_dates_are_labelled_by_day_month_or_year(days, first):
    ticks = x_ticks(pd.bdate_range("2020-01-06", periods=days))
    assert ticks[0][1] == first and 4 <= len(ticks) <= 8


def test_a_change_that_rounds_to_nothing_has_no_sign_and_no_colour():
    shown = [(cell.text, cell.tone) for cell in map(change, (-0.00004, 0.00006, -0.012))]
    assert shown == [("0.00%", ""), ("+0.01%", "up"), ("-1.20%", "down")]


def test_a_column_sorts_by_value_with_blanks_last_either_way(visit):
    rows = [[figure(value, ",.0f")] for value in (900, np.nan, -5, 1200)]
    page = visit(html_of(Page("", "", [Table(["Price"], rows, sortable=True)]), "en", []))
    for expected in (["-5", "900", "1,200", "–"], ["1,200", "900", "-5", "–"]):
        page.get_by_role("button").press("Enter")
        assert page.locator("td").all_inner_texts() == expected


@pytest.mark.parametrize(("setting", "variables", "system", "language"), [
    ("auto", {"LANG": "zh_CN.UTF-8"}, "C", "zh"),
    ("auto", {"LANG": "zh_CN.UTF-8", "LC_ALL": "en_US.UTF-8"}, "C", "en"),
    ("auto", {"LC_ALL": "", "LC_MESSAGES": "zh_TW"}, "C", "zh"),
    ("auto", {}, "Chinese (Simplified)_China.936", "zh"),
    ("auto", {}, "English_United States.1252", "en"),
    ("en", {"LANG": "zh_CN.UTF-8"}, "C", "en"),
    ("zh", {}, "C", "zh"),
])  # fmt: skip
def test_the_language_follows_the_locale_unless_it_is_set(monkeypatch, setting, variables, system, language):
    for name in ("LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(locale, "setlocale", lambda category: system)
    assert resolve_language(setting) == language
