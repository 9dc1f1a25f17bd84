"""Enforce a deadline on whatever sockets a client library opens.

A library's own timeout restarts with every byte, so a server that drips defeats it, and a thread that is
merely abandoned can still write after cleanup has looked. Shutting the socket down has neither fault.
To work for any library, a plugin's included, `socket.socket.__init__` is wrapped for as long as a call is under way.
Sockets that the host program makes meanwhile pass through untouched.
"""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any
from weakref import ref

from canarium.clients.deadline import Deadline

_active: ContextVar[tuple["Sockets", ...]] = ContextVar("canarium_sockets", default=())


class Sockets:
    """The sockets that one set of clients has opened."""

    def __init__(self) -> None:
        self._opened: list[ref[socket.socket]] = []
        self.were_cut = False

    @contextmanager
    def until(self, deadline: Deadline) -> Iterator[None]:
        """Run a block whose connections are cut at the deadline, raising `TimedOut` or `Cancelled` then."""
        deadline.remaining()
        token = _active.set((*_active.get(), self))
        try:
            with _tap.opened(), deadline.watch(self._shut_down):
                yield
        except Exception:
            deadline.remaining()
            raise
        finally:
            _active.reset(token)
        # A cut connection can pass for the end of a reply, so nothing read after the deadline is believed.
        deadline.remaining()

    def _shut_down(self) -> None:
        self.were_cut = True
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


def is_in_call() -> bool:
    """Whether this code runs on behalf of one of Canarium's calls."""
    return bool(_active.get())


class _Tap:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._plain: Any = None

    @contextmanager
    def opened(self) -> Iterator[None]:
        self._count(+1)
        try:
            yield
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        with self._lock:
            if not self._users:
                self._plain = socket.socket.__init__
                socket.socket.__init__ = _noting(self._plain)  # type: ignore[method-assign]
            self._users += change
            if not self._users:
                socket.socket.__init__ = self._plain  # type: ignore[method-assign]


def _noting(initialise: Any) -> Any:
    def noted(opened: socket.socket, *arguments: Any, **options: Any) -> None:
        initialise(opened, *arguments, **options)
        for sockets in _active.get():
            sockets._opened.append(ref(opened))
            if sockets.were_cut:
                # Libraries that resend after a dropped connection must not get a new one.
                opened.close()
                raise TimeoutError

    return noted


_tap = _Tap()
