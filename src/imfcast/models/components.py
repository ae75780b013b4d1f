"""What each component's network reads and is asked for, and the way back from its output to log returns."""

import hashlib
from collections.abc import Iterator
from datetime import date

import numpy as np

from imfcast.arrays import Floats, Floats32, Ints
from imfcast.models.network import Examples, Network, TrainingJob
from imfcast.models.projection import CLIP, Projection
from imfcast.models.sample import Sample
from imfcast.panel.rows import Rows
from imfcast.settings.recipe import Recipe

_SYMBOLS_A_BATCH = 8
# The indicators together start out this loud beside one of a component's own inputs. At full strength they
# are many ways to learn noise before early stopping: the share found of a planted signal fell from 0.8 to 0.5.
_INDICATOR_GAIN = 0.4


def seed_of(seed: int, component: str, cutoff: date) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed} {component} {cutoff}".encode()).digest()[:7])


def _sequences(rows: Rows, index: Ints, component: str, recipe: Recipe, projected: Floats) -> Floats32:
    """(origin, day, input): the principal components and extras, then the component as decomposed on the origin.

    The networks of the open, high and low read the sum of the parts, that is the price itself.
    """
    lookback = recipe.network_of(component).lookback
    tails = rows.tails[index, :, -lookback - 1 :] / rows.unit[index, None, None]
    own = tails[:, recipe.parts.index(component)] if component in recipe.parts else tails.sum(axis=1)
    days = index[:, None] + np.arange(1 - lookback, 1)
    indicators = projected.shape[1] - len(recipe.features.extras)
    gains = np.where(
        np.arange(projected.shape[1]) < indicators, _INDICATOR_GAIN / np.sqrt(indicators or 1), 1
    )
    columns = [np.arcsinh(own[:, 1:]) / 2, np.diff(own), rows.returns[days] / rows.unit[index, None]]
    return np.concatenate(
        [projected[days] * gains, np.stack(columns, axis=-1).clip(-CLIP, CLIP)], -1, dtype=np.float32
    )


def _units(rows: Rows, index: Ints, component: str, recipe: Recipe) -> Floats:
    """(origin, step): a part's change grows with the step, while an offset always spans one day."""
    steps = np.arange(1, recipe.horizon + 1) if component in recipe.parts else np.ones(recipe.horizon)
    return np.asarray(rows.unit[index, None] * np.sqrt(steps))


def _targets(rows: Rows, index: Ints, component: str, recipe: Recipe) -> Floats:
    if component in recipe.parts:
        moves = rows.outcomes.changes[index, :, recipe.parts.index(component)]
    else:
        moves = rows.outcomes.offsets[component][index]
    return moves / _units(rows, index, component, recipe)


def examples(block: list[tuple[Rows, Ints, Floats]], component: str, recipe: Recipe) -> Examples:
    """From each symbol's rows, the origins to take, and its projected features."""
    inputs = [_sequences(rows, index, component, recipe, projected) for rows, index, projected in block]
    targets = [_targets(rows, index, component, recipe) for rows, index, _ in block]
    return Examples(np.concatenate(inputs), np.concatenate(targets, dtype=np.float32))


def training_jobs(sample: Sample, projection: Projection) -> Iterator[TrainingJob]:
    """A job for each network, made on demand because a large pool's are large."""
    recipe = sample.recipe
    blocks = [
        [(rows, index, projection.inputs(rows)) for rows, index in block]
        for block in (sample.block(None, sample.train_end), sample.block(sample.train_end, sample.stop_end))
    ]
    for component in recipe.networks:
        train, stop = (examples(block, component, recipe) for block in blocks)
        settings = recipe.network_of(component)
        batch_size = settings.batch_size * -(-len(sample.rows) // _SYMBOLS_A_BATCH)
        yield TrainingJob(
            component,
            recipe.architecture.cell,
            settings.model_copy(update={"batch_size": batch_size}),
            seed_of(recipe.seed, component, sample.cutoff),
            recipe.training.device,
            train,
            stop,
        )


def component_moves(
    rows: Rows, index: Ints, recipe: Recipe, projection: Projection, networks: dict[str, Network]
) -> dict[str, Floats]:
    """Each network's forecast as a log return, (origin, step), before any shrinking."""
    projected = projection.inputs(rows)
    return {
        component: network(_sequences(rows, index, component, recipe, projected))
        * _units(rows, index, component, recipe)
        for component, network in networks.items()
    }
