"""What is kept between runs: each source's raw bars and factors, and answers that rarely change.

All of it can be fetched again, so a file that cannot be read counts as absent.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from imfcast.data.sources.source import COLUMNS
from imfcast.workspace.files import atomic, safe_name

FORMAT = "v1"


@dataclass(frozen=True)
class Stored:
    """`bars` has the source's columns, and `factor` where it gave factors. `checked` is the last top-up."""

    bars: pd.DataFrame
    checked: datetime


@dataclass(frozen=True)
class Store:
    root: Path
    now: datetime

    def path(self, folder: str, name: str, suffix: str) -> Path:
        return self.root / FORMAT / folder / f"{safe_name(name)}{suffix}"

    def lock(self, name: str) -> FileLock:
        path = self.path("locks", name, ".lock")
        path.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(path)

    def read(self, source: str, symbol: str) -> Stored | None:
        try:
            bars = pd.read_parquet(self.path(source, symbol, ".parquet"))
            checked = datetime.fromisoformat(bars.attrs.pop("checked"))
        except (OSError, ValueError, KeyError):
            return None
        return Stored(bars, checked) if len(bars) and set(COLUMNS) <= set(bars) else None

    def read_table(self, folder: str, name: str) -> tuple[pd.DataFrame | None, dict[str, Any]]:
        """A table of many symbols, and what was noted of how far it goes."""
        try:
            table = pd.read_parquet(self.path(folder, name, ".parquet"))
            return table, json.loads(table.attrs.pop("covers"))
        except (OSError, ValueError, KeyError):
            return None, {}

    def write_table(self, folder: str, name: str, table: pd.DataFrame, covers: dict[str, Any]) -> None:
        noted = table.copy(deep=False)
        noted.attrs = {"covers": json.dumps(covers)}
        with atomic(self.path(folder, name, ".parquet")) as scratch:
            noted.to_parquet(scratch)

    def write(self, source: str, symbol: str, bars: pd.DataFrame) -> Stored:
        stamped = bars.copy(deep=False)
        stamped.attrs = {"checked": self.now.isoformat()}
        with atomic(self.path(source, symbol, ".parquet")) as scratch:
            stamped.to_parquet(scratch)
        return Stored(bars, self.now)

    def recall(self, key: str) -> tuple[Any, bool]:
        """The answer last remembered, or None, and whether it is still fresh."""
        try:
            with self.lock("answers"):
                record = json.loads(self.path("answers", key, ".json").read_bytes())
            return record["answer"], self.now < datetime.fromisoformat(record["until"])
        except (OSError, ValueError, KeyError, TypeError):
            return None, False

    def remember(self, key: str, answer: object, lasting: timedelta) -> None:
        record = {"answer": answer, "until": (self.now + lasting).isoformat()}
        # Windows cannot replace a file while another thread reads it.
        with self.lock("answers"), atomic(self.path("answers", key, ".json")) as scratch:
            scratch.write_bytes(json.dumps(record).encode())


@dataclass(frozen=True)
class Download:
    """Leave to call the data source for a market's days from `since` to `until`."""

    store: Store
    since: date
    until: date
    progress: Callable[[str], None]
