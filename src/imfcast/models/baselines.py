"""The baselines. Each gives a centre and a scale for the close; the other targets' bands follow from those.

naive   the last close, with the last 66 days' volatility
range   the last close plus the target's mean offset, with a regression on recent daily ranges (Corsi, 2009)
garch   the last close, with GARCH(1,1) and Student's t, fitted by `arch`
arima   ARIMA(1,1,1) on the log close with normal errors, fitted by statsmodels

`regression` is `range` plus a regression on the extra inputs.
GARCH and ARIMA are never pooled, so their rows are one symbol's bars in order.
"""

import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from imfcast.arrays import Floats, Ints, times
from imfcast.distribution.quantiles import LEVELS, sample_quantiles
from imfcast.models.model import TrainingSet
from imfcast.models.regression import Regression, fit_regression
from imfcast.panel.exogenous import column_of
from imfcast.panel.outcomes import Outcomes
from imfcast.panel.panel import Panel
from imfcast.settings.recipe import MIN_LEAD, Recipe

_FLOOR = 1e-4
_ENOUGH_DAYS = 200  # to calibrate bands on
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
    regression: Regression | None = None

    def centre_and_scale(self, panel: Panel, rows: Ints, target: str) -> tuple[Floats, Floats]:
        """Both as log returns, (row, step)."""
        centre, scale = _FORECASTS[self.kind](self, panel, rows)
        return centre + scale[:, :1] * self.offsets[target] + self.explained(panel, rows, target), scale

    def explained(self, panel: Panel, rows: Ints, target: str) -> Floats:
        """The extra inputs' share of the centre."""
        return self.regression.moves(panel, rows, target) if self.regression else np.zeros(1)

    def unexplained(self, moves: Floats, panel: Panel, rows: Ints, target: str) -> Floats:
        """What the extra inputs leave of the moves. The days without them would only widen the bands."""
        if self.regression is None:
            return moves
        observed = self.regression.observed(panel, rows)[:, None]
        left = moves - self.explained(panel, rows, target)
        return np.where(observed, left, np.nan) if observed.sum() >= _ENOUGH_DAYS else left

    def day_offset(self, panel: Panel, rows: Ints, target: str) -> Floats:
        """(row, step): the target's centre, from the centre of the close of the day before."""
        own, close = (self.centre_and_scale(panel, rows, name)[0] for name in (target, "close"))
        return own - np.pad(close[:, :-1], [(0, 0), (1, 0)])


def _steps(panel: Panel) -> Ints:
    return np.arange(1, panel.inputs["sessions"].shape[1] + 1)


def _flat(daily: Floats, panel: Panel) -> tuple[Floats, Floats]:
    scale = np.maximum(daily, _FLOOR)[:, None] * np.sqrt(_steps(panel))
    return np.zeros_like(scale), scale


def _naive(_: Baseline, panel: Panel, rows: Ints) -> tuple[Floats, Floats]:
    return _flat(panel.inputs["deviation"][rows], panel)


def _range_regressors(panel: Panel, rows: Ints) -> Floats:
    return np.column_stack([np.ones(len(rows)), panel.inputs["range_means"][rows]])


def _range(model: Baseline, panel: Panel, rows: Ints) -> tuple[Floats, Floats]:
    return _flat(times(_range_regressors(panel, rows), model.parameters), panel)


def _filtered(model: Baseline, panel: Panel, rows: Ints, update: Callable[[float, float], float]) -> Floats:
    """The state on each origin, carried forward from the cut-off with `update(state, return)`."""
    returns, states = panel.inputs["return"].tolist(), [model.state] * len(panel)
    for row in range(max(panel.position(model.cutoff), 1), len(panel)):
        states[row] = update(states[row - 1], returns[row])
    return np.array(states)[rows]


def _garch(model: Baseline, panel: Panel, rows: Ints) -> tuple[Floats, Floats]:
    omega, alpha, beta, _ = model.parameters
    variances = [_filtered(model, panel, rows, lambda state, move: omega + alpha * move**2 + beta * state)]
    for _ in _steps(panel)[1:]:
        variances.append(omega + (alpha + beta) * variances[-1])
    scale = np.maximum(np.sqrt(np.cumsum(variances, axis=0).T), _FLOOR)
    return np.zeros_like(scale), scale


def _arima(model: Baseline, panel: Panel, rows: Ints) -> tuple[Floats, Floats]:
    ar, ma, deviation = model.parameters
    expected = _filtered(model, panel, rows, lambda state, move: ar * move + ma * (move - state))
    carried = np.cumsum(ar ** (_steps(panel) - 1))
    responses = np.concatenate([[1.0], 1 + (ar + ma) * carried[:-1]])  # of the log price to one shock
    scale = max(deviation, _FLOOR) * np.sqrt(np.cumsum(responses**2))
    return expected[:, None] * carried, np.tile(scale, (len(rows), 1))


_FORECASTS = {"naive": _naive, "range": _range, "garch": _garch, "arima": _arima}


def _fit_range(data: TrainingSet, moves: Floats) -> Floats:
    from scipy.optimize import nnls

    volatility = data.panel.inputs["volatility"][data.rows]
    size = np.abs(moves) / volatility
    regressors = _range_regressors(data.panel, data.rows) / volatility[:, None]
    known = np.isfinite(size)
    return np.asarray(nnls(regressors[known], size[known])[0])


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


def fit_baseline(kind: str, data: TrainingSet, recipe: Recipe) -> Baseline:
    panel, outcomes = data.panel, Outcomes(data.panel, data.rows)
    returns = panel.inputs["return"][data.rows].astype(float)
    parameters, state, close_shape, regression = np.empty(0), 0.0, None, None
    moves: dict[str, Floats] = {target: outcomes.moves(target) for target in ("close", *recipe.target)}
    if kind == "regression":
        regression = fit_regression(data, tuple(map(column_of, recipe.extras)), list(moves))
        kind = "range"
    with _fitting:
        if kind == "range":
            parameters = _fit_range(data, moves["close"][:, 0])
        elif kind != "naive":
            parameters, state, close_shape = (_fit_garch if kind == "garch" else _fit_arima)(returns)
    model = Baseline(kind, parameters, state, data.cutoff, {}, {}, regression)
    # To standardise the training set's own moves, the filters start afresh a little before its first row.
    start = panel.origins[max(data.rows[0] - MIN_LEAD, 0)].item()
    replay = replace(model, cutoff=start, state=float(np.mean(returns**2)) if kind == "garch" else 0.0)
    centre, scale = _FORECASTS[kind](replay, panel, data.rows)
    for target, move in moves.items():
        offset = np.zeros(recipe.horizon)
        if kind == "range" and target != "close":
            offset = np.nanmean(outcomes.offsets(target) / scale[:, :1], axis=0)
        model.offsets[target] = offset
        errors = model.unexplained(move, panel, data.rows, target) - centre - scale[:, :1] * offset
        model.shapes[target] = sample_quantiles(errors / scale)
    if close_shape is not None:
        model.shapes["close"] = np.tile(close_shape, (recipe.horizon, 1))
    return model
