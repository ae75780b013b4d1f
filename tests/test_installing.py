"""What the package declares, and installs in awkward places."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, version
from pathlib import Path

import mlflow
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def test_the_dependencies_are_exactly_what_the_source_imports():
    modules = set()
    for path in (p for name in ("src", "flows", "tasks", "deployments") for p in (ROOT / name).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module.partition(".")[0])
    lines = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["dask"]]
    declared, owners = {canonicalize_name(Requirement(line).name) for line in lines}, packages_distributions()
    # pydantic pins its core, and prefect-dask its Dask.
    third_party = modules - sys.stdlib_module_names - {"imfcast", "pydantic_core", "distributed", "dask"}
    imported = {module: set(map(canonicalize_name, owners[module])) for module in third_party}
    assert [module for module, names in imported.items() if not names & declared] == []
    assert declared - set().union(*imported.values()) == set()


def test_prefect_and_mlflow_are_capped_and_the_tested_releases_are_pinned():
    pins = dict(re.findall(r"(?m)^(\w+)==(.*)", (ROOT / "constraints.txt").read_text()))
    allowed = {found.name: found.specifier for found in map(Requirement, PROJECT["dependencies"])}
    for name in ("prefect", "mlflow"):
        assert pins[name] in allowed[name]
        assert f"{int(version(name).partition('.')[0]) + 1}.0" not in allowed[name]


def test_numba_finds_room_beside_a_read_only_install_without_a_home(tmp_path):
    package = shutil.copytree(ROOT / "src/imfcast", tmp_path / "imfcast", ignore=lambda *_: ["__pycache__"])
    for blocked in (package / "decomposition/__pycache__", tmp_path / "file"):
        blocked.touch()  # a file in the way stops root too
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment |= {"HOME": str(tmp_path / "file"), "IMFCAST_HOME": str(tmp_path / "workspace")}
    code = (
        "import numba, imfcast.decomposition.kernel as kernel; print(kernel.__file__, numba.config.CACHE_DIR)"
    )
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    assert said.split() == [str(package / "decomposition/kernel.py"), str(tmp_path / "workspace/cache/numba")]


def test_mlflow_makes_its_database_when_installed_under_a_percent_sign(tmp_path):
    (site := tmp_path / "50% done").mkdir()
    (site / "mlflow").symlink_to(Path(mlflow.__file__).parent)
    code = (
        "import mlflow; from imfcast.tracking.store import Store; from imfcast.workspace.home import open_workspace\n"
        "print('%' in mlflow.__file__, Store(open_workspace()).experiment('first'))"
    )
    environment = os.environ | {"PYTHONPATH": str(site), "IMFCAST_HOME": str(tmp_path / "workspace")}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "True 1\n"
