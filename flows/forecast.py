"""A forecast for each series, from models fitted on all that is known now."""

from collections.abc import Sequence

import pandas as pd
from prefect import flow

from imfcast.flows import steps
from imfcast.flows.context import Run, start_run
from imfcast.flows.saving import save_forecasts
from imfcast.models.fitted import contributions
from imfcast.panel.inputs import decomposer_of, last_window
from imfcast.panel.rows import Rows
from imfcast.pipeline.plan import Plan, plan_forecast
from imfcast.results import Forecast, Saved
from imfcast.settings.run import Settings
from imfcast.tasks import stages
from imfcast.tracking.model_files import StoredModel


@flow(name="imfcast-forecast", persist_result=False)
def forecast(settings: Settings) -> tuple[list[Forecast], Saved]:
    """Fit a model on each series of the watchlist, and forecast from its last bar."""
    with start_run("forecast", settings) as run:
        pool = steps.read_series(run, settings.watchlist)
        plans = plan_forecast(pool, settings, steps.read_extras(run, [settings.model]))
        models, forecasts = [], []
        for batch in steps.batches(run, plans, [len(plan.pool) for plan in plans]):
            rows = steps.prepare(run, batch)
            fitted = fit_and_score(run, batch, rows)
            forecasts += forecast_with(run, batch, rows, fitted)
            models += fitted
        return forecasts, save_forecasts(run, plans, models, forecasts)


def fit_and_score(run: Run, plans: Sequence[Plan], rows: Sequence[list[Rows]]) -> list[StoredModel]:
    samples = [plan.sample(own, plan.folds[0]) for plan, own in zip(plans, rows, strict=True)]
    fits = list(zip(plans, samples, steps.fit(run, samples), strict=True))
    calls = ((steps.subject(sample), (sample, model, plan.label)) for plan, sample, model in fits)
    scores = run.fanout.stored(stages.score_held_out, calls, "Scoring on held-out days")
    return [
        StoredModel(plan.label, model, own, {series.symbol: series.calendar for series in plan.pool})
        for (plan, _, model), own in zip(fits, scores, strict=True)
    ]


def forecast_with(
    run: Run, plans: Sequence[Plan], rows: Sequence[list[Rows]], models: Sequence[StoredModel]
) -> list[Forecast]:
    fits = [(plan, own, plan.folds[0]) for plan, own in zip(plans, rows, strict=True)]
    tables = steps.predict(run, fits, [stored.model for stored in models])
    windows = _last_windows(run, plans)
    return [
        Forecast(
            series,
            stored.label,
            stored.model,
            table[table["symbol"] == series.symbol],
            stored.scores[stored.scores["symbol"] == series.symbol],
            contributions(stored.model, member),
            windows.get(series.symbol, pd.DataFrame()),
        )
        for (plan, own, _), stored, table in zip(fits, models, tables, strict=True)
        for series, member in zip(plan.pool, own, strict=True)
        if series.symbol in set(table["symbol"])
    ]


def _last_windows(run: Run, plans: Sequence[Plan]) -> dict[str, pd.DataFrame]:
    """By symbol, the whole of the last day's decomposition, for the report."""
    members = [
        (series, plan.recipe, decomposer)
        for plan in plans
        if not plan.recipe.is_baseline and (decomposer := decomposer_of(plan.recipe))
        for series in plan.pool
    ]
    calls = (
        (f"{series.symbol}, for the report", (last_window(series, recipe), decomposer))
        for series, recipe, decomposer in members
    )
    wholes = run.fanout.stored(stages.draw_components, calls, "Forecasting")
    return {
        series.symbol: pd.DataFrame(
            whole.T[-len(series.bars) :], series.bars.index[-whole.shape[1] :], recipe.parts
        )
        for (series, recipe, _), whole in zip(members, wholes, strict=True)
    }
