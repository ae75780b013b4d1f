"""A series' settings, given straight to a ranking, mean the ranking's own.

A config also serves the watchlist, so in a config only the `ranking` table speaks of the ranking.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from imfcast.errors import SettingsError
from imfcast.settings.loading import Config, flattened
from imfcast.settings.run import Settings, merged
from imfcast.settings.scope import UNIVERSE_BACKTEST, is_under, reads

_MEANS = {
    "model": "ranking.model",
    "decomposition": "ranking.decomposition",
    "network": "ranking.network",
    "backtest.models": "ranking.models",
    "training.origins": "ranking.origins",
    "features.variance": "ranking.variance",
}


def ranking_key(key: str) -> str:
    for table, meaning in _MEANS.items():
        if is_under(key, table):
            return meaning + key.removeprefix(table)
    return key


def ranking_pairs(pairs: Sequence[str] | None) -> list[str]:
    """Those of --set."""
    parts = (pair.partition("=") for pair in pairs or ())
    return [ranking_key(key.strip()) + equals + value for key, equals, value in parts]


def ranking_config(config: Config) -> Config:
    """The `settings` of a call from Python. A file, or anything with a watchlist, is a config."""
    values: Any = config.model_dump(exclude_unset=True) if isinstance(config, Settings) else config
    if not isinstance(values, Mapping) or values.get("watchlist"):
        return config
    moved: dict[str, Any] = {}
    for key, value in flattened(values).items():
        if not reads(UNIVERSE_BACKTEST, ranking_key(key)):
            raise SettingsError(f"A ranking does not use the setting {key}. Leave it out.")
        for part in reversed(ranking_key(key).split(".")):
            value = {part: value}
        moved = merged(moved, value)
    return moved
