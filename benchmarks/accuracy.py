"""Walk-forward accuracy on the panel from 2024 on. No setting was chosen on these days."""

import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from launching import IMFCAST, MARKET, measured, peer_seconds

import imfcast
from imfcast.evaluation.leaderboard import leaderboard

FIRST_DAY = "2024-01-01"
OURS = "pca-iceemdan-lstm"


def _panel() -> dict[str, pd.DataFrame]:
    return {path.stem: imfcast.read_bars(path) for path in sorted((MARKET / "panel").glob("*.csv"))}


def _backtest(folder: Path, *options: str) -> tuple[pd.DataFrame, float]:
    command = [
        *IMFCAST,
        "backtest",
        str(MARKET / "panel"),
        "--test-start",
        FIRST_DAY,
        "--out",
        "table.parquet",
    ]
    cost = measured([*command, *options], folder)
    return pd.read_parquet(folder / "table.parquet"), cost.cpu_seconds


def _baselines(names: list[str]) -> tuple[list[pd.DataFrame], dict[str, float]]:
    tables, seconds, panel = [], {}, _panel()
    for name in names:
        started = time.process_time()
        with warnings.catch_warnings(action="ignore", category=imfcast.ImfcastWarning):
            table = imfcast.backtest(panel, [name], FIRST_DAY)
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
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        alone, seconds[OURS] = _backtest(folder)
        pooled, seconds["pooled"] = _backtest(folder, "--pooled")
        (ranking,) = folder.glob("home/runs/*/ranking.csv")
        tables += [alone[alone["model"] == OURS], pooled[pooled["model"] == OURS].assign(model="pooled")]
        figures = {
            "close": _summary(pd.concat(tables), seconds),
            "ranking": pd.read_csv(ranking).to_dict("records"),
        }
        extremes = imfcast.score(_backtest(folder, "--target", "high,low")[0]).query("model == @OURS")
        week = leaderboard(imfcast.score(_backtest(folder, "--horizon", "5")[0])).query(
            "model == @OURS and step == 5"
        )
    ratios = extremes.groupby("target").agg(
        median=("rmse_vs_range", "median"), worst=("rmse_vs_range", "max"), naive=("rmse_vs_naive", "median")
    )
    return figures | {"extremes": ratios.to_dict("index"), "week": week.to_dict("records")[0]}


def measure_peers() -> list[dict[str, Any]]:
    """The peers on the same series and days, scored by the same code beside the same baselines."""
    tables, seconds = _baselines(["naive", "range", "garch"])
    closes = pd.concat(
        {symbol: bars["close"] * bars["factor"] for symbol, bars in _panel().items()}, names=["symbol"]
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
