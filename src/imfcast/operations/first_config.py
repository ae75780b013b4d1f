"""The config that `imfcast init` writes: the main settings, each with its description."""

import textwrap
from typing import Any

import tomli_w
from pydantic import BaseModel

from imfcast.settings.run import Settings

_HEADER = """\
# imfcast's settings. A line that starts with # shows the default, or an example: remove the # to change it.
# The Tushare token (TUSHARE_TOKEN) and notification URLs (IMFCAST_NOTIFY) go in the environment, never here.
"""
_SHOWN = {
    "": [
        "watchlist", "holdings", "universe", "model", "horizon", "target", "pooled", "language", "project", "cache_gb",
    ],
    "daily": list(type(Settings().daily).model_fields),
    "serve": ["prefect_port", "mlflow_port"],
    "data": ["source", "holidays"],
    "runner": ["kind", "workers", "address"],
}  # fmt: skip
_EXAMPLES = {
    "holdings": {"600519.SH": 100},
    "universe": "csi300",
    "project": "my-team",
    "notify_block": "custom-webhook/my-chat",
    "token_block": "tushare-token",
    "workers": 2,
    "address": "tcp://scheduler:8786",
}


def first_config(settings: Settings) -> str:
    """What differs from the defaults is set, and the rest of the main settings are comments."""
    changed = settings.model_dump(exclude_none=True, exclude_defaults=True)
    tables = {name: value for name, value in changed.items() if isinstance(value, dict) and value}
    changed = {name: value for name, value in changed.items() if not isinstance(value, dict)}
    parts = [_HEADER]
    for table, keys in _SHOWN.items():
        section, own = (getattr(settings, table), tables.pop(table, {})) if table else (settings, changed)
        parts += [f"[{table}]\n"] * bool(table)
        shown = [key for key in dict.fromkeys([*keys, *own]) if own.get(key) != {} and key not in tables]
        parts += [_entry(section, key, own) for key in shown]
    return "\n".join([*parts, tomli_w.dumps(tables)]).rstrip() + "\n"


def _entry(section: BaseModel, key: str, changed: dict[str, Any]) -> str:
    description = textwrap.fill(type(section).model_fields[key].description or "", 110)
    value = changed.get(key, getattr(section, key))
    if value is None or value == {}:
        value = _EXAMPLES[key]
    if isinstance(value, dict):  # dotted keys, since a table of its own would swallow the lines after it
        lines = "".join(f"{key}.{tomli_w.dumps({name: item})}" for name, item in value.items())
    else:
        lines = tomli_w.dumps({key: value})
    if key not in changed:
        lines = f"# {' '.join(lines.split()).replace(', ]', ' ]')}\n"
    return f"{textwrap.indent(description, '## ')}\n{lines}"
