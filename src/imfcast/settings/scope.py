"""Which settings each command reads, so that one given to it is honoured or refused, and never ignored.

A config serves several commands, and so may hold settings that one of them has no use for.
"""

from collections.abc import Iterable, Iterator, Sequence

from imfcast.errors import SettingsError
from imfcast.settings.market import BARS, TREES, RankingRecipe
from imfcast.settings.recipe import Recipe
from imfcast.settings.run import Settings

_SERIES = {"forecast", "backtest", "tune", "daily"}  # fit the user's model to a watchlist
UNIVERSE_BACKTEST = "backtest --universe"
_OF_A_UNIVERSE = {"rank", UNIVERSE_BACKTEST}
_FLOWS = _SERIES | _OF_A_UNIVERSE | {"reproduce"}
# By key or table, of which the longest that matches counts. init and serve pass every setting on.
READERS: dict[str, set[str]] = {
    **dict.fromkeys(["horizon", "target", "pooled", "features", "training.tuned_until"], _SERIES),
    **dict.fromkeys(["network", "components", "training"], _SERIES | {"reproduce"}),
    **dict.fromkeys(["model", "variants"], _SERIES | {"decompose"}),
    **dict.fromkeys(["seed", "training.device", "experiment", "name", "cache_gb", "runner"], _FLOWS),
    **dict.fromkeys(["universe", "bars", "train_on", "ranking"], _OF_A_UNIVERSE | {"daily", "history"}),
    "portfolio": {UNIVERSE_BACKTEST},
    "ranking.models": {UNIVERSE_BACKTEST},
    "morning": _SERIES,
    "touch": {"forecast"},
    "holdings": {"forecast", "backtest", "daily", "history"},
    "watchlist": _SERIES | {"decompose", "history"},
    "decomposition": _SERIES | {"reproduce", "decompose"},
    "as_of": _SERIES | _OF_A_UNIVERSE | {"decompose"},
    "data": _FLOWS | {"decompose", "history"},
    "data.symbol": _SERIES | {"reproduce", "decompose", "history"},
    "language": _FLOWS | {"decompose", "history"},
    "project": _FLOWS | {"history", "replay"},
    "backtest": {"backtest", UNIVERSE_BACKTEST, "tune"},  # which hands them on in its file
    "backtest.models": {"backtest", "tune"},
    "reproduce": {"reproduce"},
    "tune": {"tune"},
    "daily": {"daily", "history"},
    "serve": set(),
    "serve.mlflow_port": _FLOWS,  # for the link to a run
}
_NEED_SERVERS = ("experiment", "name", "cache_gb", "runner.kind", "runner.address", "daily", "serve")
_OF_NOISE = ("decomposition.trials", "decomposition.epsilon", "decomposition.seed", "decomposition.snr")


def is_under(key: str, table: str) -> bool:
    return key == table or key.startswith(f"{table}.")


def reads(command: str, key: str) -> bool:
    table = max((table for table in READERS if is_under(key, table)), key=len, default=None)
    return command in ("init", "serve") or table is None or command in READERS[table]


def require_used(command: str, keys: Iterable[str], settings: Settings) -> None:
    """Refuse any of these dotted keys, given on the command line, that would change nothing."""
    for key in keys:
        if not reads(command, key):
            raise SettingsError(f"imfcast {command} does not use the setting {key}. Leave it out.")
        if command not in ("init", "serve"):
            for table, reason in _idle(command, settings):
                if is_under(key, table):
                    raise SettingsError(f"The setting {key} would change nothing: {reason}. Leave it out.")


def require_local(keys: Iterable[str]) -> None:
    """Refuse any of these dotted keys, given to a call from Python, that only a command can honour."""
    for key in keys:
        if any(is_under(key, table) for table in _NEED_SERVERS):
            raise SettingsError(
                f"The setting {key} is for the commands: from Python, imfcast runs on threads and logs nothing. "
                "Leave it out."
            )


def _idle(command: str, settings: Settings) -> Iterator[tuple[str, str]]:
    """The keys and tables that the other settings leave without effect, each with the reason."""
    if settings.runner.kind != "dask":
        yield "runner.address", "runner.kind is not dask"
    if command == "reproduce":
        yield from _idle_in([settings.recipe(settings.reproduce.paper)], settings)
    elif command == "decompose":
        recipe = settings.recipe()
        yield "decomposition.bands", "decompose shows the IMFs themselves, to choose bands by"
        if not (method := recipe.architecture.method if recipe.networks else None):
            yield "model", f"{recipe.model} has no decomposition"
        yield from _idle_noise([method or "iceemdan"])
    elif command in _OF_A_UNIVERSE:
        yield from _idle_in_ranking(command, settings)
    elif command in _SERIES:
        names: Sequence[str] = [settings.model]
        if command == "backtest":
            names = settings.backtest.models or [settings.model, *settings.variants]
        recipes = [settings.recipe(name) for name in names]
        if command == "backtest" and settings.backtest.ablate:
            recipes += settings.ablations().values()
        if settings.model not in (*names, *(recipe.model for recipe in recipes)):
            yield "model", "backtest.models names the models"
        if command != "tune":
            yield from (
                (f"variants.{name}", f"{name} is not run") for name in settings.variants if name not in names
            )
        yield from _idle_in(recipes, settings)


def _idle_in(recipes: Sequence[Recipe], settings: Settings) -> Iterator[tuple[str, str]]:
    names, learners = ", ".join(r.model for r in recipes), [recipe for recipe in recipes if recipe.networks]
    if not any(recipe.extras for recipe in recipes) and settings.features.extras:
        yield "features.extras", f"{names} takes no extras"
    if not learners:
        of_networks = (
            "network",
            "features.indicators",
            "training.device",
            "training.intervals",
            "backtest.seeds",
        )
        yield from ((table, f"{names} has no networks") for table in of_networks)
    if not any(recipe.architecture.pca for recipe in learners):
        yield "features.variance", f"{names} has no PCA"
    for component in settings.components:
        if not any(component in recipe.networks for recipe in learners):
            yield f"components.{component}", f"{names} has no network for {component}"
    if methods := [method for recipe in learners if (method := recipe.architecture.method)]:
        yield from _idle_noise(methods)
    else:
        yield "decomposition", f"{names} has no decomposition"


def _idle_in_ranking(command: str, settings: Settings) -> Iterator[tuple[str, str]]:
    models = (command != "rank" and settings.ranking.models) or (settings.ranking.model,)
    recipes, names = [RankingRecipe(model=model) for model in models], ", ".join(models)
    networks = [recipe for recipe in recipes if recipe.networks or BARS in recipe.members]
    if settings.ranking.model not in models:
        yield "ranking.model", "ranking.models names the models"
    if not any(TREES in recipe.members for recipe in recipes):
        yield "ranking.trees", f"{names} has no trees"
    if not networks:
        yield from ((table, f"{names} has no networks") for table in ("ranking.network", "training.device"))
    if not any(recipe.architecture.pca for recipe in networks):
        yield "ranking.variance", f"{names} has no PCA"
    if methods := [method for recipe in networks if (method := recipe.architecture.method)]:
        yield from ((f"ranking.{key}", reason) for key, reason in _idle_noise(methods))
    else:
        yield "ranking.decomposition", f"{names} has no decomposition"


def _idle_noise(methods: Sequence[str]) -> Iterator[tuple[str, str]]:
    if not {"iceemdan", "ceemdan", "eemd"} & set(methods):
        yield from ((key, f"{methods[0]} adds no noise") for key in _OF_NOISE)
    elif "iceemdan" not in methods:
        yield "decomposition.snr", "only ICEEMDAN has it"
