"""The MLflow model: bars in, forecast table out. Logged models name this module, so it must not move."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from imfcast.data.instrument import Instrument
from imfcast.data.load import from_frame
from imfcast.data.settings import DataSettings
from imfcast.distribution.table import joined
from imfcast.evaluation.walk_forward import Fold
from imfcast.models.predict import predict
from imfcast.panel.requirements import require_recent_bars
from imfcast.pipeline.local import prepare
from imfcast.pipeline.plan import Plan, last_day
from imfcast.tracking.model_files import StoredModel, load_model


@dataclass(frozen=True)
class Forecaster:
    stored: StoredModel

    def predict(self, bars: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """The forecast from the last bar. Several symbols are told apart by a `symbol` column."""
        model, label = self.stored.model, self.stored.label
        pool = self._pool(bars)
        for series in pool:
            require_recent_bars(series, model.recipe)
        first = min(map(last_day, pool))
        plan = Plan(label, model.recipe, tuple(pool), (Fold(first, first),), refits=False)
        with ThreadPoolExecutor(1) as threads:
            return joined(
                predict(model, rows, np.array([len(rows) - 1]), label) for rows in prepare(plan, threads)
            )

    def _pool(self, bars: pd.DataFrame) -> list[Instrument]:
        calendars = self.stored.calendars
        if "symbol" in bars:
            frames = {
                str(symbol): frame.drop(columns="symbol")
                for symbol, frame in bars.groupby("symbol", sort=False)
            }
            pool = [from_frame(frame, symbol, DataSettings()) for symbol, frame in frames.items()]
        else:
            pool = [from_frame(bars, None, DataSettings())]
            if pool[0].symbol == "series" and len(calendars) == 1:  # bars that do not say whose they are
                pool = [from_frame(bars, next(iter(calendars)), DataSettings())]
        return [replace(series, calendar=calendars.get(series.symbol, series.calendar)) for series in pool]


def _load_pyfunc(data_path: str) -> Forecaster:
    return Forecaster(load_model(Path(data_path)))
