"""Prefect's server as a child process: `python -m imfcast.deployments.prefect_process PORT temporary|full`.

It prints its port once it listens, and lives until its standard input closes. That happens however the parent
ends, so no server is ever left behind.
"""

import gc
import os
import signal
import socket
import sys
import threading


def _serve(port: int, temporary: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the parent still has a state to record
    threading.Thread(target=_follow_parent, daemon=True).start()
    listener = socket.create_server(("127.0.0.1", port))
    print(listener.getsockname()[1], flush=True)

    gc.disable()  # collections take a quarter of the start-up, and find nothing
    import uvicorn
    from prefect.server.api.server import create_app

    server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=temporary, final=True), log_level="warning"))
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
    _serve(int(sys.argv[1]), sys.argv[2] == "temporary")
