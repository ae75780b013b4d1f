"""imfcast serve"""

import os
import signal
import sys
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from imfcast.cli import options

_STOPPED = "imfcast serve has stopped, so no evening will run."


def serve(series: options.Series = None, config: options.Config = None, pairs: options.Set = None) -> None:
    """Run every evening, and serve the Prefect and MLflow UIs, until Ctrl-C."""
    import asyncio

    from imfcast.cli.config import daily_settings
    from imfcast.data.load import expand
    from imfcast.data.sources.tushare import URL_VARIABLE
    from imfcast.operations.notification import alarm_on_failure
    from imfcast.operations.schedule import next_due
    from imfcast.servers.both import both_servers
    from imfcast.servers.environment import configure
    from imfcast.workspace.home import open_workspace

    settings, parameters = daily_settings("serve", config, series, pairs)
    if series:  # the config's may be corrected while this runs, and these cannot
        expand(settings.watchlist, settings.data)
    print("Starting Prefect and MLflow", file=sys.stderr)
    os.environ.setdefault("PREFECT_LOGGING_EXTRA_LOGGERS", "imfcast.progress")
    if settings.data.tushare_url:  # runs may use this address, and no other that their parameters name
        os.environ[URL_VARIABLE] = settings.data.tushare_url
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # until the runner takes both over
    with alarm_on_failure(_STOPPED), ExitStack() as exits:
        configure(workspace := open_workspace())
        started, links = exits.enter_context(both_servers(workspace, settings, _stop_without_prefect))
        from imfcast.deployments.runner import run_deployments
        from imfcast.operations.morning import has_overnight_extra

        def greet(catching_up: bool) -> None:
            lines = [f"{name + ':':<9}{link}" for name, link in links.items()]
            if catching_up:
                lines.append("The last evening's run is being made up for now.")
            if settings.watchlist or settings.universe:
                due = next_due(now := datetime.now().astimezone(), settings.daily)
                lines.append(f"The next run is on {due:%A %Y-%m-%d at %H:%M} ({settings.daily.timezone}).")
                if settings.watchlist and has_overnight_extra(settings, workspace, now):
                    lines.append(
                        f"The next morning is on {next_due(now, settings.daily, morning=True):%A %Y-%m-%d at %H:%M}."
                    )
            else:
                lines.append(
                    "The watchlist is empty, so nothing is scheduled. `imfcast init SERIES` starts one."
                )
            print(*lines, "Ctrl-C stops.", sep="\n", flush=True)

        asyncio.run(run_deployments(workspace, settings, parameters, bool(started.prefect_api), greet))


def _stop_without_prefect(log: Path) -> None:
    """At once: Prefect's runner would go on trying, with the evening unable to start."""
    from imfcast.operations.notification import raise_alarm

    cause = f"Prefect's server has died; {log} may say why. Start imfcast serve again."
    print(f"Error: {cause}", file=sys.stderr, flush=True)
    raise_alarm(f"{_STOPPED} {cause}")
    os._exit(1)
