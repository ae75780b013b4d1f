"""Every command gets its settings here, where its output is also kept off all that it reads."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from imfcast.data.files.reader import FACTOR_MARK
from imfcast.errors import SettingsError
from imfcast.settings.loading import load_settings
from imfcast.settings.run import Settings
from imfcast.settings.scope import require_used
from imfcast.workspace.home import open_workspace
from imfcast.workspace.outputs import TABLE_SUFFIXES, require_writable


def config_or_default(config: Path | None) -> Path | None:
    return config or (open_workspace().config if open_workspace().config.is_file() else None)


def read_settings(
    command: str,
    config: Path | None,
    flags: Mapping[str, Any],
    pairs: Sequence[str] | None,
    out: Path | None = None,
    defaults: dict[str, Any] | None = None,
) -> Settings:
    """As `load_settings`, for a command that is to write `out`. Given no series, it reads the workspace's config."""
    if command != "reproduce" and not (flags.get("watchlist") or flags.get("universe")):
        config = config_or_default(config)
    settings = load_settings(config, flags, pairs or (), defaults)
    given = [pair.partition("=")[0].strip() for pair in pairs or ()]
    require_used(command, [*given, *(key for key, value in flags.items() if value is not None)], settings)
    if out is not None:
        _require_apart(out, [*_paths(settings.model_dump()), *([config.expanduser()] if config else [])])
        if command != "init" and any(_is_within(out, part) for part in open_workspace().state):
            raise SettingsError(f"{out} would go over the workspace's own files. Write it somewhere else.")
        require_writable(out, (".toml",) if command in ("init", "tune") else TABLE_SUFFIXES)
    return settings


def daily_settings(
    command: str,
    config: Path | None,
    series: Sequence[str] | None,
    pairs: Sequence[str] | None,
    out: Path | None = None,
) -> tuple[Settings, dict[str, Any]]:
    """The settings, and the parameters from which the daily flow reads them again."""
    config = config_or_default(config)
    settings = read_settings(command, config, {"watchlist": series or None}, pairs, out)
    return settings, {
        "config": None if config is None else str(config.expanduser().absolute()),
        "watchlist": list(settings.watchlist) if series else [],
        "changes": list(pairs or ()),
    }


def _paths(value: Any) -> Iterator[Path]:
    """Loading has made every path absolute, so a new setting that names a file is found here too."""
    if isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _paths(member)
    elif isinstance(value, str) and Path(value).is_absolute():
        yield Path(value)


def _require_apart(out: Path, inputs: Sequence[Path]) -> None:
    """A new table among the files of a folder, or named like a factor file, would be read next time."""
    is_table, folder = out.suffix.lower() in TABLE_SUFFIXES, out.absolute().parent
    for path in inputs:
        members = [path]
        with suppress(OSError):  # it is no folder, or its reader will say what is wrong
            members += path.iterdir()
        if any(_is_same(out, member) for member in members) or (is_table and _is_same(folder, path)):
            raise SettingsError(
                f"{out} is one of the inputs, or in a folder of them. Write it somewhere else."
            )
        if out.stem.casefold() == f"{path.stem}{FACTOR_MARK}".casefold() and _is_same(folder, path.parent):
            raise SettingsError(
                f"{out} is the factor file of the input {path.name}. Write it somewhere else."
            )


def _is_same(one: Path, other: Path) -> bool:
    """Also through a link, or in other letters on a disk that ignores case."""
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def _is_within(path: Path, place: Path) -> bool:
    real = Path(os.path.realpath(path))
    return any(_is_same(step, place) for step in (real, *real.parents))
