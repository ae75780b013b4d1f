"""The array types that the numerical code passes around, and what it does with them in several places."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Days = NDArray[np.datetime64]


def times(rows: Floats, matrix: Floats) -> Floats:
    """rows @ matrix, a row at a time.

    BLAS rounds differently for different numbers of rows, which would make a backtest's forecast differ in its
    last digits from that of the same evening.
    """
    rows, matrix = (np.ascontiguousarray(values, dtype=float) for values in (rows, matrix))
    product = rows[..., None, :] @ matrix
    return np.asarray(product[..., 0, :] if matrix.ndim == 2 else product[..., 0])


def day_before(values: Floats) -> Floats:
    """Each row gets the one before it, and the first NaN."""
    return np.concatenate([np.full_like(values[:1], np.nan, float), values[:-1]])
