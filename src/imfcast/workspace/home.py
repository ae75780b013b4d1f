"""Where everything is kept."""

import os
import sys
import uuid
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from tempfile import mkdtemp

from imfcast.errors import SettingsError


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.config = root / "config.toml"  # where `imfcast init` writes the settings
        self.record = root / "record"  # the published forecasts: the one thing that cannot be recomputed
        self.cache = root / "cache"  # each stage's output, which is safe to delete
        self.bars = root / "bars"
        self.runs = root / "runs"  # a folder for each run, with its tables and its report
        self.mlflow = root / "mlflow"
        self.mlflow_database = self.mlflow / "mlflow.db"
        self.artifacts = self.mlflow / "artifacts"
        self.prefect = root / "prefect"
        self.prefect_database = self.prefect / "prefect.db"
        self.password = root / "password"  # of its servers
        # What imfcast reads back, and so no output may replace.
        self.state = self.config, self.record, self.cache, self.bars, self.mlflow, self.prefect

    def new_run_folder(self, command: str, now: datetime) -> Path:
        return self.runs / f"{now:%Y%m%d-%H%M%S}-{command}-{uuid.uuid4().hex[:4]}"


def workspace_root() -> Path:
    return Path(os.environ.get("IMFCAST_HOME") or "~/.imfcast").expanduser().absolute()


def open_workspace() -> Workspace:
    """The folder that IMFCAST_HOME names, by default ~/.imfcast, made if need be."""
    root = workspace_root()
    try:
        root.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError as error:
        raise SettingsError(
            f"Cannot use {root} as the workspace: {error.strerror}. Set IMFCAST_HOME to a folder you can write to."
        ) from None
    return Workspace(root)


def find_room_for_numba() -> None:
    """numba keeps compiled code beside the source or in the home folder, and raises where it can write to neither."""
    usual = (
        Path(__file__).parents[1] / "decomposition" / "__pycache__",
        Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")),  # noqa: PTH111  # never raises
    )
    if os.environ.get("NUMBA_CACHE_DIR") or any(map(_is_writable, usual)):
        return
    own = Path(os.environ.get("IMFCAST_HOME") or usual[1], "cache", "numba").absolute()
    os.environ["NUMBA_CACHE_DIR"] = str(own) if _is_writable(own) else mkdtemp(prefix="imfcast-numba-")
    if numba := sys.modules.get("numba"):
        numba.core.config.reload_config()


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        return os.access(folder, os.W_OK)
    return False
