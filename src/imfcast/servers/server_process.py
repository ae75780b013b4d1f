"""A server as a child process: `python -m imfcast.servers.server_process temporary|prefect|mlflow PORT`.

It prints its port once it listens, and lives until its standard input closes. That happens however the parent
ends, so no server is ever left behind.
"""

import gc
import os
import signal
import socket
import sys
import threading
from typing import Any


def _app(kind: str) -> Any:
    if kind == "mlflow":
        from mlflow.server.fastapi_app import app

        return app
    from prefect.server.api.server import create_app

    return create_app(ephemeral=kind == "temporary", final=True)


def _serve(kind: str, port: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the parent still has a state to record
    threading.Thread(target=_follow_parent, daemon=True).start()
    listener = socket.create_server(("127.0.0.1", port))
    print(listener.getsockname()[1], flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nobody reads the pipe any more, and it would fill

    gc.disable()  # collections take a quarter of the start-up, and find nothing
    import uvicorn

    from imfcast.servers.guard import guarded

    server = uvicorn.Server(uvicorn.Config(guarded(_app(kind)), log_level="warning"))
    gc.freeze()
    gc.enable()
    # Off the main thread, uvicorn leaves the signals alone.
    serving = threading.Thread(target=server.run, args=([listener],))
    serving.start()
    serving.join()


def _follow_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(0)  # SQLite is safe against this, and an orderly stop takes seconds


if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]))
