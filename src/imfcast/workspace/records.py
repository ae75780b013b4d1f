"""Dataclasses of arrays as JSON and named arrays, so that nothing is ever pickled."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from datetime import date
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

Arrays = dict[str, NDArray[Any]]


def take_apart(value: Any) -> tuple[str, Arrays]:
    """JSON in which each array is replaced by its name, and the arrays."""
    arrays: Arrays = {}

    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = item
            return name
        if isinstance(item, BaseModel):
            return item.model_dump(mode="json")
        if isinstance(item, pd.DataFrame):
            return [list(item.columns), pd.util.hash_pandas_object(item).to_numpy()]  # for fingerprints only
        if is_dataclass(item):
            return {field.name: getattr(item, field.name) for field in fields(item)}
        if isinstance(item, Path):
            return str(item)
        if isinstance(item, date):
            return item.isoformat()
        raise TypeError(f"cannot store a {type(item).__name__}")

    return json.dumps(value, default=plain), arrays


def put_together(kind: Any, text: str, arrays: Arrays) -> Any:
    """The value of type `kind` that `take_apart` was given."""

    def build(hint: Any, item: Any) -> Any:
        origin, arguments = get_origin(hint), get_args(hint)
        if item is None:
            return None
        if origin is UnionType:
            return build(next(option for option in arguments if option is not NoneType), item)
        if origin is np.ndarray:
            return arrays[item]
        if origin is dict:
            return {key: build(arguments[1], member) for key, member in item.items()}
        if origin is tuple:
            return tuple(build(arguments[0], member) for member in item)
        if hint is date:
            return date.fromisoformat(item)
        if is_dataclass(hint):
            hints = get_type_hints(hint)  # a field that was added since has a default
            return hint(**{name: build(hints[name], member) for name, member in item.items()})  # type: ignore[operator]
        return hint.model_validate(item) if issubclass(hint, BaseModel) else item

    return build(kind, json.loads(text))


def fingerprint(*values: Any) -> str:
    """A hash of content: equal for equal values, in any process."""
    text, arrays = take_apart(values)
    digest = hashlib.sha256(text.encode())
    for array in arrays.values():
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()[:32]
