"""How much work one inspection may take."""

from collections.abc import Iterator
from contextlib import contextmanager

from canarium.guard.findings import Unreadable

MAX_COMMAND_BYTES = 128 * 1024
MAX_PATH_LENGTH = 4096
MAX_DEPTH = 64
MAX_STEPS = 300_000
# tree-sitter's recovery from an error takes time quadratic in the length of a pipeline.
MAX_PIPES = 4000


class Budget:
    """Counts steps and not seconds, so that a busy machine gives the same verdict."""

    def __init__(self) -> None:
        self._steps = 0
        self._depth = 0

    def spend(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise Unreadable

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.spend()
        self._depth += 1
        try:
            if self._depth > MAX_DEPTH:
                raise Unreadable
            yield
        finally:
            self._depth -= 1
