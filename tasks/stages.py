"""The stages that fan out. They take and return values and touch no disk, so they can run on any machine."""

import pandas as pd
from prefect import task
from prefect.cache_policies import NO_CACHE

from imfcast.arrays import Floats, Ints
from imfcast.decomposition.windows import Decomposer, decompose_windows
from imfcast.evaluation.held_out import held_out_scores
from imfcast.models.combine import combine
from imfcast.models.fitted import Fitted
from imfcast.models.network import Network, TrainingJob
from imfcast.models.predict import predict_all
from imfcast.models.projection import Projection, TrainingFeatures, fit_projection
from imfcast.models.sample import Sample
from imfcast.panel.rows import Rows

# Prefect's own cache misses changes of files and code, so the workspace's is used in its place.
stage = task(cache_policy=NO_CACHE, persist_result=False)


@stage
def compute_features(prices: pd.DataFrame, indicators: tuple[str, ...]) -> pd.DataFrame:
    from imfcast.panel.indicators import scale_free_indicators

    return scale_free_indicators(prices, indicators)


@stage
def decompose(windows: Floats, decomposer: Decomposer) -> Floats:
    return decompose_windows(windows, decomposer)


@stage
def draw_components(window: Floats, decomposer: Decomposer) -> Floats:
    return decompose_windows(window[None], decomposer, len(window))[0]  # type: ignore[no-any-return]


@stage
def fit_pca(features: TrainingFeatures) -> Projection:
    return fit_projection(features)


@stage
def train_network(job: TrainingJob) -> Network:
    from imfcast.models.training import train  # torch takes seconds to import, and a repeat run needs none

    return train(job)


@stage
def combine_networks(sample: Sample, projection: Projection | None, networks: dict[str, Network]) -> Fitted:
    return combine(sample, projection, networks)


@stage
def score_held_out(sample: Sample, model: Fitted, label: str) -> pd.DataFrame:
    return held_out_scores(sample, model, label)


@stage
def predict_origins(model: Fitted, origins: list[tuple[Rows, Ints]], label: str) -> pd.DataFrame:
    return predict_all(model, origins, label)
