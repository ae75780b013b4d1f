"""The run forms: the few fields that matter, then the model's settings behind tabs. The rest are in the JSON view."""

from collections.abc import Sequence
from typing import Any

from imfcast.settings.run import Settings
from imfcast.settings.scope import reads

Schema = dict[str, Any]
_SEPARATED_BY_COMMAS = ("target", "models", "train_on")
_BEHIND_TABS = ("features", "decomposition", "network", "training", "ranking", "portfolio")


def form_values(settings: Settings, command: str, main: Sequence[str]) -> dict[str, Any]:
    """What the form opens with, as it would be typed."""

    def as_typed(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {inner: as_typed(inner, member) for inner, member in value.items()}
        is_joined = key in _SEPARATED_BY_COMMAS and not any("," in item for item in value)
        return ",".join(value) if is_joined else value

    values, defaults = (each.model_dump(mode="json", exclude_none=True) for each in (settings, Settings()))
    closed = {key: None for key in _behind_tabs(command, main) if values[key] == defaults[key]}
    return {key: as_typed(key, value) for key, value in values.items() if reads(command, key)} | closed


def form_schema(schema: Schema, command: str, main: Sequence[str]) -> Schema:
    """From the flow's own schema. `main` are the dotted keys to lead with."""
    groups = {name: _with_text_fields(group) for name, group in schema["definitions"].items()}
    fields, leading = groups["Settings"]["properties"], dict[str, list[str]]()
    for key in main:
        table, _, inner = key.partition(".")
        leading.setdefault(table, []).extend(filter(None, [inner]))
    for table, keys in leading.items():
        if keys:
            name = fields[table]["$ref"].rpartition("/")[2]
            groups[name] = _showing(groups[name], keys) | {"title": table.capitalize()}
    for table in _behind_tabs(command, main):
        tabs = [{"type": "null", "title": "Defaults"}, {"$ref": fields[table]["$ref"], "title": "Change"}]
        fields[table] = {
            "title": table.capitalize(),
            "description": fields[table]["description"],
            "anyOf": tabs,
        }
    groups["Settings"] = _showing(groups["Settings"], [*leading, *_behind_tabs(command, main)])
    return schema | {"definitions": groups}


def _behind_tabs(command: str, main: Sequence[str]) -> list[str]:
    shown = {key.partition(".")[0] for key in main}
    return [key for key in _BEHIND_TABS if reads(command, key) and key not in shown]


def _showing(group: Schema, keys: Sequence[str]) -> Schema:
    """The server checks pattern properties like any others, while the UI passes them on unseen."""
    fields = group["properties"]
    return group | {
        "properties": {key: fields[key] | {"position": position} for position, key in enumerate(keys)},
        "patternProperties": {f"^{key}$": field for key, field in fields.items() if key not in keys},
    }


def _with_text_fields(group: Schema) -> Schema:
    """Such a list may be typed as on the command line."""
    fields = dict(group["properties"])
    for key in fields.keys() & _SEPARATED_BY_COMMAS:
        field = fields[key]
        listed = {"type": "array", "items": field["items"], "title": "List"}
        fields[key] = {
            "title": field["title"],
            "description": field["description"],
            "anyOf": [{"type": "string", "title": "With commas"}, listed],
        }
    return group | {"properties": fields}
