"""imfcast init"""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from imfcast.cli import options


def init(
    series: Annotated[
        list[str], Argument(metavar="SERIES...", help="The watchlist: codes, files, folders or sample:sp500.")
    ],
    config: Annotated[
        Path | None,
        Option("--config", "--out", metavar="FILE", help="Default: config.toml in the workspace."),
    ] = None,
    pairs: options.Set = None,
    force: Annotated[bool, Option("--force", help="Replace a config that is there.")] = False,
) -> None:
    """Write a commented config with this watchlist."""
    from imfcast.cli.config import read_settings
    from imfcast.cli.terminal import say
    from imfcast.data.load import expand
    from imfcast.errors import SettingsError
    from imfcast.operations.first_config import first_config
    from imfcast.workspace.home import open_workspace
    from imfcast.workspace.outputs import write_text

    path = config.expanduser().absolute() if config else open_workspace().config
    settings = read_settings("init", None, {"watchlist": series}, pairs, path)
    expand(settings.watchlist, settings.data)
    if path.exists() and not force:
        raise SettingsError(f"{path} exists already. Edit its watchlist, or replace it with --force.")
    # Files that are kept beside the config move with it.
    here = f"{path.parent}{os.sep}"
    watchlist = tuple(f"./{e.removeprefix(here)}" if e.startswith(here) else e for e in settings.watchlist)
    write_text(first_config(settings.model_copy(update={"watchlist": watchlist})), path)
    flag = f' --config "{path}"' if config else ""
    say(f"Wrote {path}. Look it over, and then:\n")
    say(f"  imfcast daily{flag}\n      publishes the first forecasts, and exits")
    say(f"  imfcast serve{flag}\n      does so every evening, and opens the Prefect and MLflow UIs")
    say(f"  imfcast history{flag}\n      shows the latest forecasts, and how the earlier ones did")
