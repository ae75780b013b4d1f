"""The settings that decide a model's numbers."""

from datetime import date
from typing import Any, Literal, Self

from pydantic import Field, field_serializer, field_validator, model_validator

from imfcast.data.settings import Section
from imfcast.registry import BASELINES, DEFAULT_MODEL, Architecture, architecture_of, plugins
from imfcast.settings.features import Extra, FeatureSettings

Target = Literal["close", "open", "high", "low"]

MAX_HORIZON = 20
MAX_LOOKBACK = 120
MIN_LEAD = MAX_HORIZON  # so that models with short lookbacks share their inputs and decompositions


def split_commas(value: Any) -> Any:
    """Let "a,b" stand for a list, and drop repeats."""
    if isinstance(value, str):
        value = [part.strip() for part in value.split(",") if part.strip()]
    if isinstance(value, list | tuple) and all(isinstance(part, str) for part in value):
        return tuple(dict.fromkeys(value))
    return value


class DecompositionSettings(Section):
    """How the trailing window of log prices is decomposed for each day."""

    window: int = Field(default=256, ge=64, le=2048, description="Bars in each day's window.")
    imfs: int = Field(default=5, ge=1, le=10, description="IMFs to keep; the rest is the residue.")
    trials: int = Field(default=100, ge=1, le=1000, description="Noisy copies that are averaged.")
    epsilon: float = Field(default=0.2, gt=0, le=1, description="The noise's size relative to the signal.")
    snr: Literal["rising", "constant"] = Field(
        default="rising", description="ICEEMDAN's signal-to-noise ratio from stage to stage."
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="The seed of the noise.")
    bands: tuple[tuple[int, ...], ...] = Field(
        default=(),
        description="IMFs to add up before training, such as [[1, 2], [3, 4]]. The others join the residue.",
    )

    @model_validator(mode="after")
    def _bands_are_of_distinct_imfs(self) -> Self:
        listed = [imf for band in self.bands for imf in band]
        if not all(self.bands) or len(set(listed) & set(range(1, self.imfs + 1))) < len(listed):
            raise ValueError(f"each band needs IMFs of its own, from 1 to {self.imfs}")
        return self


class NetworkSettings(Section):
    """The hyperparameters of a component's network."""

    hidden: int = Field(default=16, ge=1, le=512, description="Units in each recurrent layer.")
    layers: int = Field(default=1, ge=1, le=4, description="Recurrent layers.")
    lookback: int = Field(default=10, ge=1, le=MAX_LOOKBACK, description="Days that the network reads.")
    dropout: float = Field(default=0, ge=0, le=0.9, description="Dropout before the output layer.")
    learning_rate: float = Field(default=0.01, gt=0, le=1, description="Adam's learning rate.")
    weight_decay: float = Field(default=0.01, ge=0, le=10, description="Decoupled weight decay.")
    batch_size: int = Field(default=128, ge=1, le=65536, description="Rows in a batch, for each 8 symbols.")
    epochs: int = Field(default=60, ge=1, le=5000, description="The most passes over the training rows.")
    patience: int = Field(default=6, ge=1, le=5000, description="Epochs without progress before stopping.")


class TrainingSettings(Section):
    """What a fit sees, and where it runs."""

    origins: int = Field(default=1250, ge=245, le=10000, description="The latest days that a fit uses.")
    intervals: Literal["learned", "range"] = Field(
        default="learned", description="learned: a regression for each quantile. range: the baseline's bands."
    )
    device: Literal["cpu", "cuda"] = Field(default="cpu", description="Where the networks are trained.")
    tuned_until: date | None = Field(
        default=None, description="The last day that tuning saw. A backtest scores only later days."
    )


class Recipe(Section):
    """Everything that, with the bars, determines a forecast."""

    model: str = Field(
        default=DEFAULT_MODEL,
        description="[pca-][iceemdan-|ceemdan-|eemd-|emd-] and lstm, bilstm, gru or elman, or plug-ins in "
        "their places; naive, range, garch, arima or regression; or the name of a variant.",
    )
    horizon: int = Field(default=5, ge=1, le=MAX_HORIZON, description="Trading days to forecast.")
    target: tuple[Target, ...] = Field(
        default=("close",), min_length=1, description="The prices to forecast."
    )
    pooled: bool = Field(default=False, description="Train one set of networks on all the symbols together.")
    morning: bool = Field(
        default=False,
        description="Forecast before the next open, with the extra series as they stand by then.",
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="The seed of the networks' weights and batches.")
    features: FeatureSettings = Field(default=FeatureSettings(), description="The networks' inputs.")
    decomposition: DecompositionSettings = Field(
        default=DecompositionSettings(), description="The daily decomposition."
    )
    network: NetworkSettings = Field(
        default=NetworkSettings(), description="Every network's hyperparameters."
    )
    components: dict[str, dict[str, float]] = Field(
        default_factory=dict,
        description='Changes to `network` for one component: {"imf1": {"hidden": 32}}. Components are imf1, '
        "imf2, ..., residue; series, without a decomposition; and open, high and low.",
    )
    training: TrainingSettings = Field(default=TrainingSettings(), description="What a fit sees.")

    _split_targets = field_validator("target", mode="before")(split_commas)

    @model_validator(mode="before")
    @classmethod
    def _a_morning_forecasts_the_open_too(cls, values: Any) -> Any:
        is_morning = isinstance(values, dict) and str(values.get("morning")).lower() == "true"
        return {"target": ("open", "close")} | values if is_morning else values

    @field_serializer("components")
    def _counts_are_whole(self, components: dict[str, dict[str, float]]) -> dict[str, dict[str, Any]]:
        return {
            name: self.network_of(name).model_dump(include=set(keys)) for name, keys in components.items()
        }

    @model_validator(mode="after")
    def _components_exist(self) -> Self:
        imfs = [f"imf{k + 1}" for k in range(self.decomposition.imfs)]
        bands = [f"band{k + 1}" for k in range(len(self.decomposition.bands))]
        known = [*imfs, *bands, "residue", "series", "open", "high", "low"]
        for component, changes in self.components.items():
            if component not in known:
                raise ValueError(f"components.{component} is no component. Use {', '.join(known)}")
            try:
                NetworkSettings.model_validate(changes)
            except ValueError as error:
                first = error.errors()[0]  # type: ignore[attr-defined]
                raise ValueError(f"components.{component}.{first['loc'][0]}: {first['msg']}") from None
        return self

    @property
    def architecture(self) -> Architecture:
        return architecture_of(self.model)

    @property
    def extras(self) -> tuple[Extra, ...]:
        """Those that the model reads."""
        return self.features.extras if self.networks or self.model == "regression" else ()

    @property
    def groups(self) -> dict[str, list[int]]:
        """The parts whose changes add up to the close's log return, each with its rows of the decomposition."""
        imfs, bands = self.decomposition.imfs, self.decomposition.bands
        if self.model in BASELINES:
            return {}
        if self.architecture.method is None:
            return {"series": [0]}
        groups = {f"band{k}": [imf - 1 for imf in band] for k, band in enumerate(bands, 1)}
        groups = groups or {f"imf{row + 1}": [row] for row in range(imfs)}
        taken = {row for rows in groups.values() for row in rows}
        return groups | {"residue": [row for row in range(imfs + 1) if row not in taken]}

    @property
    def networks(self) -> tuple[str, ...]:
        """The components that get a network: the parts, and one for each target but the close."""
        return (*self.groups, *(t for t in self.target if t != "close")) if self.groups else ()

    @property
    def lead(self) -> int:
        """The rows before a fit's first origin, which that origin looks back on."""
        return max([MIN_LEAD, *(self.network_of(component).lookback for component in self.networks)])

    def require_valid_model(self) -> None:
        """Raise ValueError unless the name is a model's, and the settings suit it."""
        if self.model == "regression" and not self.extras:
            raise ValueError("the model regression needs features.extras to regress on")
        if self.model in BASELINES:
            return
        cell, window = self.architecture.cell, self.decomposition.window
        if self.architecture.method and self.lead >= window:
            raise ValueError(
                f"a lookback of {self.lead} days needs a longer decomposition.window than {window}"
            )
        if cell in plugins and any(self.network_of(name).layers != 1 for name in self.networks):
            raise ValueError(
                f"the network {cell} is a plug-in, and has its own layers. Leave network.layers unset"
            )

    def network_of(self, component: str) -> NetworkSettings:
        return NetworkSettings.model_validate(self.network.model_dump() | self.components.get(component, {}))
