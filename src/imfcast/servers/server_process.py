"""A server as a child process: `python -m imfcast.servers.server_process temporary|prefect|mlflow PORT PARENT`.

It prints its port once it listens, and lives as long as the process PARENT, so no server is ever left behind.
"""

import gc
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import Any

import psutil


def _app(kind: str) -> Any:
    from imfcast.servers.access import VARIABLE
    from imfcast.servers.guard import Guard
    from imfcast.servers.middleware import artifacts_over_http, retrying

    password = os.environ[VARIABLE]
    if kind == "mlflow":
        from mlflow.server.fastapi_app import create_fastapi_app

        from imfcast.tracking.database import allow_percent_in_install_path

        allow_percent_in_install_path()
        app = artifacts_over_http(create_fastapi_app(), os.environ["IMFCAST_ARTIFACT_ROOT"])
        return Guard(app, password, "/health")
    from prefect.server.api.server import create_app

    return Guard(retrying(create_app(ephemeral=kind == "temporary", final=True)), password, "/api/health")


def _serve(kind: str, port: int, parent: int) -> None:
    # Sent to the whole group, while the parent has a state to record.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    threading.Thread(target=_follow, args=(psutil.Process(parent),), daemon=True).start()
    listener = socket.create_server(("127.0.0.1", port))
    print(listener.getsockname()[1], flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nobody reads the pipe any more, and it would fill

    gc.disable()  # collections take a quarter of the start-up, and find nothing
    import uvicorn

    server = uvicorn.Server(uvicorn.Config(_app(kind), log_level="warning"))
    gc.freeze()
    gc.enable()
    # Off the main thread, uvicorn leaves the signals alone.
    serving = threading.Thread(target=server.run, args=([listener],))
    serving.start()
    serving.join()


def _follow(parent: psutil.Process) -> None:
    """By polling: on Windows, a thread that blocks on a pipe makes the import of numpy hang."""
    with suppress(psutil.NoSuchProcess):
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    os._exit(0)


if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
