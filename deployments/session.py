"""Everything that must be in place while a flow runs from the command line."""

import gc
import importlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from imfcast.deployments.prefect_server import local_server, users_api_url
from imfcast.errors import ServiceError
from imfcast.workspace.home import Workspace


@contextmanager
def prefect_session(workspace: Workspace, flow_module: str) -> Iterator[None]:
    """Point Prefect at the user's server, or else at a temporary one, which starts while the flow imports."""
    with ExitStack() as exits:
        url, wait = users_api_url(), None
        if url is None:
            url, wait = exits.enter_context(local_server(workspace))
        gc.disable()  # collections take a quarter of the imports' time, and find nothing
        importlib.import_module(flow_module)
        gc.freeze()
        gc.enable()
        from prefect.client.orchestration import get_client
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker
        from prefect.settings import PREFECT_API_URL, temporary_settings

        exits.enter_context(temporary_settings({PREFECT_API_URL: url}))
        if wait:
            wait()
        else:
            with get_client(sync_client=True) as client:
                if error := client.api_healthcheck():
                    raise ServiceError(
                        f"Your Prefect server at {url} does not answer ({error}). Start it, or unset "
                        "PREFECT_API_URL in your environment or Prefect profile."
                    )
        exits.callback(APILogWorker.drain_all, 5)
        exits.callback(EventsWorker.drain_all, 5)
        yield
