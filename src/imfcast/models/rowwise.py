"""Matrix products in which a row's result does not depend on the other rows."""

import numpy as np

from imfcast.arrays import Floats


def times(rows: Floats, matrix: Floats) -> Floats:
    """rows @ matrix, a row at a time.

    BLAS rounds differently for different numbers of rows, which would make a backtest's forecast differ in its
    last digits from that of the same evening.
    """
    product = np.ascontiguousarray(rows)[..., None, :] @ np.ascontiguousarray(matrix, dtype=float)
    return np.asarray(product[..., 0, :] if matrix.ndim == 2 else product[..., 0])
