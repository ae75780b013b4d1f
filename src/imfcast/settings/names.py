"""The grammar of model names: [pca-][METHOD-]CELL, or a baseline."""

import re
from dataclasses import dataclass

BASELINES = ("naive", "range", "garch", "arima")
DEFAULT_MODEL = "pca-iceemdan-lstm"
_GRAMMAR = re.compile(r"(pca-)?(?:(iceemdan|ceemdan|eemd|emd)-)?(lstm|gru|elman)")


@dataclass(frozen=True)
class Architecture:
    pca: bool
    method: str | None
    cell: str


def is_model_name(name: str) -> bool:
    return name in BASELINES or _GRAMMAR.fullmatch(name) is not None


def architecture_of(name: str) -> Architecture:
    match = _GRAMMAR.fullmatch(name)
    if match is None:
        raise ValueError(
            f"there is no model {name!r}. Use [pca-][iceemdan-|ceemdan-|eemd-|emd-] and lstm, gru or elman, "
            f"such as {DEFAULT_MODEL}; one of {', '.join(BASELINES)}; or the name of a variant"
        )
    return Architecture(pca=bool(match[1]), method=match[2], cell=match[3])
