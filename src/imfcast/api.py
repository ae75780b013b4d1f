"""Forecasts and backtests from Python, with no server and no files written."""

import logging
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date
from functools import partial
from typing import Any, TypeAlias

import pandas as pd
from joblib import cpu_count

from imfcast.data.instrument import Instrument
from imfcast.data.load import from_frame, read_bars
from imfcast.data.symbols import is_code
from imfcast.distribution.table import BACKTEST_COLUMNS, joined
from imfcast.errors import ImfcastWarning, SettingsError
from imfcast.pipeline import graph
from imfcast.pipeline.backtesting import backtest_models, plan_backtest
from imfcast.pipeline.plan import AnyPlan, Exogenous, Plan, plan_forecast, read_exogenous
from imfcast.pipeline.runner import Runner, progress
from imfcast.results import Forecast, with_details
from imfcast.runs.backtesting import backtest_of, walk_backtest
from imfcast.runs.forecasting import forecast_all, with_paths
from imfcast.runs.stage_tables import StageTables
from imfcast.settings.loading import Config, day_of, flattened, load_settings
from imfcast.settings.run import Settings
from imfcast.settings.scope import require_local

Bars: TypeAlias = pd.DataFrame | Mapping[str, pd.DataFrame]
_QUIET_SECONDS = 5


def forecast(
    bars: Bars,
    horizon: int | None = None,
    target: str | Sequence[str] | None = None,
    model: str | None = None,
    as_of: str | date | None = None,
    seed: int | None = None,
    *,
    settings: Config = None,
    pooled: bool | None = None,
    morning: bool | None = None,
) -> pd.DataFrame:
    """Forecast the next trading days from the last bar.

    Parameters
    ----------
    bars
        A DataFrame with a date index or column and open, high, low, close and volume, or a dict of them by symbol.
    horizon, target, model, seed
        By default 5 steps of the close, by "pca-iceemdan-lstm", with seed 0.
    as_of
        Forecast as on this evening, seeing nothing later.
    settings
        A `Settings`, a dict of the same shape, or a TOML file. An argument that is given overrides it.
    pooled
        Train one model on all the symbols.
    morning
        Forecast before the next open, with the extra series as they stand by then.

    Returns
    -------
    The forecast table: a row for each symbol, target and step, with the centre and the 50, 80 and 95% intervals.

    Examples
    --------
    >>> imfcast.forecast(imfcast.read_bars("sample:sp500"), target="close,high")
    """
    flags = {"horizon": horizon, "target": target, "model": model, "seed": seed, "pooled": pooled}
    chosen = local_settings(settings, flags | {"morning": morning, "as_of": day_of(as_of, "as_of")})
    pool = pool_of(bars, chosen, chosen.as_of)
    plans = plan_forecast(pool, chosen, exogenous_of(chosen, [chosen.model]))
    warn_of(plans)
    with local_runner(plans, chosen) as runner:
        fits = list(graph.walk(runner, plans))

    def details(_: pd.DataFrame) -> list[Forecast]:
        with local_runner(plans, chosen) as runner:
            scored = list(forecast_all(runner, plans, StageTables(1), fits))
        return [found for fit in with_paths(scored, chosen) for found in fit.forecasts]

    return with_details(joined(fit.table.result() for fit in fits), details, chosen.language)


def backtest(
    bars: Bars,
    models: str | Sequence[str] | None = None,
    test_start: str | date | None = None,
    horizon: int | None = None,
    target: str | Sequence[str] | None = None,
    seed: int | None = None,
    *,
    settings: Config = None,
    pooled: bool | None = None,
    morning: bool | None = None,
    ablate: bool | None = None,
) -> pd.DataFrame:
    """Walk forward through the past, refitting on what was known and forecasting every day.

    Parameters
    ----------
    bars, target, seed, settings, pooled, morning
        As for `forecast`.
    models
        Those to compare. Naive is always added.
    test_start
        The first date that is forecast. By default the last 252 bars are.
    horizon
        By default 1.
    ablate
        Also run the first model with each of its parts taken out. Pass the result to `ablation`.

    Returns
    -------
    The forecast table with `actual`, `raw_forecast` and `weight`. Pass it to `score` or `report`. With
    ``backtest.seeds``, each further seed's rows are a model of their own, named like "seed 1: lstm".

    Examples
    --------
    >>> imfcast.score(imfcast.backtest(bars, ["pca-iceemdan-lstm", "garch"], test_start="2024-01-02"))
    """
    flags: dict[str, Any] = {"horizon": horizon, "target": target, "seed": seed, "pooled": pooled}
    flags |= {"backtest.models": models, "backtest.test_start": day_of(test_start, "test_start")}
    flags |= {"morning": morning, "backtest.ablate": ablate}
    chosen = local_settings(settings, flags, defaults={"horizon": 1})
    pool = pool_of(bars, chosen, chosen.last_backtest_day)
    plans = plan_backtest(pool, chosen, exogenous_of(chosen, backtest_models(chosen)))
    warn_of(plans)
    with local_runner(plans, chosen) as runner:
        folds = [part for _, part in walk_backtest(runner, plans, chosen.seed)]
    details = partial(backtest_of, settings=chosen, plans=plans, folds=folds)
    return with_details(joined(folds, BACKTEST_COLUMNS), details, chosen.language)


def local_settings(
    config: Config, flags: Mapping[str, Any], defaults: dict[str, Any] | None = None
) -> Settings:
    """As `load_settings`. A file, or anything with a watchlist, is a config that the commands read too."""
    settings = load_settings(config, flags, defaults=defaults)
    if isinstance(config, Mapping | Settings) and not settings.watchlist:
        require_local(flattened(settings.model_dump(exclude_defaults=True)))
    return settings


def pool_of(bars: Bars, settings: Settings, as_of: date | None) -> list[Instrument]:
    if not isinstance(bars, Mapping):
        return [from_frame(bars, None, settings.data, as_of)]
    return [from_frame(frame, str(symbol), settings.data, as_of) for symbol, frame in bars.items()]


def exogenous_of(settings: Settings, models: Sequence[str]) -> Exogenous:
    plain = settings.data.for_extras

    def load(spec: str) -> list[Instrument]:
        if is_code(spec):
            raise SettingsError(
                f"The Python API calls no data source. Give the extra series {spec} as a file."
            )
        return [from_frame(read_bars(spec, settings=plain), None, plain)]

    return read_exogenous(settings, models, load)


def run(plans: Sequence[Plan], settings: Settings) -> list[pd.DataFrame]:
    """The table of each fold."""
    warn_of(plans, stacklevel=4)
    with local_runner(plans, settings) as runner:
        return [fit.table.result() for fit in graph.walk(runner, plans)]


def warn_of(plans: Sequence[Plan], stacklevel: int = 3) -> None:
    for message in dict.fromkeys(
        notice.en for plan in plans for series in plan.pool for notice in series.notices
    ):
        warnings.warn(message, ImfcastWarning, stacklevel=stacklevel)


@contextmanager
def local_runner(plans: Sequence[AnyPlan], settings: Settings) -> Iterator[Runner]:
    with ExitStack() as exits:
        exits.enter_context(_progress_shown())
        if any(plan.model.jobs for plan in plans):
            from imfcast.models.training import keeping_threads

            exits.enter_context(keeping_threads())
        yield exits.enter_context(Runner(settings.runner.workers or cpu_count()))


@contextmanager
def _progress_shown() -> Iterator[None]:
    """On stderr once a call has taken a while, unless the caller has set up logging."""
    handler, start = logging.StreamHandler(), time.monotonic()
    handler.addFilter(lambda _: time.monotonic() - start >= _QUIET_SECONDS)
    if not progress.hasHandlers():
        progress.addHandler(handler)
    try:
        yield
    finally:
        progress.removeHandler(handler)
