"""MLflow's model registry: reading the versions that aliases name, and adding one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from imfcast.errors import DataError
from imfcast.tracking.store import Store, every

CHAMPION, PINNED = "champion", "pinned"


def _registered(store: Store, name: str) -> RegisteredModel | None:
    try:
        return store.client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def aliased(store: Store, name: str) -> dict[str, ModelVersion]:
    """The versions that @pinned and @champion name, in that order, as far as they are set."""
    model = _registered(store, name)
    numbers = model.aliases if model else {}
    return {a: store.client.get_model_version(name, numbers[a]) for a in (PINNED, CHAMPION) if a in numbers}


def pinned_names(store: Store) -> list[str]:
    """The registered models that have a @pinned version."""
    return [model.name for model in every(store.client.search_registered_models) if PINNED in model.aliases]


def newest(store: Store, name: str) -> ModelVersion | None:
    model = _registered(store, name)
    return max((model and model.latest_versions) or (), key=lambda found: int(found.version), default=None)


def require_causal(store: Store, run_id: str | None) -> None:
    if run_id and store.client.get_run(run_id).data.tags.get("looked_ahead", "false").lower() != "false":
        raise DataError(
            f"The model of MLflow run {run_id} has looked ahead, and cannot serve. Use a version from imfcast daily."
        )


@contextmanager
def files_of(store: Store, version: ModelVersion) -> Iterator[Path]:
    """A folder with the version's MLflow model."""
    require_causal(store, version.run_id)
    location = store.client.get_model_version_download_uri(version.name, version.version)
    with TemporaryDirectory() as scratch:
        yield Path(download_artifacts(location, dst_path=scratch, tracking_uri=store.uri))


def register(
    store: Store, name: str, model_uri: str, texts: Mapping[str, str], tags: Mapping[str, str]
) -> ModelVersion:
    """A new version of a logged model, with `texts`, by file name, added to its files."""
    logged = store.client.get_logged_model(model_uri.removeprefix("models:/"))
    require_causal(store, logged.source_run_id)
    with TemporaryDirectory() as scratch:
        for file, text in texts.items():
            Path(scratch, file).write_text(text, encoding="utf-8")
        store.client.log_model_artifacts(logged.model_id, scratch)
    if _registered(store, name) is None:
        store.client.create_registered_model(name)
    # Given the model's URI, MLflow would look it up in a default store, which it makes in the current folder.
    return store.client.create_model_version(
        name, logged.artifact_location, logged.source_run_id, dict(tags), model_id=logged.model_id
    )


def promote(store: Store, version: ModelVersion) -> None:
    store.client.set_registered_model_alias(version.name, CHAMPION, version.version)
