"""Everything that must be in place while a flow runs from the command line."""

import gc
import importlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from imfcast.servers.prefect_server import local_server, require_server, users_api_url
from imfcast.workspace.home import Workspace
from imfcast.workspace.serving import served


@contextmanager
def prefect_session(workspace: Workspace, flow_module: str) -> Iterator[None]:
    """Point Prefect at the user's server, or `imfcast serve`'s, or a temporary one that starts during the import."""
    with ExitStack() as exits:
        url, wait = users_api_url() or served(workspace).prefect_api, None
        if url is None:
            url, wait = exits.enter_context(local_server(workspace))
        gc.disable()  # collections take a quarter of the imports' time, and find nothing
        importlib.import_module(flow_module)
        gc.freeze()
        gc.enable()
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker
        from prefect.settings import PREFECT_API_URL, temporary_settings

        exits.enter_context(temporary_settings({PREFECT_API_URL: url}))
        if wait:
            wait()
        else:
            require_server(url)
        exits.callback(APILogWorker.drain_all, 5)
        exits.callback(EventsWorker.drain_all, 5)
        yield
