"""The scaler and the PCA, fitted on training rows alone."""

from dataclasses import dataclass

import numpy as np

from imfcast.arrays import Floats
from imfcast.models.rowwise import times
from imfcast.models.sample import Sample
from imfcast.panel.rows import Rows

CLIP = 5.0  # standard deviations; one wild reading must not saturate a network


@dataclass(frozen=True)
class TrainingFeatures:
    values: Floats  # (row, column)
    columns: tuple[str, ...]
    extras: int  # the last columns, which bypass the PCA
    variance: float | None  # the share to keep, or None for no PCA


@dataclass(frozen=True)
class Projection:
    columns: tuple[str, ...]
    mean: Floats
    scale: Floats
    loadings: Floats  # (column, input)
    explained: Floats  # the variance share of every principal component, kept or not; empty without PCA
    kept: int  # principal components among the inputs

    def inputs(self, rows: Rows) -> Floats:
        """(origin, input). A missing value counts as its column's mean."""
        return times(_standardised(_select(rows, self.columns), self.mean, self.scale), self.loadings)


def _select(rows: Rows, columns: tuple[str, ...]) -> Floats:
    padded = np.column_stack([rows.features, np.full(len(rows), np.nan)])
    return padded[:, [rows.columns.index(name) if name in rows.columns else -1 for name in columns]]


def _standardised(values: Floats, mean: Floats, scale: Floats) -> Floats:
    return np.asarray(np.clip(np.nan_to_num((values - mean) / scale), -CLIP, CLIP))


def training_features(sample: Sample) -> TrainingFeatures:
    recipe, block = sample.recipe, sample.block(None, sample.train_end)
    columns = max((rows.columns for rows, _ in block), key=len)  # some symbols of a pool may lack volume
    return TrainingFeatures(
        np.concatenate([_select(rows, columns)[index] for rows, index in block]),
        columns,
        len(recipe.features.extras),
        recipe.features.variance if recipe.architecture.pca else None,
    )


def fit_projection(features: TrainingFeatures) -> Projection:
    from scipy.linalg import block_diag
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import StandardScaler

    width = len(features.columns)
    if not width:
        return Projection((), np.empty(0), np.empty(0), np.empty((0, 0)), np.empty(0), 0)
    seen = np.isfinite(features.values).any(axis=0)
    scaler = StandardScaler().fit(np.where(seen, features.values, 0.0))
    scale = np.where(scaler.var_ > 0, scaler.scale_, np.inf)  # what never varied in training stays silent
    indicators = _standardised(features.values, scaler.mean_, scale)[:, : width - features.extras]
    if features.variance is None or not indicators.any():
        return Projection(features.columns, scaler.mean_, scale, np.eye(width), np.empty(0), 0)
    pca = PCA(svd_solver="covariance_eigh").fit(indicators)
    shares = pca.explained_variance_ratio_
    kept = min(int(np.searchsorted(shares.cumsum(), features.variance - 1e-9)) + 1, len(shares))
    whitened = pca.components_[:kept].T / np.sqrt(pca.explained_variance_[:kept])
    loadings = block_diag(whitened, np.eye(features.extras))
    return Projection(features.columns, scaler.mean_, scale, loadings, shares, kept)
