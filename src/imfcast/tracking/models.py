"""Logging a fitted model: a parent run, a child run for each network, and the pyfunc model."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.pyfunc
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model

from imfcast.data.instrument import Instrument
from imfcast.models.fitted import Fitted
from imfcast.tracking.describe import data_parameters, headline_metrics, recipe_parameters, score_metrics
from imfcast.tracking.fitted_on import save_fitted_on
from imfcast.tracking.model_files import StoredModel, save_model
from imfcast.tracking.signature import example_of, requirements_of, signature_of
from imfcast.tracking.store import Store


def log_fit(
    store: Store, experiment: str, run_id: str, stored: StoredModel, pool: Sequence[Instrument]
) -> str:
    """Describe the fit in the run, and return the URI of its logged model."""
    model = stored.model
    metrics = score_metrics(stored.scores[stored.scores["model"] == stored.label])
    metrics |= headline_metrics(stored.scores, stored.label)
    if model.learned:
        metrics["pca.components"] = model.learned.projection.kept
        for target, weights in model.learned.weights.items():
            metrics |= {f"{target}.step{step}.weight": weight for step, weight in enumerate(weights, 1)}
    parameters = recipe_parameters(model.recipe) | data_parameters(pool) | {"cutoff": model.cutoff}
    store.log(run_id, parameters, metrics)
    _log_networks(store, experiment, run_id, model)
    return _log_pyfunc(store, experiment, run_id, stored, pool)


def _log_networks(store: Store, experiment: str, parent: str, model: Fitted) -> None:
    for component, network in model.learned.networks.items() if model.learned else ():
        with store.run(experiment, component, {"component": component}, parent) as run_id:
            curves = {
                "train_loss": dict(enumerate(network.train_loss, 1)),
                "stop_loss": dict(enumerate(network.stop_loss)),
            }
            parameters = model.recipe.network_of(component).model_dump() | {"cell": network.cell}
            store.log(run_id, parameters, {**curves, "best_epoch": float(network.stop_loss.argmin())})


def _log_pyfunc(
    store: Store, experiment: str, run_id: str, stored: StoredModel, pool: Sequence[Instrument]
) -> str:
    logged = store.client.create_logged_model(experiment, "model", run_id)
    recipe = stored.model.recipe
    with TemporaryDirectory() as scratch:
        save_model(stored, Path(scratch, "fitted"))
        save_fitted_on(pool, Path(scratch, "fitted"))
        mlflow.pyfunc.save_model(
            Path(scratch, "model"),
            loader_module="imfcast.tracking.pyfunc",
            data_path=str(Path(scratch, "fitted")),
            signature=signature_of(recipe),
            input_example=example_of(recipe, pool),
            pip_requirements=requirements_of(recipe),
            mlflow_model=Model(
                run_id=run_id, model_id=logged.model_id, artifact_path=logged.artifact_location
            ),
        )
        store.client.log_model_artifacts(logged.model_id, str(Path(scratch, "model")))
    store.client.finalize_logged_model(logged.model_id, "READY")
    store.client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, 0)])
    return str(logged.model_uri)
