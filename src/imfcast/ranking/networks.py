"""A network that ranks: a recurrent encoder and the principal components, trained on each day's correlation."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from imfcast.arrays import Floats, Floats32, Ints
from imfcast.models.model import TrainingSet
from imfcast.models.modules import Encoder, drawing_from, load_state, state_of
from imfcast.models.network import seed_of
from imfcast.models.training import AdamW, require_device
from imfcast.panel.market import MIN_SYMBOLS
from imfcast.panel.market_inputs import SEQUENCE
from imfcast.panel.panel import Panel
from imfcast.ranking.examples import HOLDINGS, RobustProjection, by_day, sequences, targets
from imfcast.ranking.fitted import Trained
from imfcast.settings.market import BARS, RankingRecipe

_WIDTH = 128
_LOSS_WEIGHTS = (0.7, 0.3)  # by holding period
_NOISE = 0.1  # added to the principal components in training
_NOISE_ROWS = 8192  # drawn once, since drawing for every batch would take longer than the network


class _Scorer(nn.Module):
    def __init__(self, job: str, recipe: RankingRecipe, projection: RobustProjection, seed: int) -> None:
        super().__init__()
        self.job, self.recipe, self.projection = job, recipe, projection
        generator, settings = torch.Generator().manual_seed(seed), recipe.network
        inputs, hidden = (len(SEQUENCE), 4 * settings.hidden) if job == BARS else (2, settings.hidden)
        self.encoder = Encoder(recipe.architecture.cell, inputs, hidden, settings.layers, generator)
        self.loadings: Tensor
        self.register_buffer(
            "loadings", torch.tensor(projection.loadings, dtype=torch.float32), persistent=False
        )
        with drawing_from(generator):
            self.head = nn.Sequential(
                nn.Linear(self.loadings.shape[1] + self.encoder.width, _WIDTH),
                nn.SiLU(),
                nn.Linear(_WIDTH, _WIDTH // 2),
                nn.SiLU(),
                nn.Linear(_WIDTH // 2, len(HOLDINGS)),
            )

    def forward(self, panel: Panel, rows: Ints, noise: Tensor | float = 0) -> Tensor:
        """(row, holding)"""
        scaled = self.projection.scaled(panel.inputs["features"][rows])
        days = sequences(panel, rows, self.job, self.recipe)
        features, past = (torch.from_numpy(values).to(self.loadings.device) for values in (scaled, days))
        outputs: Tensor = self.head(torch.cat([features @ self.loadings + noise, self.encoder(past)], dim=1))
        return outputs

    @torch.no_grad()
    def scores(self, panel: Panel, rows: Ints) -> Floats:
        """A day at a time, so that a day's rounding does not depend on the days beside it."""
        self.eval()
        days = [self(panel, rows[day])[:, 0] for day in by_day(panel, rows)]
        return torch.cat(days).double().cpu().numpy()


class _Training:
    """A batch is one day's stocks. The weights that are kept are a running average over about a pass."""

    def __init__(self, scorer: _Scorer, seed: int) -> None:
        self.scorer, self.average, self.settings = scorer, copy.deepcopy(scorer), scorer.recipe.network
        self.optimiser = AdamW(scorer, self.settings.learning_rate, self.settings.weight_decay)
        self.random, self.steps = np.random.default_rng(seed), 0
        shape = (_NOISE_ROWS + self.settings.batch_size, scorer.loadings.shape[1])
        self.noise = self._tensor(_NOISE * self.random.standard_normal(shape, np.float32))
        self.loss_weights = self._tensor(np.array(_LOSS_WEIGHTS, np.float32))
        self.pairs = list(zip(self.average.state_dict().values(), scorer.state_dict().values(), strict=True))

    def _tensor(self, values: Floats32) -> Tensor:
        return torch.from_numpy(values).to(self.scorer.loadings.device)

    @torch.enable_grad()
    def passes(self, data: TrainingSet, count: int, twice_from: int | None = None) -> list[float]:
        """Each pass's mean loss. The days from the row `twice_from` on are seen twice in a pass."""
        wanted = targets(data)
        known = np.isfinite(wanted[:, 0])
        rows, wanted = data.rows[known], np.nan_to_num(wanted[known])
        days = [day for day in by_day(data.panel, rows) if len(day) >= MIN_SYMBOLS]
        days += [day for day in days if twice_from is not None and rows[day[0]] >= twice_from]
        losses = np.zeros((count, max(len(days), 1)))
        for epoch in losses:
            for at in self.random.permutation(len(days)):
                batch = np.sort(self.random.permutation(days[at])[: self.settings.batch_size])
                epoch[at] = self._step(data.panel, rows[batch], wanted[batch], len(days))
        return list(losses.mean(axis=1))

    def _step(self, panel: Panel, rows: Ints, wanted: Floats32, span: int) -> float:
        outputs = self.scorer(panel, rows, self.noise[self.random.integers(_NOISE_ROWS) :][: len(rows)])
        wanted = wanted - wanted.mean(axis=0)
        direction = self._tensor(wanted / (np.linalg.norm(wanted, axis=0) + 1e-6))
        centred = outputs - outputs.mean(dim=0)
        loss = -((centred * direction).sum(dim=0) / (centred.norm(dim=0) + 1e-6)) @ self.loss_weights
        self.optimiser.step(loss)
        self.steps += 1
        share = max(1 / span, 3 / (self.steps + 2))
        for kept, latest in self.pairs:
            kept.lerp_(latest, share) if kept.is_floating_point() else kept.copy_(latest)
        return float(loss.item())


def train_network(
    job: str, recipe: RankingRecipe, data: TrainingSet, projection: RobustProjection, held_out: Ints
) -> Trained:
    """Scores the held-out rows, and only then learns their days too: the latest are the most telling."""
    require_device(recipe.device)
    torch.set_num_threads(1)  # more would crowd out the other tasks, and change the weights
    seed = seed_of(recipe.seed, job, data.cutoff)
    training = _Training(_Scorer(job, recipe, projection, seed).to(recipe.device), seed)
    losses = training.passes(data.training, recipe.network.epochs)
    scores = training.average.scores(data.panel, held_out)
    losses = [*losses, *training.passes(data, 1, twice_from=data.panel.position(data.train_end))]
    return Trained(scores, np.array(losses), weights=state_of(training.average))


def network_scores(
    job: str, recipe: RankingRecipe, trained: Trained, projection: RobustProjection, panel: Panel, rows: Ints
) -> Floats:
    torch.set_num_threads(1)
    scorer = _Scorer(job, recipe, projection, seed=0)
    load_state(scorer, recipe.architecture.cell, trained.weights)
    return scorer.scores(panel, rows)
