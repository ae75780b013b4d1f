"""The evening's models, from the registry; or while that is out of reach, from their copies in the cache."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from pydantic import BaseModel, TypeAdapter

from imfcast.errors import DataError, Notice
from imfcast.evaluation.verdict import rejected
from imfcast.operations import champion
from imfcast.operations.champion import RankerVersion, Version, registered_name
from imfcast.operations.schedule import MORNING
from imfcast.operations.seen_bars import SeenBars, seen_bars
from imfcast.pipeline.plan import Plan
from imfcast.tracking import registry
from imfcast.tracking.fitted_on import fitted_on, load_fitted_on, require_own_bars
from imfcast.tracking.model_files import StoredModel, load_model
from imfcast.tracking.models import log_fit
from imfcast.tracking.store import Store, Tracker
from imfcast.workspace.cache import Cache
from imfcast.workspace.records import fingerprint

MODELS_EXPERIMENT = "imfcast-models"
_NO_FIT = "{} is @pinned, but is no readable imfcast model of the kind asked for. Move or remove the alias."
_SEEN_FILE = "seen_bars.json"
_SEEN = TypeAdapter(SeenBars)


V = TypeVar("V", Version, RankerVersion)
Reader = Callable[[ModelVersion, Path], V]  # from a version's files


@dataclass(frozen=True)
class Versions:
    tracker: Tracker
    cache: Cache
    project: str | None
    tags: Mapping[str, str]  # of the runs that it logs
    notices: list[Notice]  # to which it adds what there is to say of pins

    def serving(self, plan: Plan) -> Version | None:
        name = registered_name(plan, self.project)
        version = self.find(name, _read, plan.recipe, plan.folds[0].cutoff)
        if version is not None and version.pinned:
            _require_fit_for(version, plan)
            self.notices.append(champion.pin_notice(version, plan.recipe, plan.folds[0].cutoff))
        else:
            subjects = [None, *(series.symbol for series in plan.pool)]
            prefixes = tuple(champion.name_prefix(self.project, symbol) for symbol in subjects)
            lapsed = [other for other in self._pinned if other != name and other.startswith(prefixes)]
            lapsed = [other for other in lapsed if (MORNING in other) == plan.recipe.morning]
            self.notices.extend(champion.lapsed_pin_notice(other, name) for other in lapsed)
        return version

    @cached_property
    def _pinned(self) -> list[str]:
        return self.tracker.attempt(registry.pinned_names) or []

    def add(self, plan: Plan, stored: StoredModel, promote: bool) -> Version:
        name, seen = registered_name(plan, self.project), seen_bars(plan)
        known, doubts = fitted_on(plan.pool), rejected(stored.scores, stored.label)
        version = Version(stored.model, seen, known, doubts, name=name, fit=fingerprint(stored.model, seen))
        log = partial(log_fit, stored=stored, pool=plan.pool)
        return self.register(version, _read, log, promote, texts={_SEEN_FILE: _SEEN.dump_json(seen).decode()})

    def find(self, name: str, read: Reader[V], wanted: BaseModel, origin: date) -> V | None:
        """The pinned version, unless it has seen past the origin; else the champion; in an outage, the last one."""
        copy: V | None = self.cache.load(self._copy_of(name))

        def aliased(store: Store) -> V | None:
            for alias, found in registry.aliased(store, name).items():
                pinned = alias == registry.PINNED
                version = copy
                if not copy or (copy.number, copy.source, copy.pinned) != (
                    str(found.version),
                    found.source,
                    pinned,
                ):
                    version = _load(store, found, read, pinned)
                if not pinned or (version and version.model.cutoff <= origin):
                    return version
                if version is None:
                    raise DataError(_NO_FIT.format(f"{name}/{found.version}"))
                self.notices.append(champion.pin_notice(version, wanted, origin))
            return None

        version = self.tracker.attempt(aliased)
        if version is not None and version is not copy:
            self.cache.save(self._copy_of(name), version)
        return copy if self.tracker.outage else version

    def register(
        self,
        version: V,
        read: Reader[V],
        log: Callable[[Store, str, str], str],
        promote: bool,
        texts: Mapping[str, str] = {},
        tags: Mapping[str, str] = {},
    ) -> V:
        """A new fit, which `log(store, experiment, run)` logs, made the champion if asked to."""
        name, tags = version.name, {**tags, "fit": version.fit, "cutoff": str(version.model.cutoff)}

        def registered(store: Store) -> V:
            # A run that was killed before it could promote, or publish, has left this very fit behind.
            found = registry.newest(store, name)
            if found is None or found.tags.get("fit") != version.fit or not _load(store, found, read, False):
                experiment = store.experiment(MODELS_EXPERIMENT)
                with store.run(experiment, name, self.tags) as run_id:
                    found = registry.register(store, name, log(store, experiment, run_id), texts, tags)
            if promote:
                registry.promote(store, found)
            return _as_found(version, found, False)

        version = self.tracker.attempt(registered) or version
        if promote:
            self.cache.save(self._copy_of(name), version)
        return version

    def _copy_of(self, name: str) -> Path:
        return self.cache.root / "champions" / f"{fingerprint(name)}.parquet"


def _require_fit_for(version: Version, plan: Plan) -> None:
    """A champion is retrained for other bars, and a pinned version cannot be."""
    own, asked = version.model.recipe, plan.recipe
    if (set(own.target), own.horizon) != (set(asked.target), asked.horizon):
        raise DataError(_NO_FIT.format(version.citation))
    try:
        require_own_bars(version.fitted_on, plan.pool, whole=False)
    except DataError as error:
        raise DataError(f"{version.citation} is @pinned. {error} Or remove the alias.") from None


def _as_found(version: V, found: ModelVersion, pinned: bool) -> V:
    return replace(version, number=str(found.version), source=str(found.source), pinned=pinned)


def _load(store: Store, found: ModelVersion, read: Reader[V], pinned: bool) -> V | None:
    """None if its files are lost or damaged."""
    try:
        with registry.files_of(store, found) as folder:
            return _as_found(read(found, folder), found, pinned)
    except (MlflowException, OSError, ValueError, KeyError, EOFError, BadZipFile):
        registry.newest(store, found.name)  # raises in turn if it is the server that has gone
        return None


def _read(found: ModelVersion, folder: Path) -> Version:
    stored = load_model(folder / "data" / "fitted")
    known = load_fitted_on(folder / "data" / "fitted", list(stored.calendars))
    seen = _SEEN.validate_json(note.read_bytes()) if (note := folder / _SEEN_FILE).exists() else {}
    fit = found.tags.get("fit") or fingerprint(stored.model, seen)
    return Version(stored.model, seen, known, rejected(stored.scores, stored.label), name=found.name, fit=fit)
