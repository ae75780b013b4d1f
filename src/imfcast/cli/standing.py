"""The standing settings that daily, serve and history share: --config, or else the workspace's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from imfcast.settings.loading import load_settings
from imfcast.settings.run import Settings
from imfcast.workspace.home import open_workspace


def standing_settings(
    config: Path | None, series: Sequence[str] | None, pairs: Sequence[str] | None
) -> tuple[Settings, dict[str, Any]]:
    """The settings, and the parameters from which the daily flow reads them again."""
    if config is None and open_workspace().config.is_file():
        config = open_workspace().config
    settings = load_settings(config, {"watchlist": series or None}, pairs or ())
    return settings, {
        "config": None if config is None else str(config.expanduser().absolute()),
        "watchlist": list(settings.watchlist) if series else [],
        "changes": list(pairs or ()),
    }
