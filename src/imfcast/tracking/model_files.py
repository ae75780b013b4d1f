"""A fitted model on disk: JSON and an .npz of its arrays, with no pickle."""

import json
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from imfcast.data.calendar import TradingCalendar
from imfcast.errors import DataError
from imfcast.models.fitted import Fitted
from imfcast.pipeline.plan import Plan
from imfcast.workspace.records import Arrays, put_together, take_apart

FORMAT = 2
_CALENDARS = TypeAdapter(list[tuple[TradingCalendar, list[str]]])


@dataclass(frozen=True)
class StoredModel:
    label: str
    model: Fitted
    scores: pd.DataFrame  # held out
    calendars: dict[str, TradingCalendar]  # by symbol; a source may know holidays that no package does yet


def stored_model(plan: Plan, model: Fitted, scores: pd.DataFrame) -> StoredModel:
    return StoredModel(plan.label, model, scores, {series.symbol: series.calendar for series in plan.pool})


def save_described(description: dict[str, Any], key: str, model: object, folder: Path) -> None:
    """The description goes into KEY.json, with the model under that key."""
    text, arrays = take_apart(model)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{key}.json").write_text(json.dumps(description | {key: json.loads(text)}), encoding="utf-8")
    np.savez(folder / "arrays.npz", allow_pickle=False, **arrays)


def load_described(key: str, newest: int, folder: Path) -> tuple[dict[str, Any], Arrays]:
    description = json.loads((folder / f"{key}.json").read_text(encoding="utf-8"))
    if description["format"] > newest:
        raise DataError(
            f"The model has format {description['format']}, from a newer imfcast. Upgrade imfcast."
        )
    with np.load(folder / "arrays.npz", allow_pickle=False) as arrays:
        return description, dict(arrays)


def save_model(stored: StoredModel, folder: Path) -> None:
    sharing: dict[TradingCalendar, list[str]] = {}
    for symbol, calendar in stored.calendars.items():
        sharing.setdefault(calendar, []).append(symbol)
    description = {
        "format": FORMAT,
        "label": stored.label,
        "scores": json.loads(stored.scores.to_json(orient="table", index=False, double_precision=15)),
        "calendars": _CALENDARS.dump_python(list(sharing.items()), mode="json"),
    }
    save_described(description, "model", stored.model, folder)


def load_model(folder: Path) -> StoredModel:
    description, arrays = load_described("model", FORMAT, folder)
    if description["format"] == 1:
        _migrate(description["model"])
    model = put_together(Fitted, json.dumps(description["model"]), arrays)
    try:
        model.recipe.require_valid_model()
    except ValueError as error:
        raise DataError(f"The stored model cannot be used here: {error}.") from None
    sharing = _CALENDARS.validate_python(description["calendars"])
    return StoredModel(
        description["label"],
        model,
        pd.read_json(StringIO(json.dumps(description["scores"])), orient="table"),
        {symbol: calendar for calendar, symbols in sharing for symbol in symbols},
    )


def _migrate(model: dict[str, Any]) -> None:
    """Format 1 had only recurrent layers, whose weights it named without their module's path."""
    for network in model["learned"]["networks"].values() if model["learned"] else ():
        network["weights"] = {
            name if name.startswith("head_") else f"encoder.layers.{name}": array
            for name, array in network["weights"].items()
        }
