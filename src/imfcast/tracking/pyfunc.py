"""The MLflow model: bars in, forecast table out. Logged models name this module, so it must not move."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from imfcast.data.instrument import Instrument
from imfcast.data.load import from_frame
from imfcast.data.settings import DataSettings
from imfcast.distribution.table import COLUMNS, joined
from imfcast.errors import DataError
from imfcast.models.model import Fold
from imfcast.pipeline import graph
from imfcast.pipeline.plan import Plan, last_day
from imfcast.pipeline.requirements import require_recent_bars
from imfcast.pipeline.runner import Runner
from imfcast.tracking.fitted_on import FittedOn, load_fitted_on, require_own_bars
from imfcast.tracking.model_files import StoredModel, load_model


def forecast_from(stored: StoredModel, pool: Sequence[Instrument], since: date) -> pd.DataFrame:
    """The forecast from the last bar of each series, unless that is before `since`."""
    origins = {series.symbol: series.bars.index[-1] for series in pool}
    fold = Fold(since, max(origins.values()).date())
    plan = Plan(stored.label, stored.model.recipe, tuple(pool), (fold,), refits=False)
    with Runner(1) as runner:
        table = graph.predict(runner, graph.prepare(runner, plan), fold, stored.model).result()
    return joined([table.loc[table["origin"] == table["symbol"].map(origins), COLUMNS]])


def by_symbol(bars: pd.DataFrame) -> list[Instrument]:
    frames = bars.drop(columns="symbol").groupby(bars["symbol"].to_numpy(), sort=False)
    return [from_frame(frame, str(symbol), DataSettings()) for symbol, frame in frames]


@dataclass(frozen=True)
class Forecaster:
    stored: StoredModel
    fitted_on: FittedOn

    def predict(self, bars: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """The forecast from the last bar. Several symbols are told apart by a `symbol` column."""
        calendars = self.stored.calendars
        pool = [
            replace(s, calendar=s.calendar.completed_by(calendars.get(s.symbol, s.calendar)))
            for s in self._pool(bars)
        ]
        if self.fitted_on:
            require_own_bars(self.fitted_on, pool)
        for series in pool:
            require_recent_bars(series, self.stored.model.recipe)
        # MLflow's server would write an unknown outcome as NaN, which is not JSON.
        return forecast_from(self.stored, pool, min(map(last_day, pool))).assign(actual=None)

    def _pool(self, bars: pd.DataFrame) -> list[Instrument]:
        if "symbol" in bars:
            return by_symbol(bars)
        if len(self.fitted_on) != 1:
            return [from_frame(bars, None, DataSettings())]
        ((symbol, known),) = self.fitted_on.items()
        series = from_frame(bars, None, DataSettings())
        if series.symbol != "series":
            return [series]
        series = from_frame(bars, symbol, DataSettings())
        if known.days and known.match(series) is None:
            raise DataError(
                f"The bars name no symbol, and start too late to be told from those that the model was fitted on. "
                f"If they are {symbol}'s, add a symbol column, or the bars since {known.days[0]}."
            )
        return [series]


def _load_pyfunc(data_path: str) -> Forecaster:
    stored = load_model(Path(data_path))
    return Forecaster(stored, load_fitted_on(Path(data_path), list(stored.calendars)))
