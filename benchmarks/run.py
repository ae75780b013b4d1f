"""Measure, and write docs/benchmarks.md: python benchmarks/run.py [PART...]

Each part's figures are kept in build/bench, so naming some parts measures only those again.
"""

import json
import os
import platform
import sys
from datetime import date
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # spinning threads would inflate CPU times

import psutil
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from joblib import cpu_count
from launching import MARKET, ROOT

PARTS = {
    "decomposition": "decomposition.measure",
    "commands": "commands.measure",
    "interfaces": "interfaces.measure",
    "scaling": "scaling.measure",
    "evening": "evening.measure",
    "accuracy": "accuracy.measure",
    "peers": "accuracy.measure_peers",
    "morning": "analyst.measure_morning",
    "paths": "analyst.measure_paths",
    "ranking": "ranking.measure",
}
FIGURES = ROOT / "build" / "bench"


def hardware() -> str:
    details = Path("/proc/cpuinfo")
    names = (
        [line for line in details.read_text().splitlines() if "model name" in line]
        if details.exists()
        else []
    )
    processor = names[0].partition(":")[2].strip() if names else platform.processor()
    memory = psutil.virtual_memory().total / 2**30
    return f"{cpu_count()} cores of {processor} ({platform.machine()}), {memory:.0f} GiB, {platform.system()}"


def write_page() -> None:
    figures = {part: json.loads((FIGURES / f"{part}.json").read_text()) for part in PARTS}
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent), undefined=StrictUndefined, trim_blocks=True
    )
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("torch", "numba", "prefect", "mlflow", "EMD-signal")
    )
    page = templates.get_template("page.md.jinja").render(
        **figures,
        today=date.today(),
        hardware=hardware(),
        python=platform.python_version(),
        libraries=libraries,
    )
    (ROOT / "docs" / "benchmarks.md").write_text(page + "\n", encoding="utf-8")
    print(page)


def main(parts: list[str]) -> None:
    if unknown := set(parts) - {*PARTS, "page"}:
        sys.exit(
            f"There is no part {unknown.pop()}. Choose from {', '.join(PARTS)}, or page to measure nothing."
        )
    if not MARKET.is_dir():
        sys.exit(f"The benchmarks need real bars in {MARKET}. Point IMFCAST_BENCH_MARKET at yours.")
    FIGURES.mkdir(parents=True, exist_ok=True)
    for part in (part for part in parts or PARTS if part != "page"):
        print(f"Measuring {part}", file=sys.stderr)
        module, function = PARTS[part].split(".")
        (FIGURES / f"{part}.json").write_text(
            json.dumps(getattr(import_module(module), function)(), indent=1)
        )
    if missing := [part for part in PARTS if not (FIGURES / f"{part}.json").exists()]:
        sys.exit(f"The page also needs: {' '.join(missing)}")
    write_page()


if __name__ == "__main__":
    main(sys.argv[1:])
