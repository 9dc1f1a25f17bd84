"""Enforce a deadline on whatever sockets a client library opens.

A library's own timeout restarts with every byte, so a server that drips defeats it, and a thread that is
merely abandoned can still write after cleanup has looked. Shutting the socket down has neither fault.
Python's audit events tell us of each new socket, so this works for any library that uses the `socket` module,
a plugin's included.
"""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from weakref import ref

from canarium.clients.deadline import Deadline

_active: ContextVar[tuple["Sockets", ...]] = ContextVar("canarium_sockets", default=())


class Sockets:
    """The sockets that one set of clients has opened."""

    def __init__(self) -> None:
        self._opened: list[ref[socket.socket]] = []
        self._cut = False

    @contextmanager
    def until(self, deadline: Deadline) -> Iterator[None]:
        """Run a block whose connections are cut at the deadline, raising `TimedOut` or `Cancelled` then."""
        deadline.remaining()
        _listen()
        token = _active.set((*_active.get(), self))
        try:
            with deadline.watch(self._shut_down):
                yield
        except Exception:
            deadline.remaining()
            raise
        finally:
            _active.reset(token)
        # A cut connection can pass for the end of a reply, so nothing read after the deadline is believed.
        deadline.remaining()

    def _shut_down(self) -> None:
        self._cut = True
        for reference in list(self._opened):
            if (opened := reference()) is not None:
                with suppress(OSError):
                    if opened.family in (socket.AF_INET, socket.AF_INET6):
                        # The base class's method, because a TLS socket's own would pull its state from
                        # under the thread that is reading.
                        socket.socket.shutdown(opened, socket.SHUT_RDWR)


@contextmanager
def bounded(deadline: Deadline) -> Iterator[None]:
    """Enforce `deadline` on a block that opens and closes its own connections."""
    with Sockets().until(deadline):
        yield


@cache
def _listen() -> None:
    sys.addaudithook(_on_audit_event)


def _on_audit_event(event: str, arguments: tuple[object, ...]) -> None:
    if event == "socket.__new__":
        if isinstance(opened := arguments[0], socket.socket):
            for sockets in _active.get():
                sockets._opened.append(ref(opened))
    elif event == "socket.connect" and any(sockets._cut for sockets in _active.get()):
        # Libraries that resend after a dropped connection must not get a new one.
        raise TimeoutError
