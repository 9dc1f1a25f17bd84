"""A small HTTP server on loopback, which can also misbehave below the level of HTTP."""

import json
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    """The path and query as sent, still escaped."""
    headers: Mapping[str, str]
    """Names are in lower case."""
    body: bytes = b""

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class Response:
    status: int = 200
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)


class Silence(Enum):
    """Ways of not answering."""

    DROP = auto()
    HANG = auto()
    DRIP = auto()


def json_response(value: object, status: int = 200, headers: Mapping[str, str] = {}) -> Response:
    return Response(status, json.dumps(value).encode(), {"Content-Type": "application/json", **headers})


class FakeServer:
    """Serves `handle` on a free loopback port for the length of a `with` block."""

    url: str
    port = 0

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.stopping = threading.Event()

    def handle(self, request: Request) -> Response | Silence:
        raise NotImplementedError

    def __enter__(self) -> Self:
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, fake: FakeServer) -> None:
        super().__init__(("127.0.0.1", fake.port), _Handler)
        self.fake = fake


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def __getattr__(self, name: str) -> Any:
        if name.startswith("do_"):
            return self._answer
        raise AttributeError(name)

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _answer(self) -> None:
        fake, length = self.server.fake, int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(body) < length or fake.stopping.is_set():
            self.close_connection = True
            return
        request = Request(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        fake.requests.append(request)
        answer = fake.handle(request)
        if isinstance(answer, Response):
            self.send_response(answer.status)
            for name, value in {**answer.headers, "Content-Length": str(len(answer.body))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body)
            return
        self.close_connection = True
        if answer is Silence.HANG:
            self.rfile.read(1)  # Until the client gives up.
        elif answer is Silence.DRIP:
            self.wfile.write(
                b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n"
            )
            while not fake.stopping.wait(0.05):
                self.wfile.write(b" ")
