"""The track record's state as files, and as an MLflow run."""

from pathlib import Path
from typing import Any

import pandas as pd

from imfcast.operations.live_scores import History
from imfcast.operations.record import as_text
from imfcast.operations.schedule import MORNING
from imfcast.panel.returns import NEXT_OPEN
from imfcast.tracking.describe import score_metrics
from imfcast.tracking.store import Store
from imfcast.workspace.outputs import REPORT, write_table, write_tables, write_text


def write_history(history: History, page: str, folder: Path) -> Path:
    """Returns the path of the report, whose HTML is `page`."""
    write_table(history.latest, folder / "latest.csv")
    write_table(history.scores, folder / "live_scores.csv")
    listed = history.digest.listed
    others = {
        "corrections.csv": history.corrections,
        "ranking.csv": listed.table.assign(origin=listed.origin) if listed else pd.DataFrame(),
        "ranking_scores.csv": history.list_scores,
        "holdings_risk.csv": history.book_rows,
        "holdings_scores.csv": history.book_scores,
    }
    write_tables({name: as_text(table) for name, table in others.items()}, folder)
    write_text(page, folder / REPORT)
    return folder / REPORT


def log_history(
    store: Store, run_id: str, history: History, folder: Path, data: dict[str, Any] | None = None
) -> None:
    """The metrics are medians over the symbols, and the files have each one's. `data` describes the bars read."""
    record, scores = history.record, history.scores
    mornings = scores["model"].astype(str).str.endswith(MORNING)
    judged = scores.loc[scores["enough"], "symbol"].nunique()
    metrics = (
        {f"live.{name}": value for name, value in score_metrics(scores[~mornings]).items()}
        | {f"live.morning.{name}": value for name, value in score_metrics(scores[mornings]).items()}
        | {
            "rows": len(record),
            "rows.live": record["live"].sum(),
            "rows.scored": (record["counted"] & record["actual"].notna()).sum(),
            "symbols.judged": judged,
            "symbols.too_few_to_judge": record["symbol"].nunique() - judged,
        }
    )
    for row in history.list_scores.itertuples():
        if row.entry == NEXT_OPEN:
            prefix = f"live.ranking.{row.model.replace('+', '_')}.day{row.holding}"
            metrics |= {f"{prefix}.ic": row.ic, f"{prefix}.rank_ic": row.rank_ic}
    for row in history.book_scores.itertuples():
        if row.model == "paths":
            metrics[f"live.holdings.step{row.step}.passed{row.level * 100:.0f}"] = row.passed
    parameters = {"symbols": ",".join(record["symbol"].unique()), "data.last": record["origin"].max().date()}
    store.log(run_id, (data or parameters) if len(record) else {}, metrics)
    store.client.log_artifacts(run_id, str(folder))
