"""Daily forecasts by PCA, ICEEMDAN and one LSTM per component, without look-ahead."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from imfcast.errors import DataError, ImfcastError, ImfcastWarning, InputError, ServiceError, SettingsError

if TYPE_CHECKING:
    from imfcast.api import backtest, forecast
    from imfcast.data.load import read_bars
    from imfcast.decomposition.iceemdan import iceemdan
    from imfcast.evaluation.scores import score
    from imfcast.market_api import rank, read_market, score_ranks, simulate
    from imfcast.registry import register_decomposition, register_network
    from imfcast.settings.run import Settings

__version__ = "0.1.0"
__all__ = [
    "DataError", "ImfcastError", "ImfcastWarning", "InputError", "ServiceError", "Settings", "SettingsError",
    "backtest", "forecast", "iceemdan", "rank", "read_bars", "read_market", "register_decomposition",
    "register_network", "score", "score_ranks", "simulate",
]  # fmt: skip

# Imported on first use, so that `imfcast --help` does not wait for pandas and numba.
_HOMES = {
    "Settings": "settings.run",
    "backtest": "api",
    "forecast": "api",
    "iceemdan": "decomposition.iceemdan",
    "rank": "market_api",
    "read_bars": "data.load",
    "read_market": "market_api",
    "register_decomposition": "registry",
    "register_network": "registry",
    "score": "evaluation.scores",
    "score_ranks": "market_api",
    "simulate": "market_api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'imfcast' has no attribute {name!r}")
    return getattr(import_module(f"imfcast.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
