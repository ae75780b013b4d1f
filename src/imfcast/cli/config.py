"""The settings of daily, serve, history and any command given no series: --config, or else the workspace's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from imfcast.settings.loading import load_settings
from imfcast.settings.run import Settings
from imfcast.workspace.home import open_workspace


def config_or_default(config: Path | None) -> Path | None:
    return config or (open_workspace().config if open_workspace().config.is_file() else None)


def daily_settings(
    config: Path | None, series: Sequence[str] | None, pairs: Sequence[str] | None
) -> tuple[Settings, dict[str, Any]]:
    """The settings, and the parameters from which the daily flow reads them again."""
    config = config_or_default(config)
    settings = load_settings(config, {"watchlist": series or None}, pairs or ())
    return settings, {
        "config": None if config is None else str(config.expanduser().absolute()),
        "watchlist": list(settings.watchlist) if series else [],
        "changes": list(pairs or ()),
    }
