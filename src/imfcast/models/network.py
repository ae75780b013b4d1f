"""A network as plain arrays, before and after training. Unlike torch, this takes no time to import."""

import hashlib
from dataclasses import dataclass
from datetime import date

from imfcast.arrays import Floats, Floats32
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
    weights: dict[str, Floats32]  # its module's state, under torch's names
    train_loss: Floats  # by epoch, from 1
    stop_loss: Floats  # by epoch, from 0, when the head is still zero

    def __call__(self, inputs: Floats | Floats32) -> Floats:
        """(row, day, input) to (row, output)."""
        from imfcast.models.modules import outputs_of

        return outputs_of(self, inputs)


def seed_of(seed: int, component: str, cutoff: date) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed} {component} {cutoff}".encode()).digest()[:7])
