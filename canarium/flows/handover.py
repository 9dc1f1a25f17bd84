"""Passing text to the owner's other processes through a socket, so that no file holds it."""

import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

_PATIENCE_SECONDS = 5
_LONGEST_ADDRESS = 100


class _Server(socketserver.UnixStreamServer):
    request_queue_size = socket.SOMAXCONN


@contextmanager
def offering(path: Path, text: str) -> Iterator[None]:
    """Some file systems hold no sockets. Nothing is offered then."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with suppress(OSError):
                self.request.sendall(text.encode())

    with ExitStack() as stack:
        with suppress(OSError), _short(path) as address:
            server = stack.enter_context(_Server(address, Handler))
            stack.callback(path.unlink, missing_ok=True)
            path.chmod(0o600)
            threading.Thread(target=server.serve_forever, name="canarium-handover", daemon=True).start()
            stack.callback(server.shutdown)
        yield


def fetch(path: Path) -> str:
    """Raises `OSError` if nothing is offered there."""
    with socket.socket(socket.AF_UNIX) as connection, _short(path) as address:
        connection.settimeout(_PATIENCE_SECONDS)
        connection.connect(address)
        with connection.makefile(encoding="utf-8") as received:
            return received.read()


@contextmanager
def _short(path: Path) -> Iterator[str]:
    if len(bytes(path)) <= _LONGEST_ADDRESS:
        yield str(path)
        return
    with TemporaryDirectory() as folder:
        (link := Path(folder, "s")).symlink_to(path.parent.absolute())
        yield str(link / path.name)
