"""Training one network with torch."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from imfcast.errors import SettingsError
from imfcast.models.network import Examples, Network, TrainingJob

_CELLS: dict[str, type[nn.LSTM | nn.GRU | nn.RNN]] = {"lstm": nn.LSTM, "gru": nn.GRU, "elman": nn.RNN}
_CHUNK = 8192  # rows scored at a time, which bounds the memory of a large pool


def require_device(device: str) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise SettingsError(
            "training.device is cuda, but torch finds no CUDA device. Install a CUDA build of torch, or use cpu."
        )


class Recurrent(nn.Module):
    """Recurrent layers under a linear head that starts at zero, that is at a forecast of no change."""

    def __init__(self, job: TrainingJob, generator: torch.Generator) -> None:
        super().__init__()
        hidden, outputs = job.settings.hidden, job.train.targets.shape[1]
        # Made without values and then filled, so that torch's global generator is neither read nor moved.
        self.layers = _CELLS[job.cell](
            job.train.inputs.shape[2], hidden, job.settings.layers, batch_first=True, device="meta"
        )
        for name, blank in list(self.layers.named_parameters()):
            uniform = (2 * torch.rand(blank.shape, generator=generator) - 1) / math.sqrt(hidden)
            setattr(self.layers, name, nn.Parameter(uniform))
        self.head_weight = nn.Parameter(torch.zeros(outputs, hidden))
        self.head_bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, inputs: Tensor, dropout_mask: Tensor | None = None) -> Tensor:
        last = self.layers(inputs)[0][:, -1]
        last = last if dropout_mask is None else last * dropout_mask
        return nn.functional.linear(last, self.head_weight, self.head_bias)


class _Adam:
    """AdamW on one flat vector. torch.optim's takes seconds to import, and holds the GIL for longer."""

    def __init__(self, parameters: list[nn.Parameter], rate: float, decay: float) -> None:
        self.parameters, self.rate, self.decay, self.steps = parameters, rate, decay, 0
        self.values = nn.utils.parameters_to_vector(parameters).detach()
        nn.utils.vector_to_parameters(self.values, parameters)  # from now on they are views of `values`
        self.mean, self.square = torch.zeros_like(self.values), torch.zeros_like(self.values)

    def step(self, loss: Tensor) -> None:
        gradient = torch.cat([part.reshape(-1) for part in torch.autograd.grad(loss, self.parameters)])
        self.steps += 1
        self.mean.lerp_(gradient, 0.1)
        self.square.lerp_(gradient.square_(), 0.001)
        spread = (self.square / (1 - 0.999**self.steps)).sqrt_().add_(1e-8)
        self.values.mul_(1 - self.rate * self.decay)
        self.values.addcdiv_(self.mean, spread, value=-self.rate / (1 - 0.9**self.steps))


def _tensors(examples: Examples, device: str) -> tuple[Tensor, Tensor, Tensor]:
    """The inputs, the targets, and a weight for each target that leaves out the unknown ones."""
    known = np.isfinite(examples.targets)
    weights = (known / max(known.mean(), 1e-9)).astype(np.float32)
    inputs, targets = np.require(examples.inputs, requirements="W"), np.nan_to_num(examples.targets)
    return tuple(torch.from_numpy(array).to(device) for array in (inputs, targets, weights))  # type: ignore[return-value]


def _loss(outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    return ((outputs - targets).square() * weights).mean()


@torch.no_grad()
def _score(model: Recurrent, inputs: Tensor, targets: Tensor, weights: Tensor) -> float:
    return float(_loss(torch.cat([model(chunk) for chunk in inputs.split(_CHUNK)]), targets, weights))


def _epoch(
    model: Recurrent, adam: _Adam, data: tuple[Tensor, ...], job: TrainingJob, generator: torch.Generator
) -> float:
    inputs, targets, weights = data
    keep, total = 1 - job.settings.dropout, 0.0
    for batch in (
        torch.randperm(len(inputs), generator=generator).to(job.device).split(job.settings.batch_size)
    ):
        mask = None
        if keep < 1:
            kept = torch.rand(len(batch), job.settings.hidden, generator=generator) < keep
            mask = (kept / keep).to(job.device)
        loss = _loss(model(inputs[batch], mask), targets[batch], weights[batch])
        adam.step(loss)
        total += loss.item() * len(batch)
    return total / len(inputs)


def train(job: TrainingJob) -> Network:
    """The weights of the epoch with the least early-stopping loss. They depend on the job alone."""
    require_device(job.device)
    torch.set_num_threads(1)  # more would crowd out the other tasks, and change the weights
    generator = torch.Generator().manual_seed(job.seed)
    model = Recurrent(job, generator).to(job.device)
    adam = _Adam(list(model.parameters()), job.settings.learning_rate, job.settings.weight_decay)
    data = _tensors(job.train, job.device)
    stop = None if job.stop is None else _tensors(job.stop, job.device)
    train_loss, stop_loss = [], [] if stop is None else [_score(model, *stop)]
    best, best_epoch = adam.values.clone(), 0
    with torch.enable_grad():
        for epoch in range(1, job.settings.epochs + 1):
            train_loss.append(_epoch(model, adam, data, job, generator))
            if stop is not None:
                stop_loss.append(_score(model, *stop))
            if stop is None or stop_loss[epoch] < stop_loss[best_epoch]:
                best, best_epoch = adam.values.clone(), epoch
            elif epoch - best_epoch >= job.settings.patience:
                break
    adam.values.copy_(best)
    weights = {
        name.removeprefix("layers."): values.detach().cpu().double().numpy()
        for name, values in model.named_parameters()
    }
    return Network(job.cell, weights, np.array(train_loss), np.array(stop_loss))
