"""Running a stand-in server for the length of a `with` block."""

import socketserver
import threading


class LoopbackServer(socketserver.ThreadingTCPServer):
    """`calls` lists the requests. Each of `failures` spoils one, in turn, and `down` spoils all."""

    daemon_threads = True

    def __init__(self, handler, market):
        super().__init__(("127.0.0.1", 0), handler)
        self.market = market
        self.calls = []
        self.failures = []
        self.down = False
        self.stopping = threading.Event()
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def record(self, call):
        """Note a request, and return the failure that is due for it, if any."""
        with self._lock:
            self.calls.append(call)
            return "down" if self.down else self.failures.pop(0) if self.failures else None
