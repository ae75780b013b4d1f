"""A fitted model, held as plain arrays, and the distribution that it forecasts."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from imfcast.arrays import Floats, Ints
from imfcast.models.baselines import Baseline
from imfcast.models.components import component_moves
from imfcast.models.network import Network
from imfcast.models.projection import Projection
from imfcast.models.spread import Spread
from imfcast.panel.rows import Rows
from imfcast.settings.recipe import Recipe


@dataclass(frozen=True)
class Learned:
    projection: Projection
    networks: dict[str, Network]
    weights: dict[str, Floats]  # by target, (step,): the share in [0, 1] of the networks' word that is taken


@dataclass(frozen=True)
class Fitted:
    recipe: Recipe
    cutoff: date
    baseline: Baseline  # the whole of a baseline model, and the `range` that the networks are shrunk toward
    learned: Learned | None
    spreads: dict[str, Spread]  # by target; empty where the baseline's bands serve
    narrowing: dict[
        str, Floats
    ]  # by target, (step,): what the out-of-sample errors say to multiply the bands by


def departures(model: Fitted, rows: Rows, index: Ints) -> dict[str, Floats]:
    """By component, how far its network would move the forecast from the baseline's, before shrinking."""
    if model.learned is None:
        return {}
    moves = component_moves(rows, index, model.recipe, model.learned.projection, model.learned.networks)
    for target in moves.keys() - set(model.recipe.parts):
        moves[target] = moves[target] - model.baseline.centre_and_scale(rows, index, target)[0]
    return moves


def shifts(model: Fitted, rows: Rows, index: Ints) -> dict[str, Floats]:
    """By target, the log return that the networks add to the baseline's centre, (origin, step)."""
    if model.learned is None or not np.any(list(model.learned.weights.values())):
        return dict.fromkeys(model.baseline.offsets, np.zeros((len(index), model.recipe.horizon)))
    moves, weights = departures(model, rows, index), model.learned.weights
    close = weights["close"] * sum(moves[part] for part in model.recipe.parts)
    day_before = np.column_stack([np.zeros(len(index)), close[:, :-1]])
    return {t: close if t == "close" else day_before + weight * moves[t] for t, weight in weights.items()}


def contributions(model: Fitted, rows: Rows) -> dict[str, Floats]:
    """By part, its share of the log return forecast for the close from the last origin, (step,)."""
    if model.learned is None:
        return {}
    moves = departures(model, rows, np.array([len(rows) - 1]))
    return {part: model.learned.weights["close"] * moves[part][0] for part in model.recipe.parts}


def distributions(model: Fitted, rows: Rows, index: Ints) -> dict[str, tuple[Floats, Floats]]:
    """By target, the centre (origin, step) and the quantiles (origin, step, level), as log returns."""
    result = {}
    for target, shift in shifts(model, rows, index).items():
        base = model.baseline.centre_and_scale(rows, index, target)[0]
        if target in model.spreads:
            quantiles = model.spreads[target].quantiles(rows, index)
        else:
            quantiles = model.baseline.quantiles(rows, index, target)
        errors = (quantiles - base[..., None]) * model.narrowing[target][:, None]
        result[target] = base + shift, (base + shift)[..., None] + errors
    return result
