"""A ranking model on disk, and as MLflow loads it. Logged models name this module, so it must not move."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from imfcast.data.market.members import Members
from imfcast.errors import DataError
from imfcast.panel.market import market_of
from imfcast.pipeline.ranking import rank_with
from imfcast.pipeline.runner import Runner
from imfcast.ranking.fitted import Ranker
from imfcast.tracking.pyfunc import by_symbol
from imfcast.workspace.records import put_together, take_apart

FORMAT = 1


def save_ranker(ranker: Ranker, folder: Path) -> None:
    text, arrays = take_apart(ranker)
    folder.mkdir(parents=True)
    (folder / "ranker.json").write_text(json.dumps({"format": FORMAT, "ranker": json.loads(text)}), "utf-8")
    np.savez(folder / "arrays.npz", allow_pickle=False, **arrays)


def load_ranker(folder: Path) -> Ranker:
    description = json.loads((folder / "ranker.json").read_text("utf-8"))
    if description["format"] > FORMAT:
        raise DataError(
            f"The model has format {description['format']}, from a newer imfcast. Upgrade imfcast."
        )
    with np.load(folder / "arrays.npz", allow_pickle=False) as arrays:
        ranker: Ranker = put_together(Ranker, json.dumps(description["ranker"]), dict(arrays))
    return ranker


@dataclass(frozen=True)
class ListMaker:
    ranker: Ranker

    def predict(self, bars: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """The list of the last day. Every stock in the `symbol` column counts as a member."""
        if "symbol" not in bars:
            raise DataError("A ranking needs the bars of all the members, told apart by a symbol column.")
        pool = by_symbol(bars)
        spans = pd.DataFrame({"symbol": [series.symbol for series in pool], "start": pd.NaT, "end": pd.NaT})
        market = market_of(pool, Members("the bars", spans))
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
