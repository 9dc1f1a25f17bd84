"""Work that goes one piece at a time, except that a piece may let others go ahead while it pauses."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

MAX_PAUSING = 16

ItemT = TypeVar("ItemT")


class Turns:
    """Not side by side, since a service may lose one of two writes that arrive together."""

    def __init__(self) -> None:
        self.begun = 0
        self._turn = threading.Lock()
        self._is_over = False

    def take(self, items: Sequence[ItemT], work: Callable[[ItemT], bool]) -> None:
        """Work on the items in order. No more are begun once `work` has returned False, or raised."""

        def take_next() -> None:
            with self._turn:
                if not self._is_over:
                    item, goes_on = items[self.begun], False
                    self.begun += 1
                    try:
                        goes_on = work(item)
                    finally:
                        self._is_over |= not goes_on

        with ThreadPoolExecutor(MAX_PAUSING, thread_name_prefix="canarium-turn") as pool:
            while not self._is_over and self.begun < len(items):
                # The first goes alone, so that no later item that hangs can keep it from ending, time after time.
                count = min(self.begun + 1, MAX_PAUSING, len(items) - self.begun)
                for job in [pool.submit(take_next) for _ in range(count)]:
                    job.result()

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For `work` to pause in."""
        self._turn.release()
        try:
            yield
        finally:
            self._turn.acquire()
