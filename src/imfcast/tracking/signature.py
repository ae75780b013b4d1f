"""What a logged model says of itself: its columns, an example, and the libraries that predicting needs."""

import re
from collections.abc import Sequence
from importlib.metadata import requires

import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from imfcast.data.instrument import PRICES, Instrument
from imfcast.distribution.table import COLUMNS
from imfcast.models.prices import model_of
from imfcast.panel.exogenous import column_of
from imfcast.settings.recipe import Recipe

_OWN = ["date", "symbol", *PRICES, "volume", "factor", "bridged"]
# MLflow drops any column that a signature lacks, so the usual exports' names are listed too.
_OTHER_SPELLINGS = """
    ts_code trade_date vol pre_close adj_factor code preclose tradestatus datetime adj_close
    Date Symbol Ticker Open High Low Close Volume
    日期 交易日期 代码 股票代码 开盘 最高 最低 收盘 开盘价 最高价 最低价 收盘价 成交量 前收盘 复权因子
"""
_TYPES = {"step": "long", "date_estimated": "boolean", "origin": "datetime", "date": "datetime"}
_TEXTS = ("symbol", "model", "target")
_ALWAYS = (
    "charset-normalizer cronsim exchange-calendars holidays mlflow numba numpy pandas pydantic scipy tomli-w"
)


def signature_of(recipe: Recipe) -> ModelSignature:
    """The inputs have no fixed type, since MLflow would refuse a volume in whole numbers as a double."""
    names = [*_OWN, *map(column_of, recipe.extras), *_OTHER_SPELLINGS.split(), "Adj Close"]
    outputs = [
        ColSpec("string" if name in _TEXTS else _TYPES.get(name, "double"), name, required=name != "actual")
        for name in COLUMNS
    ]
    return ModelSignature(
        Schema([ColSpec(AnyType(), name, required=False) for name in names]), Schema(outputs)
    )


def example_of(recipe: Recipe, pool: Sequence[Instrument]) -> pd.DataFrame:
    """The fewest of the fit's own last bars that the model takes."""
    count = model_of(recipe).bars_to_predict
    bars = pd.concat(series.bars.tail(count).assign(symbol=series.symbol) for series in pool).reset_index()
    bars["date"] = bars["date"].dt.strftime("%Y-%m-%d")
    return bars.filter([*_OWN, *map(column_of, recipe.extras)])


def requirements_of(recipe: Recipe) -> list[str]:
    """imfcast itself is not on PyPI, where its name could be anyone's: the model runs where it is installed."""
    needed = set(_ALWAYS.split())
    if not recipe.networks:
        needed |= {"garch": {"arch"}, "arima": {"statsmodels"}}.get(recipe.model, set())
    else:
        needed |= {"ta", "torch"}
        if recipe.architecture.method in ("emd", "eemd", "ceemdan"):
            needed.add("EMD-signal")
    declared = [line for line in requires("imfcast") or () if "extra ==" not in line]
    return [line for line in declared if re.split(r"[^\w-]", line)[0] in needed]
