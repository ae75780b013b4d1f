"""The stages' outputs as tables that a person can open by name."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from imfcast.arrays import Floats, Ints
from imfcast.models.fitted import Fitted
from imfcast.panel.panel import Panel

_KEYS = ["symbol", "model", "origin"]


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
        keys, projection = panel.keys(rows).assign(model=label)[_KEYS], fitted.learned.projection
        groups = fitted.recipe.groups if fitted.recipe.architecture.method else {}
        tables = input_tables(panel, rows, keys, projection.inputs(panel, rows)[:, : projection.kept], groups)
        for name, own in (tables | {"component_forecasts": component_forecasts(table)}).items():
            self._tables[name].append(own)

    def files(self) -> dict[str, pd.DataFrame]:
        return as_files({name: pd.concat(tables, ignore_index=True) for name, tables in self._tables.items()})

    def _add_bars(self, panel: Panel) -> None:
        rows = self._recent(panel, np.arange(len(panel)))
        bars = panel.keys(rows).assign(**{name: panel.quoted(name, rows) for name in panel.bars})
        self._tables["bars"].append(bars.rename(columns={"origin": "date"}).astype({"bridged": bool}))

    def _recent(self, panel: Panel, rows: Ints) -> Ints:
        if self._days is None:
            return rows
        age = panel.traded.sum(axis=0)[panel.column[rows]] - panel.bar_number[rows]
        return np.asarray(rows[age <= self._days])


def input_tables(
    panel: Panel, rows: Ints, keys: pd.DataFrame, principal: Floats, groups: Mapping[str, Sequence[int]]
) -> dict[str, pd.DataFrame]:
    """These rows' features, `principal` components, and the last value of each group of IMFs."""
    tables = {
        "features": keys.join(pd.DataFrame(panel.inputs["features"][rows], columns=panel.columns["features"]))
    }
    if principal.size:
        scores = pd.DataFrame(principal, dtype=np.float32).rename(columns=lambda at: f"pc{at + 1}")
        tables["principal_components"] = keys.join(scores)
    if groups:
        last = panel.inputs["components"][rows, :, -1]
        tables["imfs"] = keys.assign(
            **{part: last[:, imfs].sum(axis=1) for part, imfs in groups.items()}
        ).dropna()
    return tables


def as_files(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    return {f"stages/{name}.parquet": table for name, table in tables.items()}


def component_forecasts(table: pd.DataFrame) -> pd.DataFrame:
    """From a fold's table: each component's forecast and actual change from the origin, as log returns."""
    rows = table[table["target"] == table["target"].iloc[0]]
    parts = [name.removeprefix("forecast.") for name in rows if name.startswith("forecast.")]
    keys = rows[[*_KEYS, "step", "date"]]
    tables = [
        keys.assign(component=p, forecast=rows[f"forecast.{p}"], actual=rows[f"actual.{p}"]) for p in parts
    ]
    return pd.concat(tables, ignore_index=True)
