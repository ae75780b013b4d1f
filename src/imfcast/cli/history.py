"""imfcast history"""

from datetime import datetime
from typing import Annotated

from typer import Argument

from imfcast.cli import options


def history(
    symbols: Annotated[
        list[str] | None, Argument(metavar="[SYMBOL...]", help="Default: all that have been published.")
    ] = None,
    config: options.Config = None,
    pairs: options.Set = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Show what needs attention, the latest forecasts, and their record. --out and --json give every row."""
    from imfcast.cli import terminal, views
    from imfcast.cli.config import daily_settings
    from imfcast.operations.digest import read_digest
    from imfcast.operations.live_scores import read_history, spelt_as
    from imfcast.operations.record import Record, public, record_path
    from imfcast.results import Saved
    from imfcast.servers.environment import configure
    from imfcast.workspace.home import open_workspace

    settings, workspace = daily_settings("history", config, None, pairs, out)[0], open_workspace()
    record = Record(record_path(workspace, settings.project))
    if not any(record.size()):
        terminal.say("Nothing has been published yet. `imfcast daily` starts the track record.", as_json)
        terminal.deliver(public(record.rows()), out, as_json)
        return
    now = datetime.now().astimezone()
    digest = read_digest(record, now, settings.watchlist, spelt_as(record.symbols(), symbols or ()))
    found = read_history(record, now, (), digest)
    if not as_json:
        views.say_history(found)

    configure(workspace)
    from imfcast.operations.history_outputs import log_history, write_history
    from imfcast.reports.terms import resolve_language
    from imfcast.reports.track_record import history_page
    from imfcast.tracking.store import Store, Tracker

    folder = workspace.new_run_folder("history", now)
    write_history(found, history_page(found, resolve_language(settings.language)), folder)

    def log(store: Store) -> str:
        with store.run(store.experiment("imfcast-history"), "history", {"command": "history"}) as run_id:
            log_history(store, run_id, found, folder)
        return run_id

    tracker = Tracker(lambda: Store(workspace, settings.project))
    terminal.deliver(public(found.record), out, as_json, Saved(folder, tracker.attempt(log)), found.notices)
    if tracker.outage:
        terminal.say(f"Note: MLflow failed, so this is not logged there. ({tracker.outage})", aside=True)
