"""The evening's models, from the registry; or while that is out of reach, from their copies in the cache."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import BadZipFile

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from pydantic import TypeAdapter

from imfcast.errors import DataError
from imfcast.operations.champion import Version, has_seen_later, registered_name
from imfcast.operations.seen_bars import SeenBars, seen_bars
from imfcast.pipeline.plan import Plan
from imfcast.tracking import registry
from imfcast.tracking.model_files import StoredModel, load_model
from imfcast.tracking.models import log_fit
from imfcast.tracking.outage import Tracker
from imfcast.tracking.store import Store
from imfcast.workspace.cache import Cache
from imfcast.workspace.records import fingerprint

MODELS_EXPERIMENT = "imfcast-models"
_SEEN_FILE = "seen_bars.json"
_SEEN = TypeAdapter(SeenBars)


@dataclass(frozen=True)
class Versions:
    tracker: Tracker
    cache: Cache
    project: str | None
    tags: Mapping[str, str]  # of the runs that it logs

    def serving(self, plan: Plan) -> Version | None:
        """The pinned version, unless it has seen past the plan's origin; else the champion."""
        name = registered_name(plan, self.project)
        copy: Version | None = self.cache.load(self._copy(name), Version)
        version = self.tracker.attempt(lambda store: self._aliased(store, name, plan, copy))
        if self.tracker.outage:
            return copy
        if version is not None and (copy is None or _identity(copy) != _identity(version)):
            self.cache.save(self._copy(name), version)
        return version

    def add(self, plan: Plan, stored: StoredModel, promote: bool) -> Version:
        """Register a new fit, and make it the champion if asked to."""
        name = registered_name(plan, self.project)
        version = Version(name, "", "", False, stored.model, seen_bars(plan))

        def register(store: Store) -> Version:
            # A run that was killed before it could promote, or publish, has left this very fit behind.
            tags = {"fit": fingerprint(stored.model, version.seen), "cutoff": str(stored.model.cutoff)}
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
            self.cache.save(self._copy(name), version)
        return version

    def _copy(self, name: str) -> Path:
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
            if version and not has_seen_later(version, plan):
                return version
        return None


def _identity(version: Version) -> tuple[str, str, bool]:
    return version.number, version.source, version.pinned


def _load(store: Store, found: ModelVersion, pinned: bool) -> Version | None:
    """None if its files are lost or damaged."""
    try:
        with registry.files_of(store, found) as folder:
            model = load_model(folder / "data" / "fitted").model
            seen = _SEEN.validate_json(note.read_bytes()) if (note := folder / _SEEN_FILE).exists() else {}
    except (MlflowException, OSError, ValueError, KeyError, EOFError, BadZipFile):
        registry.newest(store, found.name)  # raises in turn if it is the server that has gone
        return None
    return Version(found.name, str(found.version), str(found.source), pinned, model, seen)
