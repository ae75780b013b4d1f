"""The stages' outputs as tables that a person can open by name."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from imfcast.arrays import Floats, Ints
from imfcast.models.fitted import Fitted
from imfcast.panel.panel import Panel

_KEYS = ["symbol", "model", "origin", "step", "date"]


class StageTables:
    """`days` keeps only each symbol's last rows."""

    def __init__(self, days: int | None = None) -> None:
        self._days = days
        self._tables: dict[str, list[pd.DataFrame]] = defaultdict(list)
        self._symbols: set[str] = set()

    def add(self, panel: Panel, fitted: Fitted, table: pd.DataFrame, first: bool = True) -> None:
        """A fold's rows: those that it forecast, and for a plan's `first`, those before them too."""
        if table.empty:
            return
        if self._symbols.isdisjoint(panel.symbols):
            self._symbols.update(panel.symbols)
            self._add_bars(panel)
        if fitted.learned is None:
            return
        origins = table["origin"]
        start = panel.dates[0].item() if first else origins.min().date()
        rows, label = self._recent(panel, panel.between(start, origins.max().date())), table["model"].iloc[0]
        keys, projection = {"symbol": None, "model": label} | panel.keys(rows), fitted.learned.projection
        groups = fitted.recipe.groups if fitted.recipe.architecture.method else {}
        tables = input_tables(panel, rows, keys, projection.inputs(panel, rows)[:, : projection.kept], groups)
        for name, own in (tables | {"component_forecasts": component_forecasts(table)}).items():
            self._tables[name].append(own)

    def files(self) -> dict[str, pd.DataFrame]:
        return as_files({name: pd.concat(tables, ignore_index=True) for name, tables in self._tables.items()})

    def _add_bars(self, panel: Panel) -> None:
        rows = self._recent(panel, np.arange(len(panel)))
        keys = dict(zip(("symbol", "date"), panel.keys(rows).values(), strict=True))
        bars = {name: panel.quoted(name, rows) for name in panel.bars}
        self._tables["bars"].append(pd.DataFrame(keys | bars | {"bridged": bars["bridged"].astype(bool)}))

    def _recent(self, panel: Panel, rows: Ints) -> Ints:
        if self._days is None:
            return rows
        age = panel.traded.sum(axis=0)[panel.column[rows]] - panel.bar_number[rows]
        return np.asarray(rows[age <= self._days])


def input_tables(
    panel: Panel, rows: Ints, keys: dict[str, Any], principal: Floats, groups: Mapping[str, Sequence[int]]
) -> dict[str, pd.DataFrame]:
    """These rows' features, `principal` components, and the last value of each group of IMFs."""
    tables = {"features": dict(zip(panel.columns["features"], panel.inputs["features"][rows].T, strict=True))}
    if principal.size:
        tables["principal_components"] = {
            f"pc{n}": pc for n, pc in enumerate(principal.astype(np.float32).T, 1)
        }
    found = {name: pd.DataFrame(keys | columns) for name, columns in tables.items()}
    if groups:
        last = panel.inputs["components"][rows, :, -1]
        parts = pd.DataFrame(keys | {part: last[:, imfs].sum(axis=1) for part, imfs in groups.items()})
        found["imfs"] = parts[np.isfinite(last).all(axis=1)]
    return found


def as_files(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    return {f"stages/{name}.parquet": table for name, table in tables.items()}


def component_forecasts(table: pd.DataFrame) -> pd.DataFrame:
    """From a fold's table: each component's forecast and actual change from the origin, as log returns."""
    rows = np.flatnonzero(table["target"] == table["target"].iloc[0])
    parts = [name.removeprefix("forecast.") for name in table if name.startswith("forecast.")]
    keys = {name: table[name].array[np.tile(rows, len(parts))] for name in _KEYS}
    values = {
        kind: np.ravel([table[f"{kind}.{p}"].to_numpy()[rows] for p in parts])
        for kind in ("forecast", "actual")
    }
    return pd.DataFrame(keys | {"component": np.repeat(parts, len(rows))} | values)
