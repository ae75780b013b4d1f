"""Plain tables and lines for the terminal, in characters that a GBK console has."""

import sys
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
from rich.cells import cell_len

from imfcast.errors import Notice
from imfcast.results import Saved
from imfcast.workspace.outputs import write_table


def say(text: str = "", aside: bool = False) -> None:
    """Print to stdout, or `aside` to stderr. A name from a file cannot smuggle in an escape sequence."""
    shown = "".join(c if c == "\n" or unicodedata.category(c) != "Cc" else "?" for c in text)
    print(shown, file=sys.stderr if aside else sys.stdout)


def grid(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> str:
    """Aligned columns: the first `left` to the left, the rest to the right."""
    lines = [header, *rows]
    widths = [max(cell_len(line[column]) for line in lines) for column in range(len(header))]

    def padded(column: int, text: str) -> str:
        space = " " * (widths[column] - cell_len(text))
        return text + space if column < left else space + text

    return "\n".join("  ".join(padded(*cell) for cell in enumerate(line)).rstrip() for line in lines)


def number(value: float, form: str) -> str:
    return "-" if pd.isna(value) else format(value, form)


def say_notices(notices: Iterable[Notice], aside: bool = False) -> None:
    """A note that differs from others only in its first word, the symbol or the file, is said once for them all."""
    subjects: dict[str, list[str]] = {}
    for notice in dict.fromkeys(notices):
        subject, _, rest = notice.en.partition(" ")
        subjects.setdefault(rest, []).append(subject)
    for rest, (first, *others) in subjects.items():
        also = f" The same goes for {', '.join(name.rstrip(':') for name in others)}." if others else ""
        say(f"Note: {first} {rest}{also}", aside)


def deliver(table: pd.DataFrame, out: Path | None, as_json: bool) -> None:
    if as_json:
        days = {name: table[name].dt.strftime("%Y-%m-%d") for name in table.select_dtypes("datetime")}
        print(table.assign(**days).to_json(orient="records", double_precision=15))
    if out is not None:
        write_table(table, out)


def say_saved(saved: Saved, out: Path | None = None, aside: bool = False) -> None:
    places = {"Report": saved.report, "Table": out, "Files": saved.folder}
    for name, place in places.items():
        if place is not None:
            say(f"{name + ':':<8}{place}", aside)
    if saved.mlflow_run:
        say(f"MLflow: run {saved.mlflow_run} (`imfcast serve` opens the UIs)", aside)
