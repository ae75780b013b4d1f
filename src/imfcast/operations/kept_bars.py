"""Each symbol's bars in the track record, stored as changes, so that any evening's can be had back."""

import json
import zlib
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from imfcast.operations.record import Record, moment

_FLOAT = np.dtype("<f8")
_LATEST = 2**62


@dataclass(frozen=True)
class Kept:
    """A table of numbers by date, as it was after one change."""

    change: int
    known: pd.DataFrame  # each day's last values, including the days that an export no longer reaches to
    first: pd.Timestamp
    last: pd.Timestamp

    @property
    def table(self) -> pd.DataFrame:
        return self.known.loc[self.first : self.last]


def kept(record: Record, symbol: str, part: str = "", change: int = _LATEST) -> Kept | None:
    """`part` names a table that goes with the bars, such as a model's extras."""
    changes = record.fetch(
        "SELECT id, first, last, columns, content FROM bar_changes WHERE symbol = ? AND part = ? AND id <= ? "
        "ORDER BY id DESC",
        *(symbol, part, change),
    )
    if not changes:
        return None
    number, first, last, header, _ = changes[0]
    columns, contents = json.loads(header), []
    for *_, own_header, content in changes:
        if own_header != header:  # with other columns, the whole table was stored anew
            break
        contents.append(zlib.decompress(content))
    # A row is its day, whether it is still there, and its values. The newest of each day comes first.
    rows = np.frombuffer(b"".join(contents), _FLOAT).reshape(-1, 2 + len(columns))
    rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
    rows = rows[rows[:, 1] == 1]
    days = pd.DatetimeIndex(rows[:, 0].astype("int64").astype("datetime64[D]"), name="date").as_unit("ns")
    return Kept(number, pd.DataFrame(rows[:, 2:], days, columns), pd.Timestamp(first), pd.Timestamp(last))


def keep(record: Record, symbol: str, table: pd.DataFrame, now: datetime, part: str = "") -> Kept | None:
    """Store how the table differs from the last one, which is returned."""
    before, columns = kept(record, symbol, part), list(map(str, table))
    first, last = table.index[0], table.index[-1]
    rows = _rows(table, present=True)
    if before is not None and list(before.known) == columns:
        known = before.known.loc[first:last]
        values, earlier = rows[:, 2:], known.reindex(table.index).to_numpy()
        same = ((values == earlier) | (np.isnan(values) & np.isnan(earlier))).all(axis=1)
        gone = known[~known.index.isin(table.index)]
        rows = np.concatenate([rows[~(same & table.index.isin(known.index))], _rows(gone, present=False)])
        if not len(rows) and (first, last) == (before.first, before.last):
            return before
    span = (f"{first:%Y-%m-%d}", f"{last:%Y-%m-%d}")
    with record.transaction() as database:
        database.execute(
            "INSERT INTO bar_changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (symbol, part, moment(now), *span, json.dumps(columns), zlib.compress(rows.tobytes(), 1)),
        )
    return before


def last_change(record: Record, symbol: str, part: str = "") -> int:
    """0 if nothing is kept."""
    query = "SELECT MAX(id) FROM bar_changes WHERE symbol = ? AND part = ?"
    return record.fetch(query, symbol, part)[0][0] or 0


def _rows(table: pd.DataFrame, present: bool) -> np.ndarray:
    days = table.index.to_numpy("datetime64[D]").astype("int64")
    return np.column_stack([days, np.full(len(days), present), table.to_numpy(float)]).astype(_FLOAT)
