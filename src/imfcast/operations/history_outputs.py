"""The track record's state as files, and as an MLflow run."""

from pathlib import Path

from imfcast.operations.history import History
from imfcast.operations.record import as_text
from imfcast.tracking.describe import score_metrics
from imfcast.tracking.store import Store
from imfcast.workspace.outputs import write_table, write_text


def write_history(history: History, page: str, folder: Path) -> Path:
    """Returns the path of the report, whose HTML is `page`."""
    write_table(history.latest, folder / "latest.csv")
    write_table(history.scores, folder / "live_scores.csv")
    if len(history.corrections):
        write_table(as_text(history.corrections), folder / "corrections.csv")
    write_text(page, folder / "report.html")
    return folder / "report.html"


def log_history(store: Store, run_id: str, history: History, folder: Path) -> None:
    """The metrics are medians over the symbols, and the files have each symbol's own."""
    record, scores = history.record, history.scores
    judged = scores.loc[scores["enough"], "symbol"].nunique()
    metrics = {f"live.{name}": value for name, value in score_metrics(scores).items()} | {
        "rows": len(record),
        "rows.live": record["live"].sum(),
        "rows.scored": (record["counted"] & record["actual"].notna()).sum(),
        "symbols.judged": judged,
        "symbols.too_few_to_judge": record["symbol"].nunique() - judged,
    }
    parameters = {"symbols": ",".join(record["symbol"].unique()), "data.last": record["origin"].max().date()}
    store.log(run_id, parameters, metrics)
    store.client.log_artifacts(run_id, str(folder))
