"""Seconds of each command and each Python call, on a small input and on a large one.

Small is one stock's last 600 bars, and 40 of the CSI 500's members over three years. Large is six stocks' whole
histories, and the CSI 500 over nine years.
"""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from launching import IMFCAST, MARKET, ROOT, measured
from ranking import UNIVERSE

import imfcast

_STOCKS = ["601888.SH", "000538.SZ", "000568.SZ", "600309.SH", "600585.SH", "601166.SH"]
_MODELS = "pca-iceemdan-lstm,lstm,garch,range"
_NIGHT = f'features.extras=[{{name="china", series="{MARKET / "us" / "FXI.csv"}"}}]'


@dataclass(frozen=True)
class Input:
    files: dict[str, Path]  # by symbol
    bars: Path  # the market's
    members: Path
    test_start: str  # of the market


def _small(folder: Path) -> Input:
    stock, bars, members = folder / f"{_STOCKS[0]}.csv", folder / "bars.parquet", folder / "members.csv"
    pd.read_csv(MARKET / "panel" / stock.name).tail(600).to_csv(stock, index=False)
    spans = pd.read_csv(UNIVERSE / "recent" / "csi500.csv")
    spans = spans[spans["end"].isna() & (spans["start"] < "2021")].head(40)
    spans.to_csv(members, index=False)
    years = pd.concat(
        pd.read_parquet(UNIVERSE / "recent" / "bars" / f"{y}.parquet") for y in (2021, 2022, 2023)
    )
    years[years["ts_code"].isin([*spans["symbol"], "000300.SH"])].to_parquet(bars)
    return Input({_STOCKS[0]: stock}, bars, members, "2023-07-01")


def _large(_: Path) -> Input:
    files = {symbol: MARKET / "panel" / f"{symbol}.csv" for symbol in _STOCKS}
    return Input(files, UNIVERSE / "recent" / "bars", UNIVERSE / "recent" / "csi500.csv", "2023-01-01")


def _commands(given: Input, folder: Path) -> dict[str, float]:
    """In this order, on one workspace, so that each finds what those before it stored."""
    files = list(map(str, given.files.values()))
    market = ["--universe", str(given.members), "--bars", str(given.bars)]
    holdings = "holdings={" + ", ".join(f'"{symbol}" = 1000' for symbol in given.files) + "}"
    last_day = imfcast.read_bars(files[0]).index[-1].date()
    commands = {
        "forecast": ["forecast", *files],
        "forecast --touch, with holdings": ["forecast", *files, "--touch", "80", "--set", holdings],
        "forecast --morning": ["forecast", *files, "--morning", "--set", _NIGHT],
        "forecast --plugin": [
            "forecast", *files, "--plugin", str(ROOT / "examples" / "attention.py"), "--model=pca-iceemdan-attention",
        ],
        "backtest --ablate": ["backtest", *files, "--ablate"],
        "backtest, with holdings": ["backtest", *files, "--set", holdings],
        "decompose": ["decompose", files[-1]],
        "daily": ["daily", *files, "--set", holdings],
        "history": ["history"],
        "replay": ["replay", _STOCKS[0], str(last_day)],
        "rank": ["rank", *market],
        "rank, again": ["rank", *market],
        "backtest --universe": ["backtest", *market, "--test-start", given.test_start],
    }  # fmt: skip
    measured([*IMFCAST, "forecast", "sample:sp500", "--model", "naive"], folder)  # makes the databases
    return {name: measured([*IMFCAST, *words], folder).seconds for name, words in commands.items()}


def _calls(given: Input, folder: Path) -> dict[str, float]:
    seconds = {}

    def timed(name: str, call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        started = time.perf_counter()
        result = call(*arguments, **options)
        seconds[name] = time.perf_counter() - started
        return result

    bars = {symbol: imfcast.read_bars(file) for symbol, file in given.files.items()}
    one, holdings = bars[next(reversed(bars))], dict.fromkeys(bars, 1000)
    timed("rolling_components", imfcast.rolling_components, np.log(one["close"]))
    timed("report of a forecast", imfcast.report, timed("forecast", imfcast.forecast, bars))
    timed("touch", imfcast.touch, bars, [80, 120])
    timed("risk", imfcast.risk, bars, holdings)
    walk = {"test_start": one.index[-90], "baselines": True, "settings": {"model": "range"}}
    timed(
        "score_risk",
        imfcast.score_risk,
        timed("risk of 90 evenings, by range", imfcast.risk, bars, holdings, **walk),
    )
    past = timed("backtest of four models, ablated", imfcast.backtest, bars, _MODELS, ablate=True)
    for call in (imfcast.score, imfcast.pairwise, imfcast.leaderboard, imfcast.ablation):
        timed(call.__name__, call, past)
    timed(
        "saving its figures and tables",
        timed("report of a backtest", imfcast.report, past).save,
        folder / "saved",
    )
    timed("tune, 5 trials", imfcast.tune, bars, trials=5, end=one.index[-1])
    market = timed("read_market", imfcast.read_market, given.bars, given.members)
    ranks = timed("rank, walking forward", imfcast.rank, market, test_start=given.test_start)
    timed("score_ranks", imfcast.score_ranks, ranks, market)
    timed("simulate", imfcast.simulate, ranks, market)
    timed("report of a ranking", imfcast.report, ranks)
    return seconds


def measure() -> dict[str, dict[str, dict[str, float]]]:
    warnings.simplefilter("ignore", imfcast.ImfcastWarning)
    imfcast.forecast(imfcast.read_bars("sample:sp500").tail(500))  # imports, and loads the kernel
    figures: dict[str, dict[str, dict[str, float]]] = {"commands": {}, "calls": {}}
    for size, make in {"small": _small, "large": _large}.items():
        with TemporaryDirectory() as scratch:
            given = make(Path(scratch))
            figures["commands"][size] = _commands(given, Path(scratch))
            figures["calls"][size] = _calls(given, Path(scratch))
    return figures
