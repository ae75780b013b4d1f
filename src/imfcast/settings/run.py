"""All the settings of a run."""

import re
from dataclasses import astuple
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from imfcast.data.settings import DataSettings, Section
from imfcast.data.symbols import parse_code
from imfcast.registry import BASELINES, DEFAULT_MODEL, is_model_name
from imfcast.settings.market import PortfolioSettings, RankingSettings
from imfcast.settings.operations import DailySettings, ServeSettings
from imfcast.settings.recipe import Recipe, split_commas
from imfcast.settings.research import ReproduceSettings, TuneSettings

# A variant changes the method only, so that all the models of a backtest forecast the same things.
_VARIABLE = ("model", "features", "decomposition", "network", "components", "training")
WITHOUT = "without-"  # begins the name of a model from which an ablation has taken a part


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, table by table."""
    result = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if nested else value
    return result


class BacktestSettings(Section):
    """The walk-forward backtest."""

    models: tuple[str, ...] = Field(
        default=(),
        description="Models or variants to compare. Empty: `model` and all variants. Naive is added.",
    )
    start: date | None = Field(default=None, description="Ignore the bars before this date.")
    end: date | None = Field(default=None, description="Ignore the bars after this date.")
    test_start: date | None = Field(
        default=None, description="The first date that is forecast. Unset: the last 252 bars are."
    )
    refit_every: int | None = Field(
        default=None,
        ge=1,
        description="Bars from one refit to the next. Unset: 63, or a year for a universe.",
    )
    seeds: int = Field(default=1, ge=1, le=100, description="Repeat each network model with this many seeds.")
    ablate: bool = Field(
        default=False, description="Also run the first model with each part taken out in turn."
    )
    digests: dict[str, str] = Field(
        default_factory=dict,
        description="Written in rerun.toml: the digest of each series' data in the first run.",
    )

    _split_models = field_validator("models", mode="before")(split_commas)

    @property
    def series_refit(self) -> int:
        return self.refit_every or 63

    @model_validator(mode="after")
    def _dates_are_in_order(self) -> Self:
        given = [day for day in (self.start, self.test_start, self.end) if day]
        if given != sorted(given):
            raise ValueError("the dates must be in the order start, test_start, end")
        return self


class RunnerSettings(Section):
    """Where the tasks run. This never changes the numbers."""

    kind: Literal["threads", "dask"] = Field(
        default="threads", description="dask needs imfcast's dask extra."
    )
    workers: int | None = Field(default=None, ge=1, le=512, description="Tasks at a time. Unset: one a core.")
    address: str | None = Field(
        default=None, description="A Dask scheduler, such as tcp://host:8786. Unset: a local cluster."
    )


class Settings(Recipe):
    """The settings of imfcast."""

    watchlist: tuple[str, ...] = Field(
        default=(), description="Codes such as 600519.SH, files, folders of files, or sample:sp500."
    )
    universe: str | None = Field(
        default=None,
        min_length=1,
        description="To rank: csi300, csi500, csi800, sse50, or a file of members.",
    )
    bars: str | None = Field(
        default=None,
        min_length=1,
        description="The universe's bars: a Qlib folder, or a file or folder of tables. Unset: the data source.",
    )
    train_on: tuple[str, ...] = Field(
        default=(), description="The universes that a ranking is trained on. Empty: the one that is ranked."
    )
    holdings: dict[str, Annotated[float, Field(gt=0)]] = Field(
        default_factory=dict, description="Numbers of shares by symbol, whose risk a forecast then gives."
    )
    touch: tuple[Annotated[float, Field(gt=0)], ...] = Field(
        default=(), max_length=1000, description="Prices whose chance of being traded at a forecast gives."
    )
    as_of: date | None = Field(default=None, description="Forecast as on this evening, seeing nothing later.")
    project: str | None = Field(
        default=None,
        pattern=r"^\w[\w-]{0,39}$",
        description="Prefixes experiments, registered models and deployments, so that servers can be shared.",
    )
    experiment: str | None = Field(
        default=None, min_length=1, max_length=200, description="The MLflow experiment. Unset: the command."
    )
    name: str | None = Field(default=None, min_length=1, max_length=200, description="The MLflow run's name.")
    language: Literal["auto", "en", "zh"] = Field(
        default="auto", description="The language of the reports. auto follows the locale."
    )
    cache_gb: float = Field(default=5, ge=0, description="The size that the cache is trimmed to after a run.")
    variants: dict[str, dict[str, Any]] = Field(
        default_factory=dict,
        description=f"Models of your own: a name, and its changes to {', '.join(_VARIABLE)}.",
    )
    data: DataSettings = Field(default=DataSettings(), description="Sources and files.")
    backtest: BacktestSettings = Field(default=BacktestSettings(), description="The backtest.")
    ranking: RankingSettings = Field(default=RankingSettings(), description="The ranking of a universe.")
    portfolio: PortfolioSettings = Field(default=PortfolioSettings(), description="How a ranking is traded.")
    reproduce: ReproduceSettings = Field(default=ReproduceSettings(), description="A paper's experiment.")
    tune: TuneSettings = Field(default=TuneSettings(), description="The search for hyperparameters.")
    runner: RunnerSettings = Field(default=RunnerSettings(), description="Where the tasks run.")
    daily: DailySettings = Field(default=DailySettings(), description="The evening's run.")
    serve: ServeSettings = Field(default=ServeSettings(), description="The servers of `imfcast serve`.")

    _split_universes = field_validator("train_on", mode="before")(split_commas)

    @field_validator("holdings", mode="before")
    @classmethod
    def _are_by_symbol(cls, holdings: Any) -> Any:
        """TOML reads an unquoted 600519.SH as a key within a table."""
        if not isinstance(holdings, dict):
            return holdings
        shares: dict[str, Any] = {}
        for key, value in holdings.items():
            within = value.items() if isinstance(value, dict) else [("", value)]
            for suffix, count in within:
                name = f"{key}.{suffix}" if suffix else str(key)
                if (symbol := parse_code(name) or name) in shares:
                    raise ValueError(f"{symbol} is there twice. Add its shares up")
                shares[symbol] = count
        return shares

    @model_validator(mode="after")
    def _models_exist(self) -> Self:
        for name, changes in self.variants.items():
            if is_model_name(name) or not re.fullmatch(r"\w[\w.-]{0,59}", name):
                raise ValueError(f"variant {name!r} needs a name of its own, in letters, digits, _, . and -")
            if fixed := [key for key in changes if key not in _VARIABLE]:
                raise ValueError(f"variants.{name} cannot set {fixed[0]}, only {', '.join(_VARIABLE)}")
        for name in (self.model, *self.backtest.models, *self.variants):
            self.recipe(name).require_valid_model()
        if self.morning and not any(extra.series for extra in self.features.extras):
            raise ValueError("a morning forecast needs a series in features.extras that trades overnight")
        if self.touch and "close" not in self.target:
            raise ValueError("touch needs a forecast of the close. Add it to target")
        return self

    @property
    def last_backtest_day(self) -> date | None:
        return min(filter(None, (self.as_of, self.backtest.end)), default=None)

    @property
    def ablated(self) -> str:
        return self.backtest.models[0] if self.backtest.models else self.model

    def ablations(self) -> dict[str, Recipe]:
        """By name, the first model of the backtest without each of its parts."""
        whole = self.recipe(self.ablated)
        changes: dict[str, dict[str, Any]] = {}
        if whole.networks:
            pca, method, cell = astuple(whole.architecture)
            if pca and whole.features.indicators:
                changes["pca"] = {"model": whole.model.removeprefix("pca-")}
            if method:
                changes["decomposition"] = {"model": f"pca-{cell}" if pca else cell}
            if whole.features.indicators:
                changes["indicators"] = {"features": {"indicators": ()}}
            for extra in whole.extras:
                changes[f"extra-{extra.name}"] = {
                    "features": {"extras": [e for e in whole.extras if e != extra]}
                }
        return {
            WITHOUT + part: Recipe.model_validate(merged(whole.model_dump(), new))
            for part, new in changes.items()
        }

    def recipe(self, name: str | None = None) -> Recipe:
        """The recipe of a model or a variant, by default of `model`."""
        name = name or self.model
        if name.startswith(WITHOUT) and name not in (self.ablated, *self.variants):
            return self.ablations().get(name) or Recipe(model=name)
        values = self.model_dump(include=set(Recipe.model_fields))
        if name not in self.variants:
            values["model"] = name
        elif self.model in self.variants:
            values["model"] = DEFAULT_MODEL
        recipe = Recipe.model_validate(merged(values, self.variants.get(name, {})))
        return recipe.model_copy(update={"pooled": False}) if recipe.model in BASELINES else recipe
