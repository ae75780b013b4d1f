"""Plain tables and lines for the terminal, in characters that a GBK console has."""

import sys
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from textwrap import fill, wrap
from typing import TYPE_CHECKING

import pandas as pd
from rich.cells import cell_len

from imfcast.operations.record import as_text
from imfcast.workspace.outputs import write_table

if TYPE_CHECKING:
    from imfcast.reports.blocks import Table
    from imfcast.results import Saved

_IN_GBK = str.maketrans({"–": "-", "²": "2"})


def say(text: str = "", aside: bool = False) -> None:
    """Print to stdout, or `aside` to stderr. A name from a file cannot smuggle in an escape sequence."""
    shown = "".join(c if c == "\n" or unicodedata.category(c) != "Cc" else "?" for c in text)
    print(shown, file=sys.stderr if aside else sys.stdout)


def say_prose(text: object) -> None:
    say(f"\n{fill(str(text), 110)}")


def say_table(table: "Table") -> None:
    """In aligned columns. A heading that is much wider than its cells takes more lines."""
    columns = []
    for at, heading in enumerate(map(str, table.header)):
        cells = [str(getattr(row[at], "text", row[at])) for row in table.rows]
        column = [
            *wrap(heading, max(8, len(heading) // 2 + 2, *map(cell_len, cells)), break_long_words=False),
            *cells,
        ]
        width = max(map(cell_len, column))
        spaces = (" " * (width - cell_len(text)) for text in column)
        padded = [
            text + space if at in table.words else space + text
            for text, space in zip(column, spaces, strict=True)
        ]
        columns.append((width, padded))
    height = max(len(column) for _, column in columns)
    lines = zip(*([" " * width] * (height - len(column)) + column for width, column in columns), strict=True)
    title = [str(table.title)] if table.title else []
    say("\n".join(["", *title, *("  ".join(line).rstrip() for line in lines)]).translate(_IN_GBK))
    if table.caption:
        say(fill(str(table.caption), 110))


def say_notices(notices: Iterable[object], aside: bool = False) -> None:
    """A note that differs from others only in its first word, the symbol or the file, is said once for them all."""
    subjects: dict[str, list[str]] = {}
    for notice in dict.fromkeys(notices):
        subject, _, rest = str(notice).partition(" ")
        subjects.setdefault(rest, []).append(subject)
    for rest, (first, *others) in subjects.items():
        also = f" The same goes for {', '.join(name.rstrip(':') for name in others)}." if others else ""
        say(f"Note: {first} {rest}{also}", aside)


def deliver(
    table: pd.DataFrame,
    out: Path | None,
    as_json: bool,
    saved: "Saved | None" = None,
    notices: Iterable[object] = (),
) -> None:
    """How a command ends: its notes, its table if that was asked for, and where its files are."""
    say(aside=as_json)
    say_notices(notices, as_json)
    if as_json:
        print(as_text(table).to_json(orient="records", double_precision=15))
    if out is not None:
        write_table(table, out)
    if saved is None:
        return
    for name, place in {"Report": saved.report, "Table": out, "Files": saved.folder}.items():
        if place is not None:
            say(f"{name + ':':<8}{place}", as_json)
    if saved.mlflow_run:
        say(f"MLflow: run {saved.mlflow_run} (`imfcast serve` opens the UIs)", as_json)
