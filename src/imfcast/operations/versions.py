"""The evening's models, from the registry; or while that is out of reach, from their copies in the cache."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from pydantic import TypeAdapter

from imfcast.errors import DataError, Notice
from imfcast.evaluation.verdict import rejected
from imfcast.operations import champion
from imfcast.operations.champion import Version, has_seen_later, registered_name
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
UNREADABLE = (MlflowException, OSError, ValueError, KeyError, EOFError, BadZipFile)  # of a version's files
_SEEN_FILE = "seen_bars.json"
_SEEN = TypeAdapter(SeenBars)


@dataclass(frozen=True)
class Versions:
    tracker: Tracker
    cache: Cache
    project: str | None
    tags: Mapping[str, str]  # of the runs that it logs
    notices: list[Notice]  # to which it adds what there is to say of pins

    def serving(self, plan: Plan) -> Version | None:
        """The pinned version, unless it has seen past the plan's origin; else the champion."""
        name = registered_name(plan, self.project)
        copy: Version | None = self.cache.load(self.copy_of(name))
        version = self.tracker.attempt(lambda store: self._aliased(store, name, plan, copy))
        if self.tracker.outage:
            version = copy
        elif version is not None and (copy is None or _identity(copy) != _identity(version)):
            self.cache.save(self.copy_of(name), version)
        if version is not None and version.pinned:
            _require_fit_for(version, plan)
            self.notices.append(champion.pin_notice(version, plan))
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
        """Register a new fit, and make it the champion if asked to."""
        name, seen = registered_name(plan, self.project), seen_bars(plan)
        fit = fingerprint(stored.model, seen)
        doubts = rejected(stored.scores, stored.label)
        version = Version(name, "", "", fit, False, stored.model, seen, fitted_on(plan.pool), doubts)

        def register(store: Store) -> Version:
            # A run that was killed before it could promote, or publish, has left this very fit behind.
            tags = {"fit": fit, "cutoff": str(stored.model.cutoff)}
            found = registry.newest(store, name)
            if found is None or found.tags.get("fit") != tags["fit"] or not _load(store, found, False):
                experiment = store.experiment(MODELS_EXPERIMENT)
                with store.run(experiment, name, self.tags) as run_id:
                    uri = log_fit(store, experiment, run_id, stored, plan.pool)
                    texts = {_SEEN_FILE: _SEEN.dump_json(version.seen).decode()}
                    found = registry.register(store, name, uri, texts, tags)
            if promote:
                registry.promote(store, found)
            return replace(version, number=str(found.version), source=str(found.source))

        version = self.tracker.attempt(register) or version
        if promote:
            self.cache.save(self.copy_of(name), version)
        return version

    def copy_of(self, name: str) -> Path:
        return self.cache.root / "champions" / f"{fingerprint(name)}.parquet"

    def _aliased(self, store: Store, name: str, plan: Plan, copy: Version | None) -> Version | None:
        for alias, found in registry.aliased(store, name).items():
            pinned = alias == registry.PINNED
            if copy is not None and _identity(copy) == (str(found.version), str(found.source), pinned):
                version: Version | None = copy
            else:
                version = _load(store, found, pinned)
            if not pinned:
                return version
            recipe = version and version.model.recipe
            if not recipe or (set(recipe.target), recipe.horizon) != (
                set(plan.recipe.target),
                plan.recipe.horizon,
            ):
                raise DataError(
                    f"Version {found.version} of {name} is @pinned, but is no readable imfcast model of that "
                    "target and horizon. Move or remove the alias."
                )
            assert version is not None
            if not has_seen_later(version, plan):
                return version
            self.notices.append(champion.pin_notice(version, plan))
        return None


def _require_fit_for(version: Version, plan: Plan) -> None:
    """A champion is retrained for other bars, and a pinned version cannot be."""
    try:
        require_own_bars(version.fitted_on, plan.pool, whole=False)
    except DataError as error:
        raise DataError(f"{version.citation} is @pinned. {error} Or remove the alias.") from None


def _identity(version: Version) -> tuple[str, str, bool]:
    return version.number, version.source, version.pinned


def _load(store: Store, found: ModelVersion, pinned: bool) -> Version | None:
    """None if its files are lost or damaged."""
    try:
        with registry.files_of(store, found) as folder:
            stored = load_model(folder / "data" / "fitted")
            known = load_fitted_on(folder / "data" / "fitted", list(stored.calendars))
            seen = _SEEN.validate_json(note.read_bytes()) if (note := folder / _SEEN_FILE).exists() else {}
    except UNREADABLE:
        registry.newest(store, found.name)  # raises in turn if it is the server that has gone
        return None
    fit = found.tags.get("fit") or fingerprint(stored.model, seen)
    return Version(
        found.name,
        str(found.version),
        str(found.source),
        fit,
        pinned,
        stored.model,
        seen,
        known,
        rejected(stored.scores, stored.label),
    )
