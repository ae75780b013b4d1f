"""The settings that choose a network's inputs."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from imfcast.data.settings import Section

# Each indicator's parameters, with `ta`'s defaults. Only those that never look ahead are listed.
INDICATORS: dict[str, dict[str, float]] = {
    "sma": {"window": 12},
    "ema": {"window": 12},
    "macd": {"window_fast": 12, "window_slow": 26, "window_sign": 9},
    "rsi": {"window": 14},
    "stochrsi": {"window": 14, "smooth1": 3, "smooth2": 3},
    "bollinger": {"window": 20, "window_dev": 2},
    "adx": {"window": 14},
    "obv": {},
    "kdj": {"window": 9},
    "stochastic": {"window": 14, "smooth_window": 3},
    "williams_r": {"lbp": 14},
    "roc": {"window": 12},
    "tsi": {"window_slow": 25, "window_fast": 13},
    "cci": {"window": 20},
    "aroon": {"window": 25},
    "atr": {"window": 14},
    "donchian": {"window": 20},
    "mfi": {"window": 14},
    "cmf": {"window": 20},
}
NEED_VOLUME = frozenset({"obv", "mfi", "cmf"})
LOOK_AHEAD = frozenset({"kst", "ichimoku", "kama", "vortex", "dpo", "trix"})
MAX_PERIOD = 250
PAPER_INDICATORS = (
    "sma(12)", "sma(26)", "ema(12)", "ema(26)", "macd", "rsi", "stochrsi", "bollinger", "adx", "obv",
)  # fmt: skip


def parse_indicator(text: str) -> tuple[str, dict[str, float]]:
    """The name and all the parameters of "rsi", "rsi(6)" or "macd(window_fast=8)"."""
    name, _, listed = text.replace(" ", "").lower().removesuffix(")").partition("(")
    if name in LOOK_AHEAD:
        raise ValueError(f"{name} can look ahead as `ta` computes it. Choose from {', '.join(INDICATORS)}")
    if name not in INDICATORS:
        raise ValueError(f"there is no indicator {name!r}. Choose from {', '.join(INDICATORS)}")
    parameters = dict(INDICATORS[name])
    for position, argument in enumerate(filter(None, listed.split(","))):
        key, _, value = argument.rpartition("=")
        key = key or "".join(list(parameters)[position : position + 1])
        if key not in parameters:
            raise ValueError(f"{text}: {name} takes {', '.join(parameters) or 'no parameters'}")
        whole = key != "window_dev"
        if not re.fullmatch(r"\d+" if whole else r"\d+\.?\d*", value) or not 1 <= float(value) <= MAX_PERIOD:
            raise ValueError(f"{text}: {key} must be a {'whole ' * whole}number from 1 to {MAX_PERIOD}")
        parameters[key] = int(value) if whole else float(value)
    return name, parameters


class Extra(Section):
    """One more input: a column of the bars, a dated file, or another series. It bypasses the PCA."""

    name: str = Field(min_length=1, description="What to call it.")
    column: str | None = Field(default=None, description="The column of the bars, or of `file`.")
    file: str | None = Field(
        default=None, description="A file of dates and values, such as a sentiment score."
    )
    series: str | None = Field(
        default=None, description="A code or a file of bars, such as 000300.SH or SPX.GI."
    )
    lag: int | None = Field(
        default=None,
        ge=0,
        le=366,
        description="Days from a value's date until it is known. Unset: 0 for a column, or a series that is "
        "known to close no later, otherwise 1.",
    )
    max_age: int = Field(
        default=14, ge=0, le=366, description="Days after which a known value is too stale to use."
    )
    transform: Literal["level", "change", "return"] | None = Field(
        default=None,
        description="The value, its change, or its log return. Unset: return for a series, otherwise level.",
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.series) == bool(self.column or self.file):
            raise ValueError(f"extra {self.name!r} needs either a column, a file, or a series")
        return self


class FeatureSettings(Section):
    """The technical indicators, the PCA and any extra inputs."""

    indicators: tuple[str, ...] = Field(
        default=PAPER_INDICATORS,
        max_length=64,
        description=f'Indicators, such as "rsi" or "rsi(window=6)". Choose from {", ".join(INDICATORS)}.',
    )
    variance: float = Field(default=0.95, gt=0, le=1, description="The share of variance that the PCA keeps.")
    extras: tuple[Extra, ...] = Field(default=(), max_length=32, description="More inputs, of your own.")

    @field_validator("indicators")
    @classmethod
    def _are_known(cls, indicators: tuple[str, ...]) -> tuple[str, ...]:
        for text in indicators:
            parse_indicator(text)
        return indicators

    @field_validator("extras")
    @classmethod
    def _have_distinct_names(cls, extras: tuple[Extra, ...]) -> tuple[Extra, ...]:
        if len({extra.name for extra in extras}) < len(extras):
            raise ValueError("two extras have the same name; rename one")
        return extras
