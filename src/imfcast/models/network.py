"""A trained recurrent network as plain arrays, and its forward pass, which needs no torch."""

from dataclasses import dataclass

import numpy as np

from imfcast.arrays import Floats, Floats32
from imfcast.models.rowwise import times
from imfcast.settings.recipe import NetworkSettings


@dataclass(frozen=True)
class Examples:
    inputs: Floats32  # (row, day, input)
    targets: Floats32  # (row, output); NaN is not learnt


@dataclass(frozen=True)
class TrainingJob:
    """All that training one network takes, so that it can run on any machine."""

    component: str
    cell: str
    settings: NetworkSettings
    seed: int
    device: str
    train: Examples
    stop: Examples | None  # None: train for all the epochs


@dataclass(frozen=True)
class Network:
    cell: str
    weights: dict[str, Floats]  # under torch's names, with head_weight and head_bias
    train_loss: Floats  # by epoch, from 1
    stop_loss: Floats  # by epoch, from 0, when the head is still zero

    def __call__(self, inputs: Floats | Floats32) -> Floats:
        """(row, day, input) to (row, output)."""
        days = [np.asarray(day, dtype=float) for day in inputs.transpose(1, 0, 2)]
        for layer in range(sum(name.startswith("weight_ih") for name in self.weights)):
            days = self._layer(days, layer)
        return times(days[-1], self.weights["head_weight"].T) + self.weights["head_bias"]

    def _layer(self, days: list[Floats], layer: int) -> list[Floats]:
        w_in, w_hidden, b_in, b_hidden = (
            self.weights[f"{name}_l{layer}"] for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        hidden = memory = np.zeros((len(days[0]), w_hidden.shape[1]))
        outputs = []
        for day in days:
            fresh, carried = times(day, w_in.T) + b_in, times(hidden, w_hidden.T) + b_hidden
            if self.cell == "lstm":
                admit, keep, candidate, emit = np.split(fresh + carried, 4, axis=1)
                memory = _sigmoid(keep) * memory + _sigmoid(admit) * np.tanh(candidate)
                hidden = _sigmoid(emit) * np.tanh(memory)
            elif self.cell == "gru":
                size = hidden.shape[1]
                reset, keep = np.split(_sigmoid((fresh + carried)[:, : 2 * size]), 2, axis=1)
                hidden = keep * hidden + (1 - keep) * np.tanh(fresh[:, -size:] + reset * carried[:, -size:])
            else:
                hidden = np.tanh(fresh + carried)
            outputs.append(hidden)
        return outputs


def _sigmoid(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * x)
