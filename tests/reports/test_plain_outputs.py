"""CSV, Markdown and the terminal."""

import codecs
import csv
from xml.etree import ElementTree

import pandas as pd
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from imfcast.cli.terminal import say, say_notices, say_table
from imfcast.errors import Notice
from imfcast.reports.blocks import Table
from imfcast.tasks.artifacts import markdown_table
from imfcast.workspace.outputs import write_table


def test_a_csv_tells_excel_that_it_is_utf8_and_keeps_negative_numbers_numbers(tmp_path):
    write_table(pd.DataFrame({"symbol": ["贵州茅台"], "change": [-0.5]}), tmp_path / "表.csv")
    written = (tmp_path / "表.csv").read_bytes()
    assert written.startswith(codecs.BOM_UTF8)
    assert written.decode("utf-8-sig").splitlines() == ["symbol,change", "贵州茅台,-0.5"]


@given(st.text("=+-@\t\r\n ,\"'a1茅", min_size=1))
@example("=cmd|' /C calc'!A0")
@example("a\r=1")
def test_a_name_in_a_csv_stays_one_cell_and_is_never_a_formula(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    write_table(pd.DataFrame({"symbol": [name], "step": [1]}), path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        _, (cell, _) = csv.reader(file)
    assert cell in (name, f"'{name}") and not cell.lstrip().startswith(tuple("=+-@"))


@given(st.text("|\\`*_[]()<>!&#~;:/ab茅", min_size=1))
@example("![x](y)|<img/src=x>")
def test_a_name_in_prefects_markdown_stays_one_cell_of_plain_text(name):
    markdown = markdown_table(pd.DataFrame({"symbol": [name], "step": [1]}))
    table = ElementTree.fromstring(MarkdownIt().enable(["table", "strikethrough"]).render(markdown))
    cells = [(cell.text.replace("\u200b", ""), len(cell)) for cell in table.iter("td")]  # where it may wrap
    assert cells == [(name, 0), ("1", 0)]


def test_columns_line_up_on_a_console_where_a_chinese_character_is_two_wide(capsys):
    say_table(Table(["R² of the last close", "symbol"], [["–", "贵州茅台"], ["9.5", "AAPL"]], words=()))
    lines = capsys.readouterr().out.splitlines()[1:]
    assert [line.split() for line in lines[-3:]] == [
        ["last", "close", "symbol"],
        ["-", "贵州茅台"],
        ["9.5", "AAPL"],
    ]
    assert len({len(line.encode("gbk")) for line in lines[-3:]}) == 1


def test_a_name_cannot_send_the_terminal_an_escape_sequence(capsys):
    say("a\x1b[2Jb\x07")
    assert capsys.readouterr().out == "a?[2Jb?\n"


def test_a_note_about_several_files_is_said_once(capsys):
    said = [
        "a.csv has no factors.",
        "a.csv: 2 rows were dropped.",
        "b.csv has no factors.",
        "c.csv has no factors.",
    ]
    say_notices(Notice(text, "") for text in said)
    assert capsys.readouterr().out.splitlines() == [
        "Note: a.csv has no factors. The same goes for b.csv, c.csv.",
        "Note: a.csv: 2 rows were dropped.",
    ]


def test_a_path_is_printed_as_it_is(capsys):
    say("Report: /data/2024–2025/m²/report.html")
    assert capsys.readouterr().out == "Report: /data/2024–2025/m²/report.html\n"
