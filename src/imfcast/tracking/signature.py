"""What a logged model says of itself: its columns, an example, and the libraries that predicting needs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import requires

import numpy as np
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from imfcast.data.instrument import PRICES, Instrument
from imfcast.distribution.table import COLUMNS
from imfcast.models.prices import model_of
from imfcast.panel.exogenous import column_of
from imfcast.panel.market import Market
from imfcast.ranking.fitted import Ranker
from imfcast.ranking.model import COLUMNS as RANKING_COLUMNS
from imfcast.settings.recipe import Recipe

_OWN = ["date", "symbol", *PRICES, "volume", "factor", "bridged"]
# MLflow drops any column that a signature lacks, so the usual exports' names are listed too.
_OTHER_SPELLINGS = """
    ts_code trade_date vol pre_close adj_factor code preclose tradestatus datetime adj_close
    Date Symbol Ticker Open High Low Close Volume
    日期 交易日期 代码 股票代码 开盘 最高 最低 收盘 开盘价 最高价 最低价 收盘价 成交量 前收盘 复权因子
"""
_TYPES = (
    dict.fromkeys(["symbol", "model", "target"], "string")
    | dict.fromkeys(["step", "rank", "limit"], "long")
    | dict.fromkeys(["origin", "date"], "datetime")
    | {"date_estimated": "boolean"}
)
_MAY_BE_NONE = ("actual", "expected", "change")
_EXAMPLE_STOCKS, _EXAMPLE_DAYS = 10, 260
_ALWAYS = (
    "charset-normalizer cronsim exchange-calendars holidays joblib mlflow numba numpy pandas pydantic "
    "scipy threadpoolctl tomli-w"
)


@dataclass(frozen=True)
class Interface:
    signature: ModelSignature
    example: pd.DataFrame
    requirements: list[str]


def forecaster_interface(recipe: Recipe, pool: Sequence[Instrument]) -> Interface:
    """The example is the fewest of the fit's own last bars that the model takes."""
    count, columns = model_of(recipe).bars_to_predict, [*_OWN, *map(column_of, recipe.extras)]
    bars = pd.concat(series.bars.tail(count).assign(symbol=series.symbol) for series in pool).reset_index()
    needed = {"garch": {"arch"}, "arima": {"statsmodels"}}.get(recipe.model, set())
    if recipe.networks:
        needed = {"ta", "torch", *_of_method(recipe.architecture.method)}
    return _interface(bars, columns, COLUMNS, needed)


def ranker_interface(ranker: Ranker, market: Market) -> Interface:
    panel, recipe = market.panel, ranker.recipe
    stocks = np.flatnonzero(market.listed[-1] & panel.traded[-1])[:_EXAMPLE_STOCKS]
    day, stock = np.nonzero(panel.traded[-_EXAMPLE_DAYS:, stocks])
    bars = pd.DataFrame(
        {name: values[-_EXAMPLE_DAYS:, stocks][day, stock] for name, values in panel.bars.items()}
    )
    bars = bars.assign(date=panel.dates[-_EXAMPLE_DAYS:][day], symbol=np.array(panel.symbols)[stocks[stock]])
    needed = {"lightgbm" for trained in ranker.trained.values() if trained.trees}
    if any(trained.weights for trained in ranker.trained.values()):
        needed |= {"torch", *_of_method(recipe.architecture.method)}
    return _interface(bars.dropna(axis=1), _OWN, RANKING_COLUMNS, needed)


def _of_method(method: str | None) -> set[str]:
    return {"EMD-signal"} if method in ("emd", "eemd", "ceemdan") else set()


def _interface(bars: pd.DataFrame, columns: list[str], answer: list[str], needed: set[str]) -> Interface:
    # The inputs have no fixed type, since MLflow would refuse a volume in whole numbers as a double.
    inputs = [
        ColSpec(AnyType(), name, required=False)
        for name in (*columns, *_OTHER_SPELLINGS.split(), "Adj Close")
    ]
    outputs = [
        ColSpec(_TYPES.get(name, "double"), name, required=name not in _MAY_BE_NONE) for name in answer
    ]
    # imfcast itself is not on PyPI, where its name could be anyone's: the model runs where it is installed.
    declared = [line for line in requires("imfcast") or () if "extra ==" not in line]
    return Interface(
        ModelSignature(Schema([*inputs]), Schema([*outputs])),
        bars.assign(date=bars["date"].dt.strftime("%Y-%m-%d")).filter(columns),
        [line for line in declared if re.split(r"[^\w-]", line)[0] in {*needed, *_ALWAYS.split()}],
    )
