"""What each paper did. docs/papers.md says which of this is stated, and which had to be guessed."""

from dataclasses import dataclass, replace
from datetime import date

import pandas as pd

from imfcast.data.instrument import Instrument
from imfcast.errors import DataError, Notice
from imfcast.settings.recipe import DecompositionSettings, NetworkSettings, Target
from imfcast.settings.run import Settings

OWN_LAGS = "pca-iceemdan-lstm with own lags"
LEAK_FREE = "leak-free "
MIN_TRAINING_DAYS = 310  # what the leak-free model needs with its shortest window
MAX_DAYS = 10_000
_NETWORK_KEYS = {"hidden", "lookback", "learning_rate", "batch_size", "epochs"}


@dataclass(frozen=True)
class Paper:
    name: str  # also that of its model
    symbol: str
    target: Target
    start: date
    end: date
    days: int
    rivals: tuple[str, ...]  # from better to worse, where the paper ranks them
    components: int  # principal components that it reports
    network: NetworkSettings

    @property
    def decomposes(self) -> bool:
        return "iceemdan" in self.name

    def splits(self, days: int) -> dict[str, int]:
        """By name, the number of training days."""
        if not self.decomposes:
            return {"last 5 days": days - 5}
        return {"30% training": round(0.3 * days), "70% training": round(0.7 * days)}


PAPERS = {
    "pca-lstm": Paper(
        "pca-lstm", "000858.SZ", "open", date(2017, 5, 5), date(2020, 10, 12), 836, ("lstm", "pca-elman"), 3,
        NetworkSettings(hidden=32, lookback=1, learning_rate=0.008, weight_decay=0, batch_size=64, epochs=200),
    ),
    "pca-iceemdan-lstm": Paper(
        "pca-iceemdan-lstm", "000300.SH", "close", date(2018, 1, 2), date(2022, 12, 30), 1215,
        ("iceemdan-lstm", "lstm"), 7,
        NetworkSettings(hidden=32, lookback=5, learning_rate=0.008, weight_decay=0, batch_size=64, epochs=60),
    ),
}  # fmt: skip


def paper_of(settings: Settings) -> Paper:
    """The paper, with the user's changes."""
    chosen = settings.reproduce
    paper = PAPERS[chosen.paper]
    network = paper.network.model_copy(update=chosen.model_dump(include=_NETWORK_KEYS, exclude_none=True))
    return replace(paper, start=chosen.start or paper.start, end=chosen.end or paper.end, network=network)


def study_period(pool: list[Instrument], paper: Paper) -> Instrument:
    """The bars up to the paper's last day. Those before its first only warm the indicators up."""
    chosen = [series for series in pool if len(pool) == 1 or series.symbol[:6] == paper.symbol[:6]]
    if len(chosen) != 1:
        raise DataError(f"The file holds {len(pool)} symbols. Choose one with --symbol.")
    series = chosen[0].until(paper.end)
    days = len(series.bars.loc[pd.Timestamp(paper.start) :])
    if min(paper.splits(days).values()) < MIN_TRAINING_DAYS or days > MAX_DAYS:
        raise DataError(
            f"{series.symbol} has {days} bars from {paper.start} to {paper.end}, where the paper has {paper.days}. "
            f"Give --start and --end that leave {MIN_TRAINING_DAYS} for training, and at most {MAX_DAYS} in all."
        )
    if "volume" not in series.bars or not series.has_range:
        raise DataError(
            f"The paper's features need highs, lows and volume, which {series.symbol} lacks. Export them."
        )
    return series


def modifications(settings: Settings, series: Instrument) -> list[Notice]:
    """Each way in which this run departs from the paper."""
    original, paper = PAPERS[settings.reproduce.paper], paper_of(settings)
    days = series.bars.loc[pd.Timestamp(paper.start) :].index
    found = {
        "series": (series.symbol[:6], original.symbol[:6]),
        "start": (days[0].date(), original.start),
        "end": (days[-1].date(), original.end),
        "days": (len(days), original.days),
    }
    found |= {
        key: (getattr(paper.network, key), getattr(original.network, key)) for key in sorted(_NETWORK_KEYS)
    }
    if paper.decomposes:
        for key in ("trials", "epsilon", "snr"):
            found[key] = (getattr(settings.decomposition, key), getattr(DecompositionSettings(), key))
    found["series"] = (series.symbol, original.symbol) if len(set(found["series"])) > 1 else (None, None)
    return [
        Notice(f"Modified: {key} is {now}, not {then}.", f"已修改：{key} 为 {now}，原为 {then}。")
        for key, (now, then) in found.items()
        if now != then
    ]
