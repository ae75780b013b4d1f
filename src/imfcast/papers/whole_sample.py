"""The papers' own preparation: scaled, projected and decomposed with the test days in full view."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from imfcast.arrays import Floats
from imfcast.data.instrument import PRICES, Instrument, adjusted
from imfcast.models.network import Examples, Network, TrainingJob, seed_of
from imfcast.papers.catalogue import OWN_LAGS, Paper
from imfcast.registry import architecture_of
from imfcast.settings.features import PAPER_INDICATORS
from imfcast.settings.recipe import DecompositionSettings


@dataclass(frozen=True)
class WholeSample:
    features: Floats  # (day, column), each within [0, 1]
    principal: Floats  # (day, component)
    explained: Floats  # the variance share of every principal component
    prices: Floats  # the target, unadjusted
    modes: Floats  # (IMFs + residue, day); empty for the paper that does not decompose

    @property
    def mode_names(self) -> list[str]:
        return [*(f"imf{k}" for k in range(1, len(self.modes))), "residue"][: len(self.modes)]


def prepare_whole_sample(bars: pd.DataFrame, paper: Paper, settings: DecompositionSettings) -> WholeSample:
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import minmax_scale

    from imfcast.decomposition.iceemdan import iceemdan
    from imfcast.panel.indicators import raw_indicators

    if paper.decomposes:
        table = raw_indicators(bars, PAPER_INDICATORS)
    else:
        indicators = raw_indicators(bars, ["sma(5)", "obv", "macd", "kdj"])
        table = bars[[*PRICES, "volume"]].join(indicators[["sma(5)", "obv", "macd(12,26,9)", "kdj_k(9)"]])
    start = pd.Timestamp(paper.start)
    features = minmax_scale(table.loc[start:].ffill().bfill().fillna(0.0))
    pca = PCA(svd_solver="full").fit(features)
    explained = pca.explained_variance_ratio_
    kept = int(np.searchsorted(explained.cumsum(), 0.95)) + 1 if paper.decomposes else paper.components
    prices = bars.loc[start:, paper.target].to_numpy()
    modes = np.empty((0, len(prices)))
    if paper.decomposes:
        modes = iceemdan(prices, settings.trials, settings.epsilon, settings.seed, snr=settings.snr)
    return WholeSample(features, pca.transform(features)[:, :kept], explained, prices, modes)


def shuffled(series: Instrument, paper: Paper, seed: int) -> Instrument:
    """The same days in a random order, each relative to the close before it: nothing in it can be foreseen."""
    bars = series.bars.loc[pd.Timestamp(paper.start) :]
    prices = adjusted(bars)
    order = np.concatenate([[0], 1 + np.random.default_rng(seed).permutation(len(bars) - 1)])
    close = (
        bars["close"].iloc[0] * (prices.close / prices.close.shift()).fillna(1.0).to_numpy()[order].cumprod()
    )
    shapes = prices[PRICES].div(prices.close, axis=0).to_numpy()[order]
    mixed = pd.DataFrame(shapes * close[:, None], bars.index, PRICES)
    return replace(
        series, bars=mixed.assign(volume=bars["volume"].to_numpy()[order], factor=1.0, bridged=False)
    )


@dataclass(frozen=True)
class Lesson:
    """One network of a paper's model: its job, and how its outputs on the test days become prices."""

    job: TrainingJob
    test_inputs: Floats
    base: Floats
    scale: float

    def forecast(self, network: Network) -> Floats:
        return self.base + self.scale * network(self.test_inputs)[:, 0]


def lessons(
    whole: WholeSample, paper: Paper, model: str, training_days: int, seed: int, device: str
) -> list[Lesson]:
    """A network for each component of the model, reading the days before the one that it forecasts."""
    architecture = architecture_of(paper.name if model == OWN_LAGS else model)
    targets = {"series": whole.prices}
    if architecture.method:
        targets = dict(zip(whole.mode_names, whole.modes, strict=True))
    lookback, found = paper.network.lookback, []
    for component, values in targets.items():
        inputs = whole.principal if architecture.pca else whole.features
        base, scale = np.full(len(values), values.min()), float(np.ptp(values)) or 1.0
        if model == OWN_LAGS:  # in changes, so that a level never seen in training does not mask the leak
            base = np.concatenate([values[:1], values[:-1]])
            scale = float(np.std(values - base)) or 1.0
            inputs = np.column_stack(
                [inputs, (values - values.mean()) / (values.std() or 1.0), (values - base) / scale]
            )
        sequences = sliding_window_view(inputs[:-1], lookback, axis=0).transpose(0, 2, 1)
        wanted = ((values - base) / scale)[lookback:, None]
        cut = training_days - lookback
        examples = Examples(sequences[:cut].astype(np.float32), wanted[:cut].astype(np.float32))
        own_seed = seed_of(seed, component, paper.end)
        job = TrainingJob(component, architecture.cell, paper.network, own_seed, device, examples, None)
        found.append(Lesson(job, sequences[cut:], base[training_days:], scale))
    return found
