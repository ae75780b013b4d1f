"""From trained networks to a fitted model: the shrinkage weight of their sum, and the calibration of its bands."""

from dataclasses import replace

import numpy as np

from imfcast.arrays import Days, Floats
from imfcast.models.fitted import Fitted, Learned
from imfcast.models.model import TrainingSet
from imfcast.models.spread import fit_spread
from imfcast.panel.outcomes import Outcomes

_DOUBT = 2.5  # the t-statistic at which half of a fitted weight is kept


def shrinkage(forecasts: Floats, actual: Floats, days: Days, overlap: int) -> float:
    """The least-squares weight of the forecasts, within [0, 1], discounted by t^4 / (t^4 + 2.5^4).

    The rows also chose the networks' epochs, so a weight that is barely significant is mostly luck. The
    standard error takes each day's symbols together, and allows for `overlap` days in one target.
    """
    known = np.isfinite(actual)
    forecasts, actual = forecasts[known], actual[known]
    gain, size = float(forecasts @ actual), float(forecasts @ forecasts)
    if gain <= 0:
        return 0.0
    by_day = np.bincount(
        np.unique(days[known], return_inverse=True)[1], forecasts * (actual - gain / size * forecasts)
    )
    doubt = _DOUBT**2 * overlap * float(by_day @ by_day) / gain**2  # (2.5 / t)^2
    return min(gain / size, 1.0) / (1 + doubt**2)


def with_networks(model: Fitted, learned: Learned, data: TrainingSet, decomposed: TrainingSet) -> Fitted:
    """The baseline `model` with networks added. `decomposed` has the rows of `data` that have components."""
    weights = _weights(replace(model, learned=learned), decomposed.validation)
    model = replace(model, learned=replace(learned, weights=weights))
    panel, rows = data.panel, np.union1d(data.older, data.rows)
    outcomes, origins = Outcomes(panel, rows), np.isin(rows, decomposed.rows)
    shifts = {}
    if np.any(list(weights.values())):
        shifts = model.shifts(model.network_moves(panel, rows[origins]), weights)
    # Where there are no held-out origins yet, the validation ones stand in for them.
    unseen = rows >= panel.position(data.stop_end if data.stop_end < data.cutoff else data.train_end)
    spreads, narrowing = {}, {}
    for target in weights:
        moves, errors = outcomes.moves(target), outcomes.moves(target)
        errors[origins] -= shifts.get(target, 0)
        centre, scale = model.baseline.centre_and_scale(panel, rows, target)
        ours, theirs = (errors - centre) / scale, (moves - centre) / scale
        narrowing[target] = _size(ours[unseen]) / _size(theirs[unseen])
        if model.recipe.training.intervals == "learned":
            # The bands take their shape from all the errors, and their width from those that were out of sample.
            unexplained = model.baseline.unexplained(errors, panel, rows, target)
            spreads[target] = fit_spread(panel, rows, unexplained, outcomes.ranges())
            narrowing[target] /= _size(ours) / _size(theirs)
    return replace(model, spreads=spreads, narrowing=narrowing)


def _size(errors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.nansum(errors**2, axis=0) + 1e-9))


def _weights(model: Fitted, validation: TrainingSet) -> dict[str, Floats]:
    """Components are predictable even in a random walk, and their errors do not cancel, hence the weights."""
    panel, rows = validation.panel, validation.rows
    outcomes, moves = Outcomes(panel, rows), model.network_moves(panel, rows)
    volatility, weights = panel.inputs["volatility"][rows, None], {}
    for target in model.baseline.offsets:
        if target == "close":
            missed = outcomes.moves(target) - model.baseline.centre_and_scale(panel, rows, target)[0]
        else:
            missed = outcomes.offsets(target) - model.baseline.day_offset(panel, rows, target)
        forecasts, missed = moves[target] / volatility, missed / volatility
        weights[target] = np.zeros(model.recipe.horizon)
        for step in range(model.recipe.horizon):
            overlap = step + 1 if target == "close" else 1
            weights[target][step] = shrinkage(
                forecasts[:, step], missed[:, step], panel.origins[rows], overlap
            )
    return weights
