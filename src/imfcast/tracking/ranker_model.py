"""A ranking model on disk, and as MLflow loads it. Logged models name this module, so it must not move."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from imfcast.errors import DataError
from imfcast.panel.market import market_of_all
from imfcast.pipeline.ranking import rank_with
from imfcast.pipeline.runner import Runner
from imfcast.ranking.fitted import Ranker
from imfcast.tracking.model_files import load_described, save_described
from imfcast.tracking.pyfunc import by_symbol
from imfcast.workspace.records import put_together

FORMAT = 1


def save_ranker(ranker: Ranker, folder: Path) -> None:
    save_described({"format": FORMAT}, "ranker", ranker, folder)


def load_ranker(folder: Path) -> Ranker:
    description, arrays = load_described("ranker", FORMAT, folder)
    ranker: Ranker = put_together(Ranker, json.dumps(description["ranker"]), arrays)
    return ranker


@dataclass(frozen=True)
class ListMaker:
    ranker: Ranker

    def predict(self, bars: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """The list of the last day. Every stock in the `symbol` column counts as a member."""
        if "symbol" not in bars:
            raise DataError("A ranking needs the bars of all the members, told apart by a symbol column.")
        market = market_of_all("the bars", by_symbol(bars))
        if market.last_day < self.ranker.cutoff:
            raise DataError(
                f"The model has seen up to {self.ranker.cutoff}. Give it bars up to that day or later."
            )
        with Runner(1) as runner:
            table = rank_with(runner, self.ranker, market).drop(columns="name")
        # MLflow's server would write NaN, which is not JSON.
        return table.astype({"expected": object, "change": object}).where(table.notna(), None)


def _load_pyfunc(data_path: str) -> ListMaker:
    return ListMaker(load_ranker(Path(data_path)))
