"""The names that a model can be made of: [pca-][DECOMPOSITION-]NETWORK, or a baseline. Plug-ins add to them.

Code is loaded only from entry points and from the files in IMFCAST_PLUGINS, never by a name in a setting or a model.
"""

import hashlib
import os
import re
import runpy
import sys
import sysconfig
import threading
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from imfcast.errors import SettingsError

BASELINES = ("naive", "range", "garch", "arima", "regression")
DEFAULT_MODEL = "pca-iceemdan-lstm"
PLUGIN_FILES = "IMFCAST_PLUGINS"
_BUILT_IN = {
    "decomposition": ("iceemdan", "ceemdan", "eemd", "emd"),
    "network": ("lstm", "bilstm", "gru", "elman"),
}


@dataclass(frozen=True)
class Plugin:
    kind: str
    function: Callable[..., Any]
    digest: str  # of its source files; random where there are none, so that no stored result is ever stale


@dataclass(frozen=True)
class Architecture:
    pca: bool
    method: str | None
    cell: str

    @property
    def digest(self) -> str:
        """Of its plug-ins; empty without any."""
        return digest_of(self.method) + digest_of(self.cell)


plugins: dict[str, Plugin] = {}
_loading = threading.RLock()


def register_decomposition(name: str, function: Callable[..., Any]) -> None:
    """Add a decomposition, which imfcast applies to the trailing window of each day.

    Parameters
    ----------
    name
        Lower-case letters, digits and underscores. Registering a name again replaces it.
    function
        ``function(window, imfs)`` gives at most ``imfs`` rows as long as the window, fastest first. The window
        holds log prices less the last one. What the rows leave of it is the residue.

    Examples
    --------
    >>> imfcast.register_decomposition("demeaned", lambda window, imfs: [window - window.mean()])
    >>> imfcast.forecast(bars, model="pca-demeaned-lstm")
    """
    _register("decomposition", name, function)


def register_network(name: str, factory: Callable[..., Any]) -> None:
    """Add a network, which imfcast trains for each component under a linear head of its own.

    Parameters
    ----------
    name
        Lower-case letters, digits and underscores. Registering a name again replaces it.
    factory
        ``factory(inputs, hidden)`` gives a ``torch.nn.Module`` from (batch, day, inputs) to (batch, hidden).
        Its initial weights and its dropout are seeded for it.

    Examples
    --------
    >>> imfcast.register_network("tcn", TemporalConvolution)
    >>> imfcast.backtest(bars, models=["pca-iceemdan-tcn", "pca-iceemdan-lstm"])
    """
    _register("network", name, factory)


def _register(kind: str, name: str, function: Callable[..., Any]) -> None:
    taken = {"pca", *BASELINES, *(name for names in _BUILT_IN.values() for name in names)}
    taken |= {other for other, plugin in plugins.items() if plugin.kind != kind}
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,29}", str(name)) or name in taken:
        raise SettingsError(
            f"The {kind} {name!r} needs a name of its own, in lower-case letters, digits and _."
        )
    if not callable(function):
        raise SettingsError(f"The {kind} {name} must be a function, and is a {type(function).__name__}.")
    plugins[name] = Plugin(kind, function, uuid.uuid4().hex)


def digest_of(name: str | None) -> str:
    return plugins[name].digest if name in plugins else ""


def architecture_of(model: str) -> Architecture:
    *front, cell = model.split("-")
    pca = front[:1] == ["pca"]
    methods = front[1:] if pca else front
    if (
        len(methods) > 1
        or not _exists("network", cell)
        or (methods and not _exists("decomposition", methods[0]))
    ):
        raise ValueError(
            f"there is no model {model!r}. Use [pca-][{'-|'.join(_names('decomposition'))}-] and one of "
            f"{', '.join(_names('network'))}, such as {DEFAULT_MODEL}; one of {', '.join(BASELINES)}; or the name "
            "of a variant. Give a plug-in's file with --plugin, or in IMFCAST_PLUGINS"
        )
    return Architecture(pca, methods[0] if methods else None, cell)


def is_model_name(name: str) -> bool:
    try:
        return name in BASELINES or bool(architecture_of(name))
    except ValueError:
        return False


def _names(kind: str) -> list[str]:
    return [*_BUILT_IN[kind], *(name for name, plugin in plugins.items() if plugin.kind == kind)]


def _exists(kind: str, name: str) -> bool:
    if name not in _names(kind):
        _load_plugins()
    return name in _names(kind)


def add_plugin_files(files: Iterable[Path]) -> None:
    """Through the environment, so that the runs that `imfcast serve` starts find them too."""
    paths = [os.environ.get(PLUGIN_FILES), *(str(file.expanduser().absolute()) for file in files)]
    os.environ[PLUGIN_FILES] = os.pathsep.join(filter(None, paths))
    _load_plugins()


def _load_plugins() -> None:
    with _loading:
        _load_installed()
        for path in filter(None, os.environ.get(PLUGIN_FILES, "").split(os.pathsep)):
            _load_file(path)


@cache
def _load_installed() -> None:
    for entry in entry_points(group="imfcast.plugins"):
        _load(entry.name, entry.load, package=entry.module.partition(".")[0])


@cache
def _load_file(path: str) -> None:
    _load(path, partial(runpy.run_path, path), file=path)


def _load(label: str, run: Callable[[], object], package: str = "", file: str | None = None) -> None:
    """Run a plug-in's code. What it registers gets the digest of its files, and of the user's that it imports."""
    modules, before = set(sys.modules), dict(plugins)
    try:
        run()
    except Exception as error:
        raise SettingsError(
            f"The plug-in {label} cannot be loaded. {type(error).__name__}: {error}"
        ) from None
    libraries = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))
    files = [file]
    for name in sorted(sys.modules.keys() - modules):
        source, top = getattr(sys.modules[name], "__file__", None), name.partition(".")[0]
        if source and top != "imfcast" and (top == package or not source.startswith(libraries)):
            files.append(source)
    sources = (Path(source).read_bytes() for source in files if source and Path(source).is_file())
    digest = hashlib.sha256(b"".join(sources)).hexdigest()[:16]
    for name, plugin in plugins.items():
        if plugin is not before.get(name):
            plugins[name] = replace(plugin, digest=digest)
