"""The baselines. Each gives a centre and a scale for the close; the other targets' bands follow from those.

naive   the last close, with the last 66 days' volatility
range   the last close plus the target's mean offset, with a regression on recent daily ranges (Corsi, 2009)
garch   the last close, with GARCH(1,1) and Student's t, fitted by `arch`
arima   ARIMA(1,1,1) on the log close with normal errors, fitted by statsmodels
"""

import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from imfcast.arrays import Floats, Ints
from imfcast.models.levels import LEVELS, root_steps, sample_quantiles
from imfcast.models.rowwise import times
from imfcast.models.sample import Sample
from imfcast.panel.requirements import LEAD
from imfcast.panel.rows import Rows

_FLOOR = 1e-4
# These fits import scipy and statsmodels and change the warning filters; neither is safe in two threads.
_fitting = threading.Lock()


@dataclass(frozen=True)
class Baseline:
    kind: str
    parameters: Floats
    state: float  # GARCH's next variance or ARIMA's next return, on `cutoff`
    cutoff: date
    offsets: dict[str, Floats]  # by target, (step,), in units of one day's scale
    shapes: dict[str, Floats]  # by target, (step, level): quantiles about the centre, in units of the scale

    def centre_and_scale(self, rows: Rows, index: Ints, target: str) -> tuple[Floats, Floats]:
        """Both as log returns, (origin, step)."""
        centre, scale = _FORECASTS[self.kind](self, rows, index)
        return centre + scale[:, :1] * self.offsets[target], scale

    def quantiles(self, rows: Rows, index: Ints, target: str) -> Floats:
        centre, scale = self.centre_and_scale(rows, index, target)
        return centre[..., None] + scale[..., None] * self.shapes[target]


def _flat(daily: Floats, rows: Rows) -> tuple[Floats, Floats]:
    scale = np.maximum(daily, _FLOOR)[:, None] * root_steps(rows.dates.shape[1])
    return np.zeros_like(scale), scale


def _naive(_: Baseline, rows: Rows, index: Ints) -> tuple[Floats, Floats]:
    return _flat(
        np.sqrt(pd.Series(rows.returns**2).rolling(66, min_periods=1).mean().to_numpy()[index]), rows
    )


def _range_regressors(rows: Rows) -> Floats:
    return np.column_stack([np.ones(len(rows)), rows.range_means])


def _range(model: Baseline, rows: Rows, index: Ints) -> tuple[Floats, Floats]:
    return _flat(times(_range_regressors(rows)[index], model.parameters), rows)


def _filtered(model: Baseline, rows: Rows, index: Ints, update: Callable[[float, float], float]) -> Floats:
    """The state on each origin, carried forward from the cut-off with `update(state, return)`."""
    states = np.full(len(rows), model.state)
    for row in range(max(rows.position(model.cutoff), 1), len(rows)):
        states[row] = update(states[row - 1], rows.returns[row])
    return states[index]


def _garch(model: Baseline, rows: Rows, index: Ints) -> tuple[Floats, Floats]:
    omega, alpha, beta, _ = model.parameters
    variances = [_filtered(model, rows, index, lambda state, move: omega + alpha * move**2 + beta * state)]
    for _ in range(1, rows.dates.shape[1]):
        variances.append(omega + (alpha + beta) * variances[-1])
    scale = np.maximum(np.sqrt(np.cumsum(variances, axis=0).T), _FLOOR)
    return np.zeros_like(scale), scale


def _arima(model: Baseline, rows: Rows, index: Ints) -> tuple[Floats, Floats]:
    ar, ma, deviation = model.parameters
    expected = _filtered(model, rows, index, lambda state, move: ar * move + ma * (move - state))
    carried = np.cumsum(ar ** np.arange(rows.dates.shape[1]))
    responses = np.concatenate([[1.0], 1 + (ar + ma) * carried[:-1]])  # of the log price to one shock
    scale = max(deviation, _FLOOR) * np.sqrt(np.cumsum(responses**2))
    return expected[:, None] * carried, np.tile(scale, (len(index), 1))


_FORECASTS = {"naive": _naive, "range": _range, "garch": _garch, "arima": _arima}


def _fit_range(sample: Sample) -> Floats:
    from scipy.optimize import nnls

    unit = sample.stack(lambda rows: rows.unit)
    size = np.abs(sample.stack(lambda rows: rows.outcomes.moves["close"][:, 0])) / unit
    known = np.isfinite(size)
    return np.asarray(nnls((sample.stack(_range_regressors) / unit[:, None])[known], size[known])[0])


def _fit_garch(returns: Floats) -> tuple[Floats, float, Floats]:
    from arch import arch_model
    from scipy.stats import t

    unit = max(returns.std(), _FLOOR)
    model = arch_model(returns / unit, mean="zero", dist="t", rescale=False)
    result = model.fit(disp="off", show_warning=False)
    omega, alpha, beta, freedom = result.params
    variance = omega + alpha * (returns[-1] / unit) ** 2 + beta * result.conditional_volatility[-1] ** 2
    shape = t.ppf(LEVELS, freedom) * np.sqrt((freedom - 2) / freedom)
    return np.array([omega * unit**2, alpha, beta, freedom]), float(variance * unit**2), shape


def _fit_arima(returns: Floats) -> tuple[Floats, float, Floats]:
    from scipy.stats import norm
    from statsmodels.tsa.arima.model import ARIMA

    unit = max(returns.std(), _FLOOR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # on white noise the two terms cancel, and it says so at length
        result = ARIMA(returns / unit, order=(1, 0, 1), trend="n").fit()
    ar, ma, variance = result.params
    return np.array([ar, ma, np.sqrt(variance) * unit]), float(result.forecast(1)[0] * unit), norm.ppf(LEVELS)


def fit_baseline(kind: str, sample: Sample) -> Baseline:
    horizon = sample.recipe.horizon
    parameters, state, close_shape = np.empty(0), 0.0, None
    with _fitting:
        if kind == "range":
            parameters = _fit_range(sample)
        elif kind != "naive":
            returns = sample.stack(lambda rows: rows.returns)
            parameters, state, close_shape = (_fit_garch if kind == "garch" else _fit_arima)(returns)
    model = Baseline(kind, parameters, state, sample.cutoff, {}, {})
    # To standardise the sample's own moves, the filters start afresh at its first row.
    replay = replace(
        model, cutoff=date.min, state=float(np.mean(sample.rows[0].returns ** 2)) * (kind == "garch")
    )
    forecasts = [_FORECASTS[kind](replay, rows, np.arange(LEAD, len(rows))) for rows in sample.rows]
    centre, scale = (np.concatenate(part) for part in zip(*forecasts, strict=True))
    for target in sample.rows[0].outcomes.moves:
        offset = np.zeros(horizon)
        if kind == "range" and target != "close":
            days = sample.stack(lambda rows, target=target: rows.outcomes.offsets[target])  # type: ignore[misc]
            offset = np.nanmean(days / scale[:, :1], axis=0)
        moves = sample.stack(lambda rows, target=target: rows.outcomes.moves[target])  # type: ignore[misc]
        model.offsets[target] = offset
        model.shapes[target] = sample_quantiles((moves - centre - scale[:, :1] * offset) / scale)
    if close_shape is not None:
        model.shapes["close"] = np.tile(close_shape, (horizon, 1))
    return model
