"""A fitted model of prices, held as plain arrays, and the distribution that it forecasts."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from imfcast.arrays import Floats, Ints
from imfcast.distribution.quantiles import Distribution, allowing_for_locks, consistent
from imfcast.errors import DataError
from imfcast.models.baselines import Baseline
from imfcast.models.components import forecast_moves
from imfcast.models.network import Network
from imfcast.models.projection import Projection
from imfcast.models.spread import Spread
from imfcast.panel.panel import Panel
from imfcast.settings.recipe import Recipe


@dataclass(frozen=True)
class Learned:
    projection: Projection
    networks: dict[str, Network]
    weights: dict[str, Floats]  # by target, (step,): the shrinkage weight, from 0 to 1


@dataclass(frozen=True)
class Fitted:
    recipe: Recipe
    cutoff: date
    baseline: Baseline  # the whole of a baseline model, and the one that the networks are shrunk toward
    learned: Learned | None
    spreads: dict[str, Spread]  # by target; empty where the baseline's bands serve
    narrowing: dict[str, Floats]  # by target, (step,): the bands' calibration on out-of-sample errors
    plugins: str = ""  # the digest of those that it was fitted with

    def predict(self, panel: Panel, rows: Ints) -> Distribution:
        if panel.origins[rows[0]] < np.datetime64(self.cutoff):
            raise DataError(
                f"The model was fitted on bars up to {self.cutoff}, so it has seen what followed "
                f"{panel.origins[rows[0]]}. Give it later bars."
            )
        moves, weights = self.network_moves(panel, rows), self.learned.weights if self.learned else {}
        shrunk, whole = self.shifts(moves, weights), self.shifts(moves, dict.fromkeys(weights, np.ones(1)))
        centres, raw, bands = {}, {}, {}
        for target, shape in self.baseline.shapes.items():
            base, scale = self.baseline.centre_and_scale(panel, rows, target)
            errors = scale[..., None] * shape
            if target in self.spreads:
                offset = base - self.baseline.explained(panel, rows, target)
                errors = self.spreads[target].quantiles(panel, rows) - offset[..., None]
            centres[target] = base + shrunk.get(target, 0)
            quantiles = centres[target][..., None] + errors * self.narrowing[target][:, None]
            if self.baseline.kind == "range":
                quantiles = allowing_for_locks(quantiles, panel.inputs["locked"][rows])
            bands[target] = np.sort(quantiles, axis=-1)
            if self.learned:
                raw[target] = base + whole[target]
        parts = {part: moves[part] for part in self.recipe.groups}
        return Distribution(panel, rows, consistent(centres), consistent(bands), raw, weights, parts)

    def network_moves(self, panel: Panel, rows: Ints) -> dict[str, Floats]:
        """By component, how far its network would move the baseline's centre, (row, step). `close` sums the parts."""
        if self.learned is None:
            return {}
        moves = {}
        for component, network in self.learned.networks.items():
            moves[component] = forecast_moves(
                panel, rows, component, self.recipe, self.learned.projection, network
            )
            if component not in self.recipe.groups:
                moves[component] -= self.baseline.day_offset(panel, rows, component)
        return moves | {"close": np.sum([moves[part] for part in self.recipe.groups], axis=0)}

    @staticmethod
    def shifts(moves: dict[str, Floats], weights: dict[str, Floats]) -> dict[str, Floats]:
        """By target, what the networks add to the baseline. The other targets follow the close of the day before."""
        if not weights:
            return {}
        close = weights["close"] * moves["close"]
        day_before = np.pad(close[:, :-1], [(0, 0), (1, 0)])
        return {t: close if t == "close" else day_before + weight * moves[t] for t, weight in weights.items()}
