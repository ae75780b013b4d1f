"""Each stage's output as Parquet, named by the stage's version and its inputs."""

import contextlib
import hashlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from imfcast.workspace.files import PARTIAL_SUFFIX, atomic
from imfcast.workspace.records import put_together, take_apart

_ABANDONED_AFTER = 3600  # seconds; a younger scratch file may belong to a run in progress
_BLANK = b"checksum" * 8
_LARGEST = 500e6  # bytes; a whole market's inputs are computed sooner than they are read


def _checksum(file: bytes) -> bytes:
    """Of a Parquet file's bytes, in which its own checksum is still blank."""
    return hashlib.sha256(file).hexdigest().encode()


@dataclass(frozen=True)
class Cache:
    root: Path

    def load(self, path: Path) -> Any:
        """What `save` was given. None for whatever cannot be read, which is then simply computed again."""
        try:
            file = path.read_bytes()
            parquet = pq.ParquetFile(pa.BufferReader(file))
            checksum = parquet.metadata.metadata[b"sha256"]
            if _checksum(file.replace(checksum, _BLANK)) != checksum:
                return None
            os.utime(path)  # so that trimming spares what is in use
            return _value_of(parquet.read(use_threads=False))
        except Exception:  # damaged, or of a type that has changed since
            return None

    def save(self, path: Path, value: Any) -> None:
        """`value` is a DataFrame, or one of imfcast's dataclasses."""
        table = pa.Table.from_pandas(value) if isinstance(value, pd.DataFrame) else _table_of(value)
        if table is None:
            return
        buffer = pa.BufferOutputStream()
        with pq.ParquetWriter(buffer, table.schema, use_dictionary=False, write_statistics=False) as writer:
            writer.write_table(table)
            writer.add_key_value_metadata({"sha256": _BLANK})
        file = buffer.getvalue().to_pybytes()
        # Windows refuses to replace a file that another run is reading; that run wrote the same thing.
        with contextlib.suppress(PermissionError), atomic(path, sync=False) as scratch:
            scratch.write_bytes(file.replace(_BLANK, _checksum(file)))

    def trim(self, max_bytes: float, now: float) -> None:
        """Delete the least recently used files until the rest fit, and what killed runs left half written."""
        files = []
        for path in self.root.rglob("*.*"):
            with contextlib.suppress(OSError):  # another run may be trimming too
                status = path.stat()
                if path.suffix == ".parquet" and path.is_file():
                    files.append((status.st_mtime, status.st_size, path))
                elif path.suffix == PARTIAL_SUFFIX and now - status.st_mtime > _ABANDONED_AFTER:
                    path.unlink()
        total = 0
        for _, size, path in sorted(files, reverse=True):
            total += size
            if total > max_bytes:
                with contextlib.suppress(OSError):
                    path.unlink()


def _table_of(value: Any) -> pa.Table | None:
    """A row for each array."""
    text, arrays = take_apart(value)
    if sum(array.nbytes for array in arrays.values()) > _LARGEST:
        return None
    columns = {
        "name": pa.array(arrays, pa.string()),
        "type": pa.array([array.dtype.str for array in arrays.values()], pa.string()),
        "shape": pa.array([array.shape for array in arrays.values()], pa.list_(pa.int64())),
        "values": pa.array([array.tobytes() for array in arrays.values()], pa.binary()),
    }
    kind = type(value)
    return pa.table(columns, metadata={"module": kind.__module__, "class": kind.__name__, "fields": text})


def _value_of(table: pa.Table) -> Any:
    notes = {key.decode(): text.decode() for key, text in table.schema.metadata.items()}
    if "class" not in notes:
        return table.to_pandas()
    arrays = {
        row["name"]: np.frombuffer(row["values"], row["type"]).reshape(row["shape"])
        for row in table.to_pylist()
    }
    return put_together(getattr(sys.modules[notes["module"]], notes["class"]), notes["fields"], arrays)
