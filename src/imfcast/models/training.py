"""Training one network with torch."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from imfcast.errors import SettingsError
from imfcast.models.modules import Encoder, Regressor, state_of
from imfcast.models.network import Examples, Network, TrainingJob

_CHUNK = 8192  # rows scored at a time, which bounds the memory of a large pool


def require_device(device: str) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise SettingsError(
            "training.device is cuda, but torch finds no CUDA device. Install a CUDA build of torch, or use cpu."
        )


@contextmanager
def keeping_threads() -> Iterator[None]:
    """Networks run on one thread each. The caller's own work with torch gets its number back."""
    threads = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class AdamW:
    """torch's AdamW as a function. Its class imports the compiler, which takes longer than fitting a series."""

    def __init__(self, module: nn.Module, rate: float, decay: float) -> None:
        self.parameters: list[Tensor] = [p for p in module.parameters() if p.requires_grad]
        self.rate, self.decay = rate, decay
        self.means = [torch.zeros_like(p) for p in self.parameters]
        self.squares = [torch.zeros_like(p) for p in self.parameters]
        self.steps = [p.new_zeros(()) for p in self.parameters]

    def step(self, loss: Tensor) -> None:
        gradients = [
            g.contiguous() for g in torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        ]
        with torch.no_grad():
            adamw(
                self.parameters, gradients, self.means, self.squares, [], self.steps, fused=True, amsgrad=False,
                beta1=0.9, beta2=0.999, lr=self.rate, weight_decay=self.decay, eps=1e-8, maximize=False,
            )  # fmt: skip


def _tensors(examples: Examples, device: str) -> list[Tensor]:
    """The inputs, the targets, and a weight for each target that leaves out the unknown ones."""
    known = np.isfinite(examples.targets)
    weights = (known / max(known.mean(), 1e-9)).astype(np.float32)
    inputs, targets = np.require(examples.inputs, requirements="W"), np.nan_to_num(examples.targets)
    return [torch.from_numpy(array).to(device) for array in (inputs, targets, weights)]


def _loss(outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    return ((outputs - targets).square() * weights).mean()


@torch.no_grad()
def _score(model: Regressor, inputs: Tensor, targets: Tensor, weights: Tensor) -> float:
    model.eval()
    return float(_loss(torch.cat([model(chunk) for chunk in inputs.split(_CHUNK)]), targets, weights))


@torch.enable_grad()
def _epoch(model: Regressor, optimiser: AdamW, data: list[Tensor], job: TrainingJob) -> float:
    order, total = torch.randperm(len(data[0]), generator=model.encoder.generator).to(job.device), 0.0
    model.train()
    batches = (part.index_select(0, order).split(job.settings.batch_size) for part in data)
    for inputs, targets, weights in zip(*batches, strict=True):
        loss = _loss(model(inputs), targets, weights)
        optimiser.step(loss)
        total += loss.item() * len(inputs)
    return total / len(order)


def train(job: TrainingJob) -> Network:
    """The weights of the epoch with the least validation loss. They depend on the job alone."""
    require_device(job.device)
    torch.set_num_threads(1)  # more would crowd out the other tasks, and change the weights
    settings, generator = job.settings, torch.Generator().manual_seed(job.seed)
    encoder = Encoder(job.cell, job.train.inputs.shape[2], settings.hidden, settings.layers, generator)
    model = Regressor(encoder, job.train.targets.shape[1], settings.dropout).to(job.device)
    optimiser = AdamW(model, settings.learning_rate, settings.weight_decay)
    data = _tensors(job.train, job.device)
    stop = None if job.stop is None else _tensors(job.stop, job.device)
    train_loss, stop_loss = [], [] if stop is None else [_score(model, *stop)]
    best, best_epoch = state_of(model), 0
    for epoch in range(1, settings.epochs + 1):
        train_loss.append(_epoch(model, optimiser, data, job))
        if stop is not None:
            stop_loss.append(_score(model, *stop))
        if stop is None or stop_loss[epoch] < stop_loss[best_epoch]:
            best, best_epoch = state_of(model), epoch
        elif epoch - best_epoch >= settings.patience:
            break
    return Network(job.cell, best, np.array(train_loss), np.array(stop_loss))
