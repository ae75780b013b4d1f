"""Settings from a TOML file, flags and key=value pairs, and back to TOML."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from imfcast.data.symbols import is_code
from imfcast.errors import SettingsError
from imfcast.settings.run import Settings, merged

Config = Settings | Mapping[str, Any] | str | os.PathLike[str] | None

_BACKSLASH = "Write Windows paths in single quotes ('C:\\data\\a.csv') or with forward slashes."
_UNIVERSES = ("universe", "train_on")
_MAX_BYTES = 1_000_000


def load_settings(
    config: Config = None,
    flags: Mapping[str, Any] | None = None,
    pairs: Sequence[str] = (),
    defaults: dict[str, Any] | None = None,
) -> Settings:
    """The config, then `pairs` such as "network.hidden=32", then the `flags` (by dotted key) that are set."""
    if isinstance(config, Settings):
        values = config.model_dump(exclude_unset=True)
    elif isinstance(config, Mapping):
        values = dict(config)
    else:
        values = {} if config is None else _read(Path(config).expanduser())
    changes: dict[str, Any] = {}
    for key, value in (*map(_parse_pair, pairs), *(flags or {}).items()):
        if value is not None:
            for part in reversed(key.split(".")):
                value = {part: value}
            changes = merged(changes, value)
    try:
        return Settings.model_validate(merged((defaults or {}) | values, _anchored(changes, Path.cwd())))
    except ValidationError as error:
        raise SettingsError(_explain(error.errors()[0])) from None


def day_of(value: str | date | None, name: str) -> date | None:
    """The date that an argument gives. One such as 01/02/2024 could be either of two days."""
    if value is None:
        return None
    with suppress(ValueError):
        if not re.match(r"\s*\d\d?\W\d", str(value)):
            return date.fromisoformat(str(pd.Timestamp(str(value)).date()))
    raise SettingsError(f"{name} is {value!r}, which is not a clear date. Write it like 2024-01-31.")


def to_toml(settings: BaseModel, only_changes: bool = False) -> str:
    return tomli_w.dumps(settings.model_dump(exclude_none=True, exclude_defaults=only_changes))


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise SettingsError(f"The config {path} is over the limit of 1 MB. Is it the right file?")
        text = path.read_text(encoding="utf-8-sig")
        values = tomllib.loads(text)
    except UnicodeDecodeError:
        raise SettingsError(
            f"The config {path} is not in UTF-8, as TOML must be. Save it as UTF-8."
        ) from None
    except OSError as error:
        raise SettingsError(
            f"Cannot read the config {path}: {error.strerror}. Check the path, or run `imfcast init`."
        ) from None
    except tomllib.TOMLDecodeError as error:
        remedy = _BACKSLASH if "\\" in text else "Correct that line."
        raise SettingsError(f"The config {path} is not valid TOML: {error}. {remedy}") from None
    return dict(_anchored(values, path.absolute().parent))


def _anchored(values: Any, folder: Path, key: str = "") -> Any:
    """Make paths absolute, because a scheduled run starts in another folder."""
    if isinstance(values, dict):
        return {name: _anchored(value, folder, name) for name, value in values.items()}
    if isinstance(values, list | tuple):
        return [_anchored(value, folder, key) for value in values]
    if key not in ("watchlist", "file", "series", "bars", "qlib", *_UNIVERSES) or not isinstance(values, str):
        return values
    if key in _UNIVERSES and values.isidentifier():  # the name of an index
        return values
    if any(ord(character) < 32 for character in values):  # "C:\temp\new.csv" is valid TOML, with a tab in it
        raise SettingsError(f"The path {values!r} holds an escaped character. {_BACKSLASH}")
    if not values.strip() or values.startswith("sample:") or is_code(values):
        return values
    return str(folder / os.path.expanduser(values))  # noqa: PTH111


def _parse_pair(pair: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in pair.partition("="))
    if not equals or not key:
        raise SettingsError(f"--set {pair} is not key=value. Write it like --set network.hidden=32.")
    try:
        # Anything else stays text, which pydantic converts: a name of 2024 or a symbol of 600519 is no number.
        return key, tomllib.loads(f"value = {text}")["value"] if text[:1] in "[{\"'" else _scalar(key, text)
    except tomllib.TOMLDecodeError:
        raise SettingsError(
            f'--set {pair} is not a TOML value. Quote the items of a list: ["a", "b"].'
        ) from None


def _scalar(key: str, text: str) -> str | list[str]:
    return text.split(",") if key in ("watchlist", "train_on") else text


def _keys(model: type[BaseModel]) -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield name
        if isinstance(field.default, BaseModel):
            yield from (f"{name}.{key}" for key in _keys(type(field.default)))


def _explain(error: ErrorDetails) -> str:
    key = ".".join(str(part) for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden":
        known = list(_keys(Settings))
        close = [k for k in known if k.endswith(f".{key}")] or difflib.get_close_matches(key, known, 1)
        remedy = f"Did you mean {close[0]}?" if close else "Remove it; docs/settings.md lists the settings."
        return f"There is no setting {key}. {remedy}"
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if error["type"] == "value_error":
        return f"Bad setting{key and ' '}{key}: {message}."
    return f"The setting {key} cannot be {str(error['input'])[:80]}: {message[0].lower()}{message[1:]}."
