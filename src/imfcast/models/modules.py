"""The networks as torch modules: the built-in ones and the plug-ins, each with random numbers of its own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from imfcast import registry
from imfcast.arrays import Floats, Floats32
from imfcast.errors import SettingsError
from imfcast.models.network import Network

_CELLS = {"lstm": nn.LSTM, "bilstm": nn.LSTM, "gru": nn.GRU, "elman": nn.RNN}
# Rows go through in batches of one shape, so that a row's rounding does not depend on how many follow it.
_BATCH = 128
_borrowing = threading.RLock()


@contextmanager
def drawing_from(generator: torch.Generator) -> Iterator[None]:
    """Initial weights and nn.Dropout take no generator, so the threads take turns to lend theirs to torch."""
    with _borrowing:
        outside = torch.get_rng_state()
        torch.set_rng_state(generator.get_state())
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed(int(torch.randint(2**31, ())))
        try:
            yield
        finally:
            generator.set_state(torch.get_rng_state())
            torch.set_rng_state(outside)


class Encoder(nn.Module):
    """The network of this name, from (batch, day, inputs) to (batch, width)."""

    def __init__(self, name: str, inputs: int, hidden: int, layers: int, generator: torch.Generator) -> None:
        super().__init__()
        self.name, self.generator = name, generator
        self.width = 2 * hidden if name == "bilstm" else hidden
        with drawing_from(generator):
            if name in _CELLS:
                self.layers = _CELLS[name](
                    inputs, hidden, layers, batch_first=True, bidirectional=name == "bilstm"
                )
            else:
                self.layers = registry.plugins[name].function(inputs, hidden)
        if not isinstance(self.layers, nn.Module):
            raise SettingsError(
                f"The network {name} must be a torch module, and is a {type(self.layers).__name__}."
            )

    def forward(self, inputs: Tensor) -> Tensor:
        if self.name not in _CELLS:
            return self._plugged_in(inputs)
        days: Tensor = self.layers(inputs)[0]
        if self.name != "bilstm":
            return days[:, -1]
        forward, backward = days.chunk(2, dim=2)
        return torch.cat([forward[:, -1], backward[:, 0]], dim=1)  # each where it has read every day

    def _plugged_in(self, inputs: Tensor) -> Tensor:
        with drawing_from(self.generator):
            outputs = self.layers(inputs)
        if not isinstance(outputs, Tensor) or outputs.shape != (len(inputs), self.width):
            found = tuple(outputs.shape) if isinstance(outputs, Tensor) else f"a {type(outputs).__name__}"
            raise SettingsError(
                f"The network {self.name} returned {found} for inputs of {tuple(inputs.shape)}. "
                f"Return a tensor of (batch, hidden), here {len(inputs), self.width}."
            )
        if not outputs.isfinite().all():
            raise SettingsError(
                f"The network {self.name} returned values that are not finite. Check it, or lower the learning rate."
            )
        return outputs


class Regressor(nn.Module):
    """An encoder under a linear head that starts at zero, that is at a forecast of no change."""

    def __init__(self, encoder: Encoder, outputs: int, dropout: float = 0) -> None:
        super().__init__()
        self.encoder, self.keep = encoder, 1 - dropout
        self.head_weight = nn.Parameter(torch.zeros(outputs, encoder.width))
        self.head_bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        encoded = self.encoder(inputs)
        if self.training and self.keep < 1:
            kept = torch.rand(encoded.shape, generator=self.encoder.generator) < self.keep
            encoded = encoded * (kept / self.keep).to(encoded.device)
        return nn.functional.linear(encoded, self.head_weight, self.head_bias)


def state_of(module: nn.Module) -> dict[str, Floats32]:
    return {name: values.cpu().numpy().copy() for name, values in module.state_dict().items()}


def load_state(module: nn.Module, name: str, state: dict[str, Floats32]) -> None:
    try:
        module.load_state_dict({key: torch.tensor(values) for key, values in state.items()})
    except RuntimeError:
        raise SettingsError(
            f"The network {name} has changed since this model was fitted. Fit it again."
        ) from None


@torch.no_grad()
def outputs_of(network: Network, inputs: Floats | Floats32) -> Floats:
    torch.set_num_threads(1)
    outputs, width = network.weights["head_weight"].shape
    hidden = width // 2 if network.cell == "bilstm" else width
    layers = sum("weight_ih" in name and "reverse" not in name for name in network.weights)
    module = Regressor(Encoder(network.cell, inputs.shape[2], hidden, layers, torch.Generator()), outputs)
    load_state(module.eval(), network.cell, network.weights)
    padded = np.pad(inputs.astype(np.float32), [(0, -len(inputs) % _BATCH), (0, 0), (0, 0)])
    found = torch.cat([module(batch) for batch in torch.from_numpy(padded).split(_BATCH)])
    return found[: len(inputs)].double().numpy()
