"""What a run shows in Prefect's UI: its table, its chart, and the way to its MLflow run."""

import base64
import re
from collections.abc import Iterable

import pandas as pd
from prefect.artifacts import create_link_artifact, create_markdown_artifact
from rich.cells import cell_len

from imfcast.results import Saved
from imfcast.runs.run import Run
from imfcast.servers.access import served

SAVING = "Writing the report, and logging to MLflow"
_MAX_ROWS = 500
# In a window of 1280 px an artifact gets 585, and what is wider runs under the side bar. These are in characters.
_WIDTH, _PADDING, _LONGEST_WORD = 70, 2, 24


def show_run(
    run: Run, table: pd.DataFrame, chart_svg: str | None, mlflow_run: str | None, notes: Iterable[object] = ()
) -> Saved:
    """`notes` go above the table. `mlflow_run` is the id of a run in `run.experiment`."""
    key = f"imfcast-{run.command}"
    paragraphs = [*map(_text, notes), *_fitted(table.head(_MAX_ROWS))]
    if len(table) > _MAX_ROWS:
        paragraphs.append(_text(f"All {len(table)} rows are in {run.folder}."))
    create_markdown_artifact("\n\n".join(paragraphs), f"{key}-table")
    if chart_svg:
        encoded = base64.b64encode(chart_svg.encode()).decode()
        # An image artifact would print its address, which is the whole image, under itself.
        create_markdown_artifact(f"![The run's chart](data:image/svg+xml;base64,{encoded})", f"{key}-chart")
    if mlflow_run:
        link = f"{_mlflow_ui(run)}/#/experiments/{run.experiment}/runs/{mlflow_run}?workflowType=machine_learning"
        create_link_artifact(link, "The run in MLflow", f"{key}-mlflow")
    return Saved(run.folder, mlflow_run)


def _fitted(table: pd.DataFrame) -> list[str]:
    """Columns with one value go into a line above. The rest make as many narrow tables as it takes."""
    first, *others = table.columns
    same = [name for name in others if len(table) > 1 and table[name].nunique(dropna=False) == 1]
    facts = [f"{_text(name)}: **{value}**" for name in same if (value := _cell(table[name].iloc[0]))]
    varying = [first, *(name for name in others if name not in same)]
    # The leading columns that tell the rows apart stand in each table.
    count = next((n for n in (1, 2, 3) if not table.duplicated(varying[:n]).any()), 3)
    keys, groups = varying[:count], [list[str]()]
    widths = {name: _width([name, *map(_plain, table[name])]) for name in varying}
    for name in varying[count:]:
        if groups[-1] and sum(widths[column] for column in (*keys, *groups[-1], name)) > _WIDTH:
            groups.append([])
        groups[-1].append(name)
    return [" · ".join(facts), *(markdown_table(table[[*keys, *group]]) for group in groups)]


def _width(texts: Iterable[object]) -> int:
    """Of a column: its longest word, since a cell wraps."""
    words = (word for text in texts for word in re.split(r"[ -](?=[^\d])", str(text).replace("_", " ")))
    return min(max(map(cell_len, words)), _LONGEST_WORD) + _PADDING


def markdown_table(table: pd.DataFrame) -> str:
    rule = ["--:" if pd.api.types.is_numeric_dtype(kind) else "---" for kind in table.dtypes]
    header = (_text(str(name).replace("_", " ")) for name in table.columns)
    lines = [header, rule, *(map(_cell, row) for row in table.itertuples(index=False))]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object) -> str:
    # A line does not break at this hyphen.
    return _plain(value).replace("-", "\u2011") if isinstance(value, pd.Timestamp) else _text(_plain(value))


def _plain(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, float):
        return f"{value:.2f}" if abs(value) >= 10 else f"{value:.4g}"
    return str(value)


def _text(value: object) -> str:
    """Escaped, so that a name from a user's file cannot become a link, an image or a column."""
    breakable = re.sub(rf"[^\s-]{{{_LONGEST_WORD}}}(?=[^\s-])", "\\g<0>\u200b", " ".join(str(value).split()))
    return re.sub(r"[\\`*_\[\]()<>|~#!&@$:]|(?<=www)\.", r"\\\g<0>", breakable)


def _mlflow_ui(run: Run) -> str:
    return (
        run.store.address
        or served(run.workspace).mlflow_ui
        or f"http://127.0.0.1:{run.settings.serve.mlflow_port}"
    )
