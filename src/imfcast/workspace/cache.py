"""Each stage's output as Parquet, named by its inputs and by the code that computed it."""

import contextlib
import hashlib
import os
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from imfcast.workspace.files import PARTIAL_SUFFIX, atomic
from imfcast.workspace.records import fingerprint, put_together, take_apart

NUMERICAL_LIBRARIES = (
    "numpy",
    "pandas",
    "scipy",
    "scikit-learn",
    "ta",
    "torch",
    "arch",
    "statsmodels",
    "EMD-signal",
)
_NUMERICAL_PACKAGES = ("decomposition", "evaluation", "models", "papers", "pipeline", "panel", "settings")
_ABANDONED_AFTER = 3600  # seconds; a younger scratch file may belong to a run in progress


@cache
def code_version() -> str:
    """Changes whenever the numerical code does, or a library that it calls."""
    digest = hashlib.sha256(" ".join(map(version, NUMERICAL_LIBRARIES)).encode())
    for package in _NUMERICAL_PACKAGES:
        for source in sorted((Path(__file__).parents[1] / package).glob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:12]


def read_table(path: Path) -> pa.Table | None:
    """None for a file that is absent or damaged, which is then simply computed again."""
    try:
        with path.open("rb") as file:
            table = pq.ParquetFile(file, page_checksum_verification=True).read(use_threads=False)
        os.utime(path)  # so that trimming spares what is in use
    except (OSError, pa.ArrowException):
        return None
    return table


def write_table(table: pa.Table, path: Path) -> None:
    # Windows refuses to replace a file that another run is reading; that run wrote the same thing.
    with contextlib.suppress(PermissionError), atomic(path) as scratch, scratch.open("wb") as file:
        pq.write_table(table, file, write_page_checksum=True, use_dictionary=False)


@dataclass(frozen=True)
class Cache:
    root: Path

    def path(self, stage: str, *inputs: Any) -> Path:
        return self.root / stage / f"{fingerprint(code_version(), *inputs)}.parquet"

    def load(self, path: Path, kind: Any) -> Any:
        """The DataFrame, or the dataclass of arrays, that `save` was given; None if there is none."""
        table = read_table(path)
        if table is None or kind is pd.DataFrame:
            return None if table is None else table.to_pandas()
        arrays = {
            name.as_py(): np.array(values.values, dtype=float).reshape(shape.as_py())
            for name, shape, values in zip(*table.columns, strict=True)
        }
        return put_together(kind, table.schema.metadata[b"imfcast"].decode(), arrays)

    def save(self, path: Path, value: Any) -> None:
        if isinstance(value, pd.DataFrame):
            write_table(pa.Table.from_pandas(value), path)
            return
        text, arrays = take_apart(value)
        columns = {
            "name": pa.array(arrays, pa.string()),
            "shape": pa.array([array.shape for array in arrays.values()], pa.list_(pa.int64())),
            "values": pa.array([array.ravel() for array in arrays.values()], pa.list_(pa.float64())),
        }
        write_table(pa.table(columns, metadata={"imfcast": text}), path)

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
