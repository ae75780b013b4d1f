"""What each component's network reads and is asked for, and the way back from its output to log returns."""

import numpy as np

from imfcast.arrays import Floats, Floats32, Ints
from imfcast.models.model import TrainingSet
from imfcast.models.network import Examples, Network, TrainingJob, seed_of
from imfcast.models.projection import CLIP, Projection
from imfcast.panel.outcomes import Outcomes
from imfcast.panel.panel import Panel
from imfcast.settings.recipe import Recipe

_SYMBOLS_A_BATCH = 8
# The principal components are scaled by this, together. At full scale they gave the networks many ways to learn
# noise before early stopping: the share found of a planted signal fell from 0.8 to 0.5.
_INDICATOR_SCALE = 0.4
_ROWS_AT_A_TIME = 2**15  # bounds the memory of a large pool


def _sequences(panel: Panel, rows: Ints, component: str, recipe: Recipe, projection: Projection) -> Floats32:
    """(row, day, input): the principal components and extras, then the component as decomposed on the origin.

    The networks of the open, high and low read the sum of the parts, that is the price itself.
    """
    lookback, volatility = recipe.network_of(component).lookback, panel.inputs["volatility"][rows, None]
    tails = panel.inputs["components"][rows, :, -lookback - 1 :]
    own = tails[:, recipe.groups.get(component, slice(None))].sum(axis=1) / volatility
    days = panel.lookback(rows, lookback)
    needed, places = np.unique(days, return_inverse=True)
    projected = projection.inputs(panel, needed).astype(np.float32)
    indicators = projected.shape[1] - len(recipe.extras)
    projected[:, :indicators] *= _INDICATOR_SCALE / np.sqrt(indicators or 1)
    columns = [np.arcsinh(own[:, 1:]) / 2, np.diff(own), panel.inputs["return"][days] / volatility]
    return np.concatenate([projected[places], np.stack(columns, axis=-1).clip(-CLIP, CLIP)], axis=-1)


def _units(panel: Panel, rows: Ints, component: str, recipe: Recipe) -> Floats:
    """(row, step): a part's change grows with the step, while an offset always spans one day."""
    steps = np.arange(1, recipe.horizon + 1) if component in recipe.groups else np.ones(recipe.horizon)
    return np.asarray(panel.inputs["volatility"][rows, None] * np.sqrt(steps))


def actual_moves(outcomes: Outcomes, component: str, recipe: Recipe) -> Floats:
    """(row, step): what the component's network should have said, as a log return."""
    if component in recipe.groups:
        return np.asarray(np.sum([outcomes.changes(part) for part in recipe.groups[component]], axis=0))
    return outcomes.offsets(component)


def examples(data: TrainingSet, component: str, recipe: Recipe, projection: Projection) -> Examples:
    moves = actual_moves(Outcomes(data.panel, data.rows), component, recipe)
    targets = moves / _units(data.panel, data.rows, component, recipe)
    return Examples(
        _sequences(data.panel, data.rows, component, recipe, projection), targets.astype(np.float32)
    )


def training_job(data: TrainingSet, component: str, recipe: Recipe, projection: Projection) -> TrainingJob:
    settings, symbols = recipe.network_of(component), len(np.unique(data.panel.column[data.rows]))
    batch_size = settings.batch_size * -(-symbols // _SYMBOLS_A_BATCH)
    return TrainingJob(
        component,
        recipe.architecture.cell,
        settings.model_copy(update={"batch_size": batch_size}),
        seed_of(recipe.seed, component, data.cutoff),
        recipe.training.device,
        examples(data.training, component, recipe, projection),
        examples(data.validation, component, recipe, projection),
    )


def forecast_moves(
    panel: Panel, rows: Ints, component: str, recipe: Recipe, projection: Projection, network: Network
) -> Floats:
    """(row, step): the network's forecast as a log return, before any shrinking."""
    batches = np.split(rows, np.arange(_ROWS_AT_A_TIME, len(rows), _ROWS_AT_A_TIME))
    outputs = [network(_sequences(panel, batch, component, recipe, projection)) for batch in batches]
    return np.concatenate(outputs) * _units(panel, rows, component, recipe)
