"""Ranking the CSI 300 beside Qlib's LightGBM: its benchmark, two later years, and the time that each takes.

Each study's figures are kept in build/bench/ranking, so an interrupted run resumes. Delete it to measure again.
"""

import json
import os
import resource
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from launching import MARKET, PEERS, ROOT

import imfcast
from imfcast.panel.market import Market
from imfcast.pipeline import ranking as plans
from imfcast.pipeline.runner import Runner
from imfcast.portfolio.simulation import performance
from imfcast.runs.ranking import described, evaluate, fit_tonight
from imfcast.settings.loading import load_settings
from imfcast.workspace.cache import Cache

UNIVERSE = Path(os.environ.get("IMFCAST_BENCH_UNIVERSE", MARKET.parent / "universe"))
QLIB, RECENT = UNIVERSE / "qlib-2020", UNIVERSE / "recent" / "bars"
KEPT = ROOT / "build" / "bench" / "ranking"
WIDE = ["csi300", "csi500"]
# The last list whose label Qlib's benchmark scores is that of 2020-07-31, so the bars run two days further.
BENCHMARK = {"test_start": "2017-01-01", "end": "2020-08-04", "refit_every": 10_000}
LATER_YEARS = {"test_start": "2022-01-01"}
QUICK = {"model": "trees", "trees": 100}


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.process_time()
    return work(), time.process_time() - started


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(table.to_json(orient="records"))


def backtest(name: str, bars: Path, train_on: list[str], dates: dict[str, Any]) -> dict[str, Any]:
    """The default model on one thread, with its stages stored as the command stores them. The first run is cold."""
    market, reading = timed(lambda: imfcast.read_market(bars, "csi300", train_on))
    with Runner(1, Cache(KEPT / "cache" / bars.name)) as runner:
        result, seconds = timed(lambda: evaluate(runner, market, load_settings({"backtest": dates})))
    result.table.to_parquet(KEPT / f"{name}.parquet")
    as_qlib = load_settings({"portfolio": {"rules": "qlib"}})
    return {
        "reading": reading,
        "seconds": seconds,
        "gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        "coverage": result.coverage.en,
        **{part: records(getattr(result, part)) for part in ("scores", "years", "performance", "ablation")},
        "as_qlib": traded(result.table, market.known_on(result.market.last_day), as_qlib),
        "without_best_days": without_best_days(result.daily, result.leader),
    }


def evening() -> dict[str, float]:
    """A stored model ranks the 800 stocks. What it was trained on does not change the work, so its fit is short."""
    settings = load_settings({"ranking": {"origins": 150}})
    market, reading = timed(lambda: imfcast.read_market(RECENT, "csi800"))
    with Runner(1) as runner:
        ranker = fit_tonight(runner, market, settings).fitted.result()
        _, ranking = timed(lambda: described(market, ranker, plans.rank_with(runner, ranker, market)))
    return {"reading": reading, "ranking": ranking}


def traded(ranks: pd.DataFrame, market: Market, settings: imfcast.Settings) -> list[dict[str, Any]]:
    return records(
        performance(imfcast.simulate(ranks, market, settings).assign(model=""), settings.portfolio)
    )


def without_best_days(daily: pd.DataFrame, model: str) -> float:
    """The rank IC without its best 5% of days."""
    days = daily[(daily["model"] == model) & (daily["entry"] == "qlib") & (daily["holding"] == 1)]["rank_ic"]
    return float(days[days < days.quantile(0.95)].mean())


def one_day(ranks: pd.DataFrame, market: Market) -> dict[str, Any]:
    return records(imfcast.score_ranks(ranks, market).query("entry == 'qlib' and holding == 1"))[0]


def qlib(folder: Path, out: Path, *arguments: str) -> dict[str, float]:
    command = [
        *PEERS,
        str(ROOT / "benchmarks" / "peers" / "qlib_lightgbm.py"),
        str(folder),
        str(out),
        *arguments,
    ]
    with TemporaryDirectory() as scratch:
        said = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=scratch).stdout
    return json.loads(said.splitlines()[-1])


def speed() -> dict[str, Any]:
    """Both on the CSI 300 of Qlib's folder."""
    theirs = qlib(QLIB, KEPT / "qlib.parquet", "2008-01-01", "2020-08-01", "2017", "--backtest")
    settings = load_settings({"backtest": BENCHMARK, "ranking": QUICK, "runner": {"workers": 1}})
    market, reading = timed(lambda: imfcast.read_market(QLIB, "csi300"))
    (plan,) = plans.plan_rankings(
        market, settings, plans.walk_forward(market, settings.backtest.test_start, 10_000)
    )
    _, inputs = timed(lambda: plan.model.features(plan.panel()))
    ranks, ranking = timed(lambda: imfcast.rank(market, settings=settings))
    scores, as_qlib = pd.read_parquet(KEPT / "qlib.parquet"), load_settings({"portfolio": {"rules": "qlib"}})
    _, simulation = timed(lambda: imfcast.simulate(scores, market, as_qlib))
    reference = pd.read_parquet(UNIVERSE / "qlib_lightgbm_scores.parquet")
    days = pd.read_csv(UNIVERSE / "qlib_lightgbm_days.csv", parse_dates=["date"], index_col="date")["return"]
    ours = imfcast.simulate(reference, market, as_qlib).set_index("date")["return"][days.index]
    return {
        "qlib": theirs,
        "reading": reading,
        "inputs": inputs,
        "simulation": simulation,
        "quick_seconds": reading + ranking + simulation,
        "quick": one_day(ranks, market.known_on(settings.backtest.end)),
        "peer": one_day(reference, market),
        "peer_on_traded": one_day(reference.merge(ranks[["symbol", "origin"]]), market),
        "peer_as_qlib": traded(reference, market, as_qlib),
        "peer_exchange": traded(reference, market, imfcast.Settings()),
        "correlation": ours.corr(days),
        "yearly_difference": 238 * (ours - days).mean(),
    }


def qlib_on_later_years() -> dict[str, Any]:
    """Refitted on the same cut-offs, from the same checked bars."""
    market = imfcast.read_market(RECENT, "csi300")
    with TemporaryDirectory() as folder:
        write_qlib(market, Path(folder))
        qlib(Path(folder), KEPT / "qlib_later.parquet", "2015-01-01", "2023-12-31", "2022", "2023")
    scores = pd.read_parquet(KEPT / "qlib_later.parquet")
    return {"peer": one_day(scores, market), "performance": traded(scores, market, imfcast.Settings())}


def write_qlib(market: Market, folder: Path) -> None:
    panel, spans = market.panel, []
    for part in ("calendars", "instruments"):
        (folder / part).mkdir()
    (folder / "calendars" / "day.txt").write_text("\n".join(map(str, panel.dates)))
    for column in np.flatnonzero(panel.traded.any(axis=0)):
        symbol = panel.symbols[column][-2:] + panel.symbols[column][:6]
        edges = np.flatnonzero(np.diff(market.listed[:, column], prepend=False, append=False))
        spans += [
            f"{symbol}\t{panel.dates[first]}\t{panel.dates[stop - 1]}" for first, stop in edges.reshape(-1, 2)
        ]
        bars = {name: values[:, column] for name, values in panel.bars.items()}
        fields = {name: bars[name] * bars["factor"] for name in ("open", "high", "low", "close")}
        (own := folder / "features" / symbol.lower()).mkdir(parents=True)
        for name, values in (fields | {"volume": bars["volume"] / bars["factor"]}).items():
            np.array([0, *values], "<f4").tofile(own / f"{name}.day.bin")
    (folder / "instruments" / "csi300.txt").write_text("\n".join(spans))


STUDIES: dict[str, Callable[[], dict[str, Any]]] = {
    "wide": lambda: backtest("wide", QLIB, WIDE, BENCHMARK),
    "later": lambda: backtest("later", RECENT, WIDE, LATER_YEARS),
    "later_peer": qlib_on_later_years,
    "speed": speed,
    "evening": evening,
    "narrow": lambda: backtest("narrow", QLIB, ["csi300"], BENCHMARK | {"ablate": True}),
}


def measure() -> dict[str, Any]:
    """Each study in a process of its own, so that its memory is its own."""
    for name in STUDIES:
        if not (KEPT / f"{name}.json").exists():
            subprocess.run([sys.executable, __file__, name], check=True)
    return {name: json.loads((KEPT / f"{name}.json").read_text()) for name in STUDIES}


if __name__ == "__main__":
    warnings.simplefilter("ignore", imfcast.ImfcastWarning)
    KEPT.mkdir(parents=True, exist_ok=True)
    (KEPT / f"{sys.argv[1]}.json").write_text(json.dumps(STUDIES[sys.argv[1]](), indent=1))
