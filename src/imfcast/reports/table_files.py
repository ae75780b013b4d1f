"""A report's table as a DataFrame, and as LaTeX."""

import math
import re

import pandas as pd

from imfcast.reports.blocks import Cell, Table
from imfcast.reports.terms import Language, Text, spoken

_NUMBER = re.compile(r"[<+-]?\d[\d,]*(\.\d+)?%?( \*)?")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "\n": " ", "\r": " "}
    | {"²": r"\textsuperscript{2}", "–": "--", "·": r"\textperiodcentered{}", "±": r"$\pm$"}
)


def frame_of(table: Table, language: Language) -> pd.DataFrame:
    """Numbers are unrounded, and a percentage is a fraction."""
    shown = _columns(table)
    rows = [[_value(row[at], at in table.words, language) for at in shown] for row in table.rows]
    names: list[str] = []
    for at in shown:  # a heading such as "Standard error" may stand twice
        name = spoken(table.header[at], language)
        names.append(f"{name} ({names[-1]})" if name in names else name)
    return pd.DataFrame(rows, columns=names)


def latex_of(table: Table, title: Text, language: Language) -> str:
    """As the report shows it. It needs booktabs and adjustbox, and in Chinese, ctex."""
    shown = _columns(table)

    def text(item: Cell | Text) -> str:
        said = spoken(item.text if isinstance(item, Cell) else item, language)
        return re.sub(r"(?<!\S)-(?=\d)", "$-$", said.translate(_LATEX))

    def column(at: int) -> str:
        is_prose = any(isinstance(cell := row[at], Cell) and cell.tone == "prose" for row in table.rows)
        return "p{6cm}" if is_prose else "l" if at in table.words else "r"

    header, *rows = (
        " & ".join(text(row[at]) for at in shown) + r" \\" for row in (table.header, *table.rows)
    )
    lines = [
        r"\begin{table}", r"\centering", rf"\caption{{{text(title)}}}", r"\begin{adjustbox}{max width=\linewidth}",
        rf"\begin{{tabular}}{{{''.join(map(column, shown))}}}", r"\toprule", header, r"\midrule", *rows,
        r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", r"\end{table}", "",
    ]  # fmt: skip
    return "\n".join(lines)


def _columns(table: Table) -> list[int]:
    """All but those of small charts."""
    drawn = {
        at
        for row in table.rows
        for at, cell in enumerate(row)
        if isinstance(cell, Cell) and cell.spark is not None
    }
    return [at for at in range(len(table.header)) if at not in drawn]


def _value(item: Cell | Text, is_word: bool, language: Language) -> str | float:
    cell = item if isinstance(item, Cell) else Cell(item)
    text = spoken(cell.text, language)
    if text == "–":
        return math.nan
    if is_word or not _NUMBER.fullmatch(text):
        return text
    if cell.order is not None:
        return cell.order
    digits = text.strip("<% *").replace(",", "")
    return float(digits) / 100 if "%" in text else float(digits) if "." in digits else int(digits)
