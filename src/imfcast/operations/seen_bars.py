"""Which bars a model was fitted on, so that a change in them is told from a new bar."""

import hashlib
from collections.abc import Iterable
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
        days = bars.index.date
        spans = [(days[at], days[min(at + _BLOCK, len(days) - 1)]) for at in range(0, len(days) - 1, _BLOCK)]
        seen[series.symbol] = _blocks(bars, spans)
    return seen


def has_changed(series: Instrument, blocks: tuple[Block, ...]) -> bool:
    held = tuple(block for block in blocks if block.first >= series.bars.index[0].date())
    return _blocks(series.bars, [(block.first, block.last) for block in held]) != held


def _blocks(bars: pd.DataFrame, spans: Iterable[tuple[date, date]]) -> tuple[Block, ...]:
    days, factor, blocks = bars.index.to_numpy("datetime64[D]"), bars["factor"].to_numpy(), []
    quoted = [bars[column].to_numpy(float) for column in (*PRICES, "volume") if column in bars]
    for first, last in spans:
        own = (days >= np.datetime64(first)) & (days <= np.datetime64(last))
        # The factors are anchored where the history starts, which is no change; nor is their last bit.
        steps = (factor[own][1:] / factor[own][:-1]).astype(np.float32)
        content = b"".join(
            array.tobytes() for array in (days[own], steps, *(values[own] for values in quoted))
        )
        blocks.append(Block(first, last, hashlib.sha256(content).hexdigest()[:16]))
    return tuple(blocks)
