"""Running a command as a user would, on a workspace of the benchmark's own, and measuring it."""

import contextlib
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
MARKET = Path(os.environ.get("IMFCAST_BENCH_MARKET", ROOT.parent / "shared" / "market"))
PEERS = [str(ROOT / ".venv-peers" / "bin" / "python")]
IMFCAST = [sys.executable, "-m", "imfcast"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float  # of the command and all that it started
    largest_mb: float  # the most that any one process held
    total_mb: float  # the most that they held together


def environment(folder: Path, **more: str) -> dict[str, str]:
    foreign = ("PREFECT_", "MLFLOW_", "IMFCAST_")
    own = {
        "IMFCAST_HOME": str(folder / "home"),
        "HOME": str(folder),
        "USERPROFILE": str(folder),
        "DO_NOT_TRACK": "1",
    }
    return {name: value for name, value in os.environ.items() if not name.startswith(foreign)} | own | more


def measured(command: list[str], folder: Path, **variables: str) -> Cost:
    """From start to exit."""
    cpu, started, largest, total = sum(os.times()[2:4]), time.perf_counter(), 0, 0
    with (folder / "output.txt").open("w") as output:
        process = psutil.Popen(
            command, cwd=folder, env=environment(folder, **variables), stdout=output, stderr=output
        )
        while True:
            with contextlib.suppress(psutil.TimeoutExpired):
                code = process.wait(0.25)
                break
            with contextlib.suppress(psutil.Error):
                sizes = [member.memory_info().rss for member in [process, *process.children(recursive=True)]]
                largest, total = max(largest, *sizes), max(total, sum(sizes))
    if code:
        raise RuntimeError(f"{command} failed:\n{(folder / 'output.txt').read_text()}")
    return Cost(time.perf_counter() - started, sum(os.times()[2:4]) - cpu, largest / 1e6, total / 1e6)


def peer_seconds(script: str, *arguments: object) -> float:
    """The CPU seconds that a script of benchmarks/peers prints last."""
    command = [*PEERS, str(ROOT / "benchmarks" / "peers" / script), *map(str, arguments)]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1])
