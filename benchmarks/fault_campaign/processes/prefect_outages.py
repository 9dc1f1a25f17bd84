"""A real Prefect server that can be killed, and a relay that can cut one installation off from it."""

import selectors
import socket
import socketserver
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from canarium.clients.deadline import Cancellation
from canarium.config.document import load_config
from canarium.flows.server import OwnServer


class Prefect(OwnServer):
    def __init__(self, folder: Path):
        folder.mkdir()
        (folder / "canarium.toml").touch()
        super().__init__(load_config(folder / "canarium.toml"), scheduling=False)
        self.outages: list[list[float]] = []
        self._turn = threading.Lock()

    def revive(self):
        with self._turn:
            if not self.is_alive:
                self.start(Cancellation())
                self.wait(Cancellation())
                if self.outages:
                    self.outages[-1][1] = time.time()

    def kill(self):
        # Never waits, since a provider's answer is held up meanwhile. A server that is starting is down anyway.
        if self._turn.acquire(blocking=False):
            if self.is_alive:
                self._child.kill()
                self._child.wait()
                self.outages.append([time.time(), float("inf")])
            self._turn.release()


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, prefect: Prefect):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.prefect, self.is_cut = prefect, False
        self.outages: list[list[float]] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def environment(self):
        url = f"http://127.0.0.1:{self.server_address[1]}/api"
        home = str(self.prefect.home.with_name("client"))
        return self.prefect.endpoint.settings | {"PREFECT_API_URL": url, "PREFECT_HOME": home}

    def cut(self):
        self.outages.append([time.time(), float("inf")])
        self.is_cut = True

    def mend(self):
        if self.is_cut:
            self.is_cut, self.outages[-1][1] = False, time.time()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        address = ("127.0.0.1", urlsplit(self.server.prefect.endpoint.api_url).port)
        with (
            suppress(OSError),
            socket.create_connection(address) as upstream,
            selectors.DefaultSelector() as selector,
        ):
            other = {self.request: upstream, upstream: self.request}
            for end in other:
                selector.register(end, selectors.EVENT_READ)
            while not self.server.is_cut:
                for end in (key.fileobj for key, _ in selector.select(0.2)):
                    if self.server.is_cut or not (data := end.recv(65536)):
                        return
                    other[end].sendall(data)
