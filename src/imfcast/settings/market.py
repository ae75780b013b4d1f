"""The settings of ranking a market, and of trading the list."""

from typing import Any, Literal

from pydantic import Field, field_validator

from imfcast.data.settings import Section
from imfcast.registry import BASELINES as PRICE_BASELINES
from imfcast.registry import DEFAULT_MODEL, Architecture, architecture_of, is_model_name
from imfcast.settings.recipe import MAX_LOOKBACK, DecompositionSettings, split_commas

BARS, TREES, LOW_VOLATILITY, REVERSAL = "bars", "trees", "low-volatility", "reversal"
DEFAULT_RANKING = f"{DEFAULT_MODEL}+{BARS}+{TREES}"
_NAMED = (BARS, TREES, LOW_VOLATILITY, REVERSAL)


def members_of(model: str) -> tuple[str, ...]:
    """The members of an average, which its name joins with +."""
    members = tuple(model.split("+"))
    networks = [member for member in members if member not in _NAMED]
    unknown = any(member in PRICE_BASELINES or not is_model_name(member) for member in networks)
    if unknown or len(networks) > 1 or len(set(members)) < len(members):
        raise ValueError(
            f"there is no ranking model {model!r}. Join with + any of {', '.join(_NAMED)} and one network, "
            f"[pca-][DECOMPOSITION-]NETWORK, as in {DEFAULT_RANKING}"
        )
    return members


class MarketDecomposition(DecompositionSettings):
    """A market has millions of windows, so each is shorter than a single series'."""

    window: int = Field(default=64, ge=64, le=2048, description="Bars in each day's window.")
    imfs: int = Field(default=3, ge=1, le=10, description="IMFs to keep; the rest is the residue.")
    trials: int = Field(default=4, ge=1, le=1000, description="Noisy copies that are averaged.")


class RankingNetwork(Section):
    """The hyperparameters of each network that ranks."""

    hidden: int = Field(
        default=8, ge=1, le=512, description="Recurrent units; for the raw bars, 4 times these."
    )
    layers: int = Field(default=1, ge=1, le=4, description="Recurrent layers.")
    lookback: int = Field(default=10, ge=1, le=MAX_LOOKBACK, description="Days that the network reads.")
    learning_rate: float = Field(default=0.002, gt=0, le=1, description="Adam's learning rate.")
    weight_decay: float = Field(default=0.05, ge=0, le=10, description="Decoupled weight decay.")
    batch_size: int = Field(default=320, ge=5, le=65536, description="The most stocks of one day in a batch.")
    epochs: int = Field(
        default=3, ge=1, le=100, description="Passes before the held-out days join for one more."
    )


class RankingMethod(Section):
    model: str = Field(
        default=DEFAULT_RANKING,
        description="Joined by +: [pca-][iceemdan-]lstm or the like, bars, trees, low-volatility, reversal.",
    )
    origins: int = Field(default=2150, ge=120, le=10000, description="The latest days that a fit uses.")
    variance: float = Field(default=0.99, gt=0, le=1, description="The share of variance that the PCA keeps.")
    trees: int = Field(default=320, ge=5, le=10000, description="Rounds of boosting.")
    decomposition: MarketDecomposition = Field(
        default=MarketDecomposition(), description="Of each stock and day."
    )
    network: RankingNetwork = Field(default=RankingNetwork(), description="Every network's hyperparameters.")


class RankingRecipe(RankingMethod):
    """Everything that, with the market, determines a ranking."""

    seed: int = 0
    device: Literal["cpu", "cuda"] = "cpu"
    copies: int = 1  # of the one network, where there is no decomposition

    @property
    def members(self) -> tuple[str, ...]:
        return members_of(self.model)

    @property
    def networks(self) -> str | None:
        """The member that is named by its architecture."""
        return next((member for member in self.members if member not in _NAMED), None)

    @property
    def architecture(self) -> Architecture:
        """The network on the raw bars shares its PCA and its kind of network."""
        return architecture_of(self.networks or "pca-lstm")

    @property
    def parts(self) -> dict[str, tuple[int, ...]]:
        """By network, the components that it reads the sum of. The last is the residue."""
        if self.architecture.method is None:
            return {f"series{copy + 1}" if copy else "series": () for copy in range(self.copies)}
        count, bands = self.decomposition.imfs, self.decomposition.bands
        parts = {
            "imf" + "_".join(map(str, band)): tuple(imf - 1 for imf in band)
            for band in bands or [(imf + 1,) for imf in range(count)]
        }
        taken = {imf for band in parts.values() for imf in band}
        return parts | {"residue": tuple(imf for imf in range(count + 1) if imf not in taken)}

    def jobs_of(self, member: str) -> tuple[str, ...]:
        if member in (LOW_VOLATILITY, REVERSAL):
            return ()
        return (member,) if member in _NAMED else tuple(self.parts)


class RankingSettings(RankingMethod):
    """How a universe is ranked."""

    models: tuple[str, ...] = Field(
        default=(), description="Models for a backtest to compare. Empty: `model`."
    )

    _split_models = field_validator("models", mode="before")(split_commas)

    @field_validator("model", "models")
    @classmethod
    def _exist(cls, value: Any) -> Any:
        for model in [value] if isinstance(value, str) else value:
            members_of(model)
        return value


class PortfolioSettings(Section):
    """How a backtest trades the ranking."""

    rules: Literal["exchange", "qlib"] = Field(
        default="exchange",
        description="exchange: at the next open, with each date's limits, lots and taxes. qlib: as its benchmark.",
    )
    top: int | None = Field(
        default=None, ge=1, description="Stocks held. Unset: 50, or a fifth of the list if that is fewer."
    )
    swaps: int | None = Field(
        default=None, ge=1, description="The most stocks replaced in a day. Unset: a tenth of those held."
    )
    capital: float | None = Field(
        default=None, gt=0, description="Yuan at the start. Unset: 10 million, or 100 under Qlib's rules."
    )
    commission: float | None = Field(
        default=None,
        ge=0,
        le=0.05,
        description="The broker's share of each trade, at least 5 yuan. Unset: 0.00025, or Qlib's 0.0005.",
    )
    benchmark: str | None = Field(
        default=None,
        description="The code of an index among the bars. Unset: the universe's own, else the CSI 300.",
    )
