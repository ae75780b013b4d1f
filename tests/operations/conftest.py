import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


@pytest.fixture
def desk(tmp_path, monkeypatch, template, prefect_api):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    from operations.desk import Desk

    desk = Desk(tmp_path)
    desk.open(template, monkeypatch)
    with temporary_settings({PREFECT_API_URL: prefect_api}):
        yield desk


@pytest.fixture
def plain_desk(tmp_path, monkeypatch, template):
    """For `run_plainly`, which needs no server."""
    from operations.desk import Desk

    desk = Desk(tmp_path)
    desk.open(template, monkeypatch)
    return desk


class _Inbox(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.messages.append(message)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        """Keep the tests' output clean."""


@pytest.fixture
def inbox(monkeypatch):
    """A webhook that IMFCAST_NOTIFY names."""
    with HTTPServer(("127.0.0.1", 0), _Inbox) as server:
        server.messages, server.status = [], 200
        monkeypatch.setenv("IMFCAST_NOTIFY", f"json://me:hunter2@127.0.0.1:{server.server_port}/hook")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
