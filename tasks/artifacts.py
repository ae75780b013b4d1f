"""What a run shows in Prefect's UI: its table, its chart, and the way to its MLflow run."""

import base64
import re
from collections.abc import Iterable

import pandas as pd
from prefect.artifacts import create_image_artifact, create_link_artifact, create_markdown_artifact

from imfcast.runs.run import Run
from imfcast.workspace.serving import served

_MAX_ROWS = 500


def show_run(
    run: Run, table: pd.DataFrame, chart_svg: str | None, mlflow_run: str | None, notes: Iterable[object] = ()
) -> None:
    """`notes` go above the table. `mlflow_run` is the id of a run in `run.experiment`."""
    key = f"imfcast-{run.command}"
    paragraphs = [*map(_text, notes), markdown_table(table.head(_MAX_ROWS))]
    if len(table) > _MAX_ROWS:
        paragraphs.append(_text(f"All {len(table)} rows are in {run.folder}."))
    create_markdown_artifact("\n\n".join(paragraphs), f"{key}-table")
    if chart_svg:
        encoded = base64.b64encode(chart_svg.encode()).decode()
        create_image_artifact(f"data:image/svg+xml;base64,{encoded}", f"{key}-chart")
    if mlflow_run:
        link = f"{_mlflow_ui(run)}/#/experiments/{run.experiment}/runs/{mlflow_run}"
        create_link_artifact(link, "The run in MLflow", f"{key}-mlflow")


def markdown_table(table: pd.DataFrame) -> str:
    rule = ["--:" if pd.api.types.is_numeric_dtype(kind) else "---" for kind in table.dtypes]
    lines = [map(_text, table.columns), rule, *(map(_cell, row) for row in table.itertuples(index=False))]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, float):
        return f"{value:.2f}" if abs(value) >= 10 else f"{value:.4g}"
    return _text(value)


def _text(value: object) -> str:
    """Escaped, so that a name from a user's file cannot become a link, an image or a column."""
    return re.sub(r"[\\`*_\[\]()<>|~#!&@$:]|(?<=www)\.", r"\\\g<0>", " ".join(str(value).split()))


def _mlflow_ui(run: Run) -> str:
    return (
        run.store.address
        or served(run.workspace).mlflow_ui
        or f"http://127.0.0.1:{run.settings.serve.mlflow_port}"
    )
