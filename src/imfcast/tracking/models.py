"""Logging a fitted model: a parent run, a child run for each network, and the pyfunc model."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.pyfunc
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model

from imfcast.data.instrument import Instrument
from imfcast.models.fitted import Fitted
from imfcast.panel.market import Market
from imfcast.ranking.fitted import Ranker
from imfcast.tracking.describe import data_parameters, headline_metrics, recipe_parameters, score_metrics
from imfcast.tracking.fitted_on import save_fitted_on
from imfcast.tracking.model_files import StoredModel, save_model
from imfcast.tracking.ranker_model import save_ranker
from imfcast.tracking.signature import Interface, forecaster_interface, ranker_interface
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

    def save(folder: Path) -> None:
        save_model(stored, folder)
        save_fitted_on(pool, folder)

    interface = forecaster_interface(model.recipe, pool)
    return _log_pyfunc(store, experiment, run_id, "imfcast.tracking.pyfunc", save, interface)


def _log_networks(store: Store, experiment: str, parent: str, model: Fitted) -> None:
    for component, network in model.learned.networks.items() if model.learned else ():
        with store.run(experiment, component, {"component": component}, parent) as run_id:
            curves = {
                "train_loss": dict(enumerate(network.train_loss, 1)),
                "stop_loss": dict(enumerate(network.stop_loss)),
            }
            parameters = model.recipe.network_of(component).model_dump() | {"cell": network.cell}
            store.log(run_id, parameters, {**curves, "best_epoch": float(network.stop_loss.argmin())})


def log_ranker(store: Store, experiment: str, run_id: str, ranker: Ranker, market: Market) -> str:
    """The URI of a ranking model, logged in the run."""
    save, interface = partial(save_ranker, ranker), ranker_interface(ranker, market)
    return _log_pyfunc(store, experiment, run_id, "imfcast.tracking.ranker_model", save, interface)


def _log_pyfunc(
    store: Store,
    experiment: str,
    run_id: str,
    loader: str,
    save: Callable[[Path], None],
    interface: Interface,
) -> str:
    logged = store.client.create_logged_model(experiment, "model", run_id)
    with TemporaryDirectory() as scratch:
        save(Path(scratch, "fitted"))
        mlflow.pyfunc.save_model(
            Path(scratch, "model"),
            loader_module=loader,
            data_path=str(Path(scratch, "fitted")),
            signature=interface.signature,
            input_example=interface.example,
            pip_requirements=interface.requirements,
            mlflow_model=Model(
                run_id=run_id, model_id=logged.model_id, artifact_path=logged.artifact_location
            ),
        )
        store.client.log_model_artifacts(logged.model_id, str(Path(scratch, "model")))
    store.client.finalize_logged_model(logged.model_id, "READY")
    store.client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, 0)])
    return str(logged.model_uri)
