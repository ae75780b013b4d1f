"""Which bars a model was fitted on, so that a change in them is told from a new bar."""

import hashlib
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from imfcast.data.instrument import PRICES, Instrument
from imfcast.pipeline.plan import Plan

_BLOCK = 63


@dataclass(frozen=True)
class Block:
    """A stretch of bars. There are several, because an export of the last N bars loses its first every day."""

    first: date
    last: date
    digest: str


SeenBars = dict[str, tuple[Block, ...]]  # by symbol


def seen_bars(plan: Plan) -> SeenBars:
    """The bars that a fit of this plan reads."""
    seen = {}
    for series in plan.pool:
        bars = series.bars.iloc[max(0, plan.start(series) - plan.recipe.decomposition.window) :]
        # Neighbours share a bar, so that a change of factor between them shows.
        parts = [bars.iloc[at : at + _BLOCK + 1] for at in range(0, len(bars) - 1, _BLOCK)]
        seen[series.symbol] = tuple(Block(p.index[0].date(), p.index[-1].date(), _digest(p)) for p in parts)
    return seen


def has_changed(series: Instrument, blocks: tuple[Block, ...]) -> bool:
    start = series.bars.index[0].date()
    return any(
        _digest(series.bars.loc[pd.Timestamp(block.first) : pd.Timestamp(block.last)]) != block.digest
        for block in blocks
        if block.first >= start
    )


def _digest(bars: pd.DataFrame) -> str:
    factor = bars["factor"].to_numpy()
    # The factors are anchored where the history starts, which is no change; nor is their last bit.
    steps = (factor[1:] / factor[:-1]).astype(np.float32)
    quoted = [bars[column].to_numpy(float) for column in (*PRICES, "volume") if column in bars]
    arrays = [bars.index.to_numpy("datetime64[D]"), steps, *quoted]
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]
