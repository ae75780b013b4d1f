"""Daily forecasts by PCA, ICEEMDAN and one LSTM per component, without look-ahead."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from imfcast.errors import DataError, ImfcastError, ImfcastWarning, InputError, ServiceError, SettingsError
from imfcast.workspace.home import find_room_for_numba

if TYPE_CHECKING:
    from imfcast.analysis.holdings import score_risk
    from imfcast.analysis_api import risk, touch
    from imfcast.api import backtest, forecast
    from imfcast.data.load import read_bars
    from imfcast.decomposition.iceemdan import iceemdan
    from imfcast.decomposition.rolling import rolling_components
    from imfcast.evaluation.ablation import ablation
    from imfcast.evaluation.leaderboard import leaderboard
    from imfcast.evaluation.scores import pairwise, score
    from imfcast.market_api import rank, read_market, score_ranks, simulate
    from imfcast.registry import register_decomposition, register_network
    from imfcast.reports.notebook import report
    from imfcast.research_api import reproduce, tune
    from imfcast.settings.run import Settings

__version__ = "0.1.0"
__all__ = [
    "DataError", "ImfcastError", "ImfcastWarning", "InputError", "ServiceError", "Settings", "SettingsError",
    "ablation", "backtest", "forecast", "iceemdan", "leaderboard", "pairwise", "rank", "read_bars", "read_market",
    "register_decomposition", "register_network", "report", "reproduce", "risk", "rolling_components", "score",
    "score_ranks", "score_risk", "simulate", "touch", "tune",
]  # fmt: skip

# Imported on first use, so that `imfcast --help` does not wait for pandas and numba.
_HOMES = {
    "Settings": "settings.run",
    "ablation": "evaluation.ablation",
    "backtest": "api",
    "forecast": "api",
    "iceemdan": "decomposition.iceemdan",
    "leaderboard": "evaluation.leaderboard",
    "pairwise": "evaluation.scores",
    "rank": "market_api",
    "read_bars": "data.load",
    "read_market": "market_api",
    "register_decomposition": "registry",
    "register_network": "registry",
    "report": "reports.notebook",
    "reproduce": "research_api",
    "risk": "analysis_api",
    "rolling_components": "decomposition.rolling",
    "score": "evaluation.scores",
    "score_ranks": "market_api",
    "score_risk": "analysis.holdings",
    "simulate": "market_api",
    "touch": "analysis_api",
    "tune": "research_api",
}

find_room_for_numba()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'imfcast' has no attribute {name!r}")
    return getattr(import_module(f"imfcast.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
