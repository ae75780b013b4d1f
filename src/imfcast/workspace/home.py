"""Where everything is kept."""

import os
import sys
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import mkdtemp

from imfcast.errors import SettingsError


@dataclass(frozen=True)
class Workspace:
    root: Path

    @property
    def config(self) -> Path:
        """Where `imfcast init` writes the settings."""
        return self.root / "config.toml"

    @property
    def record(self) -> Path:
        """The published forecasts: the one thing that cannot be recomputed."""
        return self.root / "record"

    @property
    def cache(self) -> Path:
        """Each stage's output. It can all be recomputed, so it is safe to delete."""
        return self.root / "cache"

    @property
    def bars(self) -> Path:
        return self.root / "bars"

    @property
    def runs(self) -> Path:
        """A folder for each run, with its tables and its report."""
        return self.root / "runs"

    @property
    def mlflow(self) -> Path:
        return self.root / "mlflow"

    @property
    def artifacts(self) -> Path:
        return self.mlflow / "artifacts"

    @property
    def prefect(self) -> Path:
        return self.root / "prefect"

    @property
    def prefect_database(self) -> Path:
        return self.prefect / "prefect.db"

    @property
    def password(self) -> Path:
        """Of its servers."""
        return self.root / "password"

    @property
    def state(self) -> tuple[Path, ...]:
        """What imfcast reads back, and so no output may replace."""
        return self.config, self.record, self.cache, self.bars, self.mlflow, self.prefect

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
