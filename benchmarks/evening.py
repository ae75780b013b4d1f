"""How long `imfcast daily` takes, from start to exit: python benchmarks/evening.py [FEW MANY]

Each symbol is a file of 1,600 made-up bars, so no source's rate limit is counted. The few symbols have the default
settings throughout. The many get their champions from one epoch on 245 origins, to keep the set-up short: the
networks, the windows and so an ordinary evening's work are the same. Before an ordinary evening is timed, the
track record is filled with a year of scored forecasts.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil

from imfcast.operations.record import Record, record_path
from imfcast.workspace.home import Workspace

BARS, YEAR = 1600, 243
DAYS = pd.bdate_range(end="2024-12-20", periods=BARS + 3, name="date")


def _export(folder: Path, symbols: int, bars: int) -> None:
    folder.mkdir(exist_ok=True)
    for number in range(symbols):
        move, up, down, size = np.random.default_rng(number).standard_normal((4, len(DAYS)))
        close = 50 * np.exp(np.cumsum(0.015 * move))
        opens = close * np.exp(-0.012 * move)
        columns = {
            "open": opens,
            "high": np.maximum(opens, close) * (1 + 0.005 * abs(up)),
            "low": np.minimum(opens, close) * (1 - 0.005 * abs(down)),
            "close": close,
            "volume": np.round(1e6 * np.exp(0.3 * size)),
        }
        pd.DataFrame(columns, DAYS).round(2).head(bars).to_csv(folder / f"{600001 + number}.SH.csv")


def _daily(folder: Path, symbols: int, bars: int, *pairs: str) -> tuple[float, float]:
    """Seconds, and the most memory in MB that the command and its Prefect server held together."""
    _export(folder / "exports", symbols, bars)
    record = Record(record_path(Workspace(folder / "home"), None))
    before = record.size()[0]
    foreign = ("PREFECT_", "MLFLOW_", "IMFCAST_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    environment |= {"IMFCAST_HOME": str(folder / "home"), "HOME": str(folder), "USERPROFILE": str(folder)}
    command = [sys.executable, "-m", "imfcast", "daily", "exports", *(f"--set={pair}" for pair in pairs)]
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
        time.sleep(0.2)
    seconds = time.perf_counter() - started
    if process.returncode or record.size()[0] != before + 5 * symbols:
        raise RuntimeError("The evening did not publish every symbol.")
    return round(seconds, 1), round(peak / 1e6)


def _fill_record(folder: Path) -> None:
    record, noise = Record(record_path(Workspace(folder / "home"), None)), np.random.default_rng(0)
    rows = record.rows()
    for back in range(1, YEAR + 1):
        days = {name: rows[name] - pd.offsets.BDay(back) for name in ("origin", "date")}
        actual = rows["reference"] * np.exp(0.015 * noise.standard_normal(len(rows)))
        record.publish(rows.assign(**days, actual=actual, live=True))


def measure(few: int = 30, many: int = 300) -> dict[str, float]:
    figures: dict[str, float] = {"few_symbols": few, "many_symbols": many}
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        figures["few_first_seconds"], _ = _daily(folder, few, BARS)
        _fill_record(folder)
        figures["few_ordinary_seconds"], figures["few_ordinary_mb"] = _daily(folder, few, BARS + 1)
        shares = ", ".join(f'"{600001 + number}.SH" = 1000' for number in range(few))
        figures["few_held_seconds"], _ = _daily(folder, few, BARS + 2, f"holdings={{{shares}}}")
        figures["few_retraining_seconds"], _ = _daily(folder, few, BARS + 3, "daily.retrain_every=1")
    with TemporaryDirectory() as scratch:
        folder, brief = Path(scratch), ("network.epochs=1", "training.origins=245")
        _daily(folder, many, BARS, *brief)
        _fill_record(folder)
        figures["many_ordinary_seconds"], figures["many_ordinary_mb"] = _daily(folder, many, BARS + 1, *brief)
    return figures


if __name__ == "__main__":
    print(json.dumps(measure(*map(int, sys.argv[1:])), indent=2))
