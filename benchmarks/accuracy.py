"""Walk-forward accuracy on the panel from 2024 on. No setting was chosen on these days."""

import shutil
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from launching import IMFCAST, MARKET, ROOT, measured, peer_seconds

import imfcast
from imfcast.evaluation.leaderboard import leaderboard

FIRST_DAY = "2024-01-01"
OURS = "pca-iceemdan-lstm"
WORK = ROOT / "build" / "bench" / "accuracy"


def panel() -> dict[str, pd.DataFrame]:
    return {path.stem: imfcast.read_bars(path) for path in sorted((MARKET / "panel").glob("*.csv"))}


def backtest(*options: str) -> tuple[pd.DataFrame, float]:
    """The table of the command, and its CPU seconds. The runs share one workspace, and so their decompositions."""
    WORK.mkdir(parents=True, exist_ok=True)
    command = [
        *IMFCAST,
        "backtest",
        str(MARKET / "panel"),
        "--test-start",
        FIRST_DAY,
        "--out",
        "table.parquet",
    ]
    cost = measured([*command, *options], WORK)
    return pd.read_parquet(WORK / "table.parquet"), cost.cpu_seconds


def week() -> pd.DataFrame:
    if not (kept := WORK / "week.parquet").exists():
        backtest("--horizon", "5", "--target", "close,high,low")[0].to_parquet(kept)
    return pd.read_parquet(kept)


def _baselines(names: list[str]) -> tuple[list[pd.DataFrame], dict[str, float]]:
    tables, seconds, bars = [], {}, panel()
    for name in names:
        started = time.process_time()
        with warnings.catch_warnings(action="ignore", category=imfcast.ImfcastWarning):
            table = imfcast.backtest(bars, [name], FIRST_DAY)
        seconds[name] = time.process_time() - started
        tables.append(table[table["model"] == name])
    return tables, seconds


def _summary(table: pd.DataFrame, seconds: dict[str, float]) -> list[dict[str, Any]]:
    scores = imfcast.score(table)
    pinball = scores.pivot(index="symbol", columns="model", values="pinball")
    coverage = scores.groupby("model")["coverage80"]
    board = leaderboard(scores).set_index("model")
    return board.assign(
        vs_garch=pinball.div(pinball["garch"], axis=0).median(),
        vs_range=pinball.div(pinball["range"], axis=0).median(),
        worse_than_range=pinball.gt(pinball["range"], axis=0).sum(),
        worst_vs_range=pinball.div(pinball["range"], axis=0).max(),
        least80=coverage.min(),
        most80=coverage.max(),
        cpu_seconds=pd.Series(seconds),
    ).reset_index().to_dict("records")  # fmt: skip


def measure() -> dict[str, Any]:
    tables, seconds = _baselines(["naive", "range", "garch", "arima"])
    shutil.rmtree(WORK, ignore_errors=True)
    alone, seconds[OURS] = backtest()
    pooled, seconds["pooled"] = backtest("--pooled")
    tables += [alone[alone["model"] == OURS], pooled[pooled["model"] == OURS].assign(model="pooled")]
    scores = imfcast.score(week()).query("model == @OURS")
    extremes = scores.query("step == 1 and target != 'close'")
    fifth = scores.query("step == 5 and target == 'close'")
    ratios = extremes.groupby("target").agg(
        median=("rmse_vs_range", "median"), worst=("rmse_vs_range", "max"), naive=("rmse_vs_naive", "median")
    )
    coverage = {name: np.average(fifth[name], weights=fifth["n"]) for name in ("coverage80", "coverage95")}
    return {
        "close": _summary(pd.concat(tables), seconds),
        "extremes": ratios.to_dict("index"),
        "week": coverage,
    }


def measure_peers() -> list[dict[str, Any]]:
    """The peers on the same series and days, scored by the same code beside the same baselines."""
    tables, seconds = _baselines(["naive", "range", "garch"])
    closes = pd.concat(
        {symbol: bars["close"] * bars["factor"] for symbol, bars in panel().items()}, names=["symbol"]
    )
    with TemporaryDirectory() as scratch:
        given, found = Path(scratch, "closes.parquet"), Path(scratch, "table.parquet")
        closes.rename("close").reset_index().to_parquet(given)
        for peer in ("neuralforecast", "chronos"):
            seconds[peer] = peer_seconds("forecasts.py", peer, given, FIRST_DAY, found)
            tables.append(pd.read_parquet(found))
    return [
        row for row in _summary(pd.concat(tables), seconds) if row["model"] in ("neuralforecast", "chronos")
    ]
