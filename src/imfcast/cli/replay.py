"""imfcast replay"""

from datetime import datetime
from typing import Annotated

from typer import Argument

from imfcast.cli import options


def replay(
    symbol: Annotated[str, Argument(metavar="SYMBOL", help="One that `imfcast history` shows.")],
    origin: Annotated[
        datetime,
        Argument(metavar="DATE", formats=["%Y-%m-%d", "%Y%m%d"], help="The day of the forecast's last bar."),
    ],
    config: options.Config = None,
    pairs: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Recompute a published forecast from the bars and the model in the track record. Exits with 1 if it differs."""
    from imfcast.cli import terminal
    from imfcast.cli.config import daily_settings
    from imfcast.errors import ImfcastError
    from imfcast.operations import replay as replaying
    from imfcast.operations.live_scores import spelt_as
    from imfcast.operations.record import Record, public, record_path
    from imfcast.workspace.home import open_workspace

    record = Record(record_path(open_workspace(), daily_settings("replay", config, None, pairs)[0].project))
    rows = replaying.replay(record, spelt_as(record.symbols(), [symbol])[0], origin.date())
    for _, own in rows.groupby("inputs"):
        first, worst = own.iloc[0], own["difference"].max()
        state = f", superseded on {first.superseded:%Y-%m-%d}" if own["superseded"].notna().any() else ""
        outcome = "matches" if own["matches"].all() else "DOES NOT MATCH"
        terminal.say(
            f"{first.symbol} from {first.origin:%Y-%m-%d}, issued {first.issued:%Y-%m-%d %H:%M} UTC{state}\n"
            f"  model {first.version or first.model}, fit {first.fit}\n"
            f"  {outcome}: {len(own)} rows, the largest difference {worst:.1e}",
            as_json,
        )
    terminal.deliver(public(rows), None, as_json)
    if not rows["matches"].all():
        raise ImfcastError(
            f"The recomputed forecast differs by more than {replaying.TOLERANCE:g}. Either the record was edited, "
            "or this version of imfcast or of a library computes it differently."
        )
