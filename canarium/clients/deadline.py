"""Time budgets and cancellation that work on any thread."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from canarium.errors import Cancelled, TimedOut


class Cancellation:
    """A request to stop, shared by every deadline that should honour it."""

    def __init__(self) -> None:
        self.requested = False
        self._waiters: list[threading.Event] = []

    def cancel(self) -> None:
        self.requested = True
        for waiter in list(self._waiters):
            waiter.set()

    @contextmanager
    def waking(self, waiter: threading.Event) -> Iterator[None]:
        """Set `waiter` if a cancel has come, or comes during the block."""
        self._waiters.append(waiter)
        try:
            if self.requested:
                waiter.set()
            yield
        finally:
            self._waiters.remove(waiter)


class Deadline:
    """The moment by which some work must be over."""

    def __init__(self, seconds: float, cancellation: Cancellation | None = None) -> None:
        self._end = time.monotonic() + seconds
        self._cancellation = cancellation or Cancellation()

    @property
    def left(self) -> float:
        """Seconds to go; zero or less once the time is up."""
        return self._end - time.monotonic()

    def remaining(self) -> float:
        """A timeout for the next blocking call. Raises `Cancelled` or `TimedOut` if there is to be none."""
        if self._cancellation.requested:
            raise Cancelled
        if (left := self.left) <= 0:
            raise TimedOut
        return left

    def within(self, seconds: float) -> "Deadline":
        """A deadline that ends after `seconds`, or with this one if that is sooner."""
        return Deadline(min(seconds, self.left), self._cancellation)

    def sleep(self, seconds: float) -> None:
        """Wait, unless a cancel or the deadline comes first."""
        woken = threading.Event()
        with self._cancellation.waking(woken):
            woken.wait(min(seconds, self.remaining()))
        self.remaining()

    @contextmanager
    def watch(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Call `interrupt` from another thread if the time runs out, or a cancel comes, during the block."""
        woken, finished = threading.Event(), threading.Event()

        def wait() -> None:
            woken.wait(max(self.left, 0))
            if not finished.is_set():
                interrupt()

        watcher = threading.Thread(target=wait, name="canarium-deadline", daemon=True)
        with self._cancellation.waking(woken):
            watcher.start()
            try:
                yield
            finally:
                finished.set()
                woken.set()
                watcher.join()
