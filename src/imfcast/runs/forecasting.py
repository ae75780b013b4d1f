"""Forecasts with all that their reports show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from imfcast.analysis.evenings import evenings, own_evening, touch_levels, touches
from imfcast.analysis.holdings import Book, not_assessed
from imfcast.data.instrument import Instrument, adjusted
from imfcast.decomposition.windows import Decomposer, decompose_windows, trailing_windows
from imfcast.distribution.table import COLUMNS, joined
from imfcast.errors import InputError
from imfcast.models.fitted import Fitted
from imfcast.panel.morning import UNTRADABLE
from imfcast.pipeline import graph
from imfcast.pipeline.plan import Plan, noted
from imfcast.pipeline.runner import Node, Runner, Stage
from imfcast.results import Forecast
from imfcast.runs.stage_tables import StageTables
from imfcast.settings.run import Settings


@dataclass(frozen=True)
class Scored:
    """One plan's fit, and the forecast of each of its symbols."""

    plan: Plan
    model: Fitted
    scores: pd.DataFrame  # held out
    forecasts: list[Forecast]


def _last_windows(decomposer: Decomposer, closes: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """By symbol and date, the whole of the last day's decomposition."""
    length, tables = decomposer.settings.window, {}
    for symbol, bars in closes.items():
        window = trailing_windows(bars["close"].to_numpy(), np.array([len(bars) - 1]), length)
        parts = decompose_windows(window, replace(decomposer, days=length))[0]
        tables[symbol] = pd.DataFrame(parts.T[-len(bars) :], bars.index).rename(columns=str)
    return pd.concat(tables)


_DRAW = Stage("draw", _last_windows, "Decomposing a window for each day", 1, ("EMD-signal",))


def forecast_all(
    runner: Runner, plans: Sequence[Plan], tables: StageTables, done: Sequence[graph.Fit] = ()
) -> Iterator[Scored]:
    """`done` are the plans' fits, where those have been made."""
    fits = zip(plans, done or graph.fits_of(runner, plans), strict=True)
    submitted = ((plan, fit, graph.score_held_out(runner, fit), _draw(runner, plan)) for plan, fit in fits)
    for plan, fit, scored, drawn in graph.ahead(runner, submitted, len(plans), "forecasts"):
        model, table, scores = fit.fitted.result(), fit.table.result(), scored.result()
        tables.add(fit.prepared.panel, model, table)
        by_symbol = dict(iter(table.groupby("symbol")))
        forecasts = [
            _forecast(series, plan.label, model, by_symbol[series.symbol], scores, drawn and drawn.result())
            for series in plan.pool
            if series.symbol in by_symbol
        ]
        yield Scored(plan, model, scores, forecasts)


def with_paths(fits: Sequence[Scored], settings: Settings) -> list[Scored]:
    """With what follows from the paths: the touches, and the risk of any holdings."""
    forecasts = [found for fit in fits for found in fit.forecasts]
    book, notices = None, [UNTRADABLE] if settings.morning else []
    if settings.holdings:
        try:
            held = Book([found.series for found in forecasts], settings.holdings)
            table = joined(found.table for found in forecasts)
            book = held.summary(next(evenings(held.pool, table, settings.seed, last_only=True)))
        except InputError as error:
            notices.append(not_assessed(error))

    def completed(found: Forecast) -> Forecast:
        series = noted(found.series, *notices) if found is forecasts[0] else found.series
        if "close" not in settings.target:
            return replace(found, series=series)
        evening = own_evening(series, found.table, settings.seed)
        levels = touch_levels(evening.paths[series.symbol])
        asked = touches(evening, {series.symbol: settings.touch})
        return replace(found, series=series, levels=levels, touches=asked, book=book)

    return [replace(fit, forecasts=list(map(completed, fit.forecasts))) for fit in fits]


def _draw(runner: Runner, plan: Plan) -> Node[pd.DataFrame] | None:
    if (decomposer := plan.model.decomposer) is None:
        return None
    closes = {s.symbol: adjusted(s.bars.iloc[-decomposer.settings.window :])[["close"]] for s in plan.pool}
    return runner.submit(_DRAW, plan.subject, decomposer, closes, after=runner.sources_of(closes))


def _forecast(
    series: Instrument,
    label: str,
    model: Fitted,
    table: pd.DataFrame,
    scores: pd.DataFrame,
    drawn: pd.DataFrame | None,
) -> Forecast:
    groups, steps = model.recipe.groups, table.iloc[: model.recipe.horizon]
    weights = model.learned.weights["close"] if model.learned else 0
    window = pd.DataFrame()
    if drawn is not None:
        own = drawn.loc[series.symbol]
        window = pd.DataFrame({part: own.iloc[:, imfs].sum(axis=1) for part, imfs in groups.items()})
    return Forecast(
        series,
        label,
        model,
        table[COLUMNS],
        scores[scores["symbol"] == series.symbol],
        {part: weights * steps[f"forecast.{part}"].to_numpy() for part in groups},
        window,
    )
