"""From trained networks to a fitted model: how far to trust their sum, and how wide its errors are."""

from dataclasses import replace
from datetime import date

import numpy as np

from imfcast.arrays import Floats
from imfcast.models.baselines import fit_baseline
from imfcast.models.fitted import Fitted, Learned, departures, shifts
from imfcast.models.network import Network
from imfcast.models.projection import Projection
from imfcast.models.sample import Sample, usable_origins
from imfcast.models.spread import fit_spread
from imfcast.panel.requirements import LEAD

_DOUBT = 2.5  # the t-statistic at which half of a fitted weight is kept


def combine(sample: Sample, projection: Projection | None, networks: dict[str, Network]) -> Fitted:
    recipe = sample.recipe
    baseline = fit_baseline(recipe.model if recipe.is_baseline else "range", sample)
    whole = dict.fromkeys(baseline.offsets, np.ones(recipe.horizon))
    model = Fitted(recipe, sample.cutoff, baseline, None, {}, whole)
    if projection is None:
        return model
    model = replace(model, learned=Learned(projection, networks, whole))
    model = replace(model, learned=Learned(projection, networks, _weights(model, sample)))
    errors = _errors(model, sample)
    narrowing = {target: _error_ratio(model, sample, errors, target, sample.stop_end) for target in whole}
    if recipe.training.intervals == "range":
        return replace(model, narrowing=narrowing)
    # The bands take their shape from all the errors, and their width from those that were out of sample.
    return replace(
        model,
        spreads={target: fit_spread(errors, target) for target in whole},
        narrowing={t: ratio / _error_ratio(model, sample, errors, t, None) for t, ratio in narrowing.items()},
    )


def shrinkage(forecasts: Floats, actual: Floats, days: Floats, overlap: int) -> float:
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


def _weights(model: Fitted, sample: Sample) -> dict[str, Floats]:
    """Components are predictable even in a random walk, and their errors do not cancel, hence the weights."""
    pairs: dict[str, list[tuple[Floats, Floats, Floats]]] = {target: [] for target in model.baseline.offsets}
    for rows, index in sample.block(sample.train_end, sample.stop_end):
        moves, unit, days = departures(model, rows, index), rows.unit[index, None], rows.origins[index]
        moves["close"] = np.sum([moves[part] for part in model.recipe.parts], axis=0)
        for target, found in pairs.items():
            outcomes = rows.outcomes.moves if target == "close" else rows.outcomes.offsets
            missed = outcomes[target][index] - model.baseline.centre_and_scale(rows, index, target)[0]
            found.append((moves[target] / unit, missed / unit, days.astype(float)))
    weights = {}
    for target, found in pairs.items():
        forecasts, actual, dates = (np.concatenate(part) for part in zip(*found, strict=True))
        weights[target] = np.array(
            [
                shrinkage(forecasts[:, step], actual[:, step], dates, step + 1 if target == "close" else 1)
                for step in range(model.recipe.horizon)
            ]
        )
    return weights


def _errors(model: Fitted, sample: Sample) -> Sample:
    """The sample with what the networks forecast taken off each move."""
    changed = []
    for rows in sample.rows:
        index = usable_origins(rows, sample.recipe)
        moves = {target: values.copy() for target, values in rows.outcomes.moves.items()}
        for target, shift in shifts(model, rows, index).items():
            moves[target][index] -= shift
        changed.append(replace(rows, outcomes=replace(rows.outcomes, moves=moves)))
    return replace(sample, rows=tuple(changed))


def _error_ratio(model: Fitted, sample: Sample, errors: Sample, target: str, after: date | None) -> Floats:
    """By step, the size of the model's errors relative to the baseline's, on the origins after a date.

    Where there are no such origins yet, the early-stopping ones stand in for them.
    """
    if after is not None and after >= sample.cutoff:
        after = sample.train_end
    sums = np.full((2, sample.recipe.horizon), 1e-9)
    for pair in zip(errors.rows, sample.rows, strict=True):
        index = np.arange(max(LEAD, pair[0].position(after) if after else 0), len(pair[0]))
        centre, scale = model.baseline.centre_and_scale(pair[0], index, target)
        sums += [
            np.nansum(((rows.outcomes.moves[target][index] - centre) / scale) ** 2, axis=0) for rows in pair
        ]
    return np.asarray(np.sqrt(sums[0] / sums[1]))
