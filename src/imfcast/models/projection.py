"""The scaler and the PCA, fitted on training rows alone."""

from dataclasses import dataclass

import numpy as np

from imfcast.arrays import Floats, Floats32, Ints, times
from imfcast.panel.panel import Panel

CLIP = 5.0  # standard deviations; one wild reading must not saturate a network


@dataclass(frozen=True)
class Projection:
    columns: tuple[str, ...]
    mean: Floats
    scale: Floats
    loadings: Floats  # (column, input)
    explained: Floats  # the variance share of every principal component, kept or not; empty without PCA
    kept: int  # principal components among the inputs

    def inputs(self, panel: Panel, rows: Ints) -> Floats:
        """(row, input), from the panel's `features`. A missing value or column counts as the column's mean."""
        names = panel.columns["features"]
        padded = np.column_stack([panel.inputs["features"][rows], np.full(len(rows), np.nan)])
        values = padded[:, [names.index(name) if name in names else -1 for name in self.columns]]
        return times(_standardised(values, self.mean, self.scale), self.loadings)


def _standardised(values: Floats, mean: Floats, scale: Floats) -> Floats:
    return np.asarray(np.clip(np.nan_to_num((values - mean) / scale), -CLIP, CLIP))


def fit_projection(
    features: Floats | Floats32, columns: tuple[str, ...], variance: float | None, extras: int = 0
) -> Projection:
    """`variance` is the share to keep, or None for no PCA. The last `extras` columns bypass it."""
    from scipy.linalg import block_diag
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import StandardScaler

    width, values = len(columns), features.astype(float)
    if not width:
        return Projection((), np.empty(0), np.empty(0), np.empty((0, 0)), np.empty(0), 0)
    seen = np.isfinite(values).any(axis=0)
    scaler = StandardScaler().fit(np.where(seen, values, 0.0))
    scale = np.where(scaler.var_ > 0, scaler.scale_, np.inf)  # what never varied in training stays silent
    indicators = _standardised(values, scaler.mean_, scale)[:, : width - extras]
    if variance is None or not indicators.any():
        return Projection(columns, scaler.mean_, scale, np.eye(width), np.empty(0), 0)
    pca = PCA(svd_solver="covariance_eigh").fit(indicators)
    shares = pca.explained_variance_ratio_
    kept = min(int(np.searchsorted(shares.cumsum(), variance - 1e-9)) + 1, len(shares))
    whitened = pca.components_[:kept].T / np.sqrt(pca.explained_variance_[:kept])
    return Projection(columns, scaler.mean_, scale, block_diag(whitened, np.eye(extras)), shares, kept)
