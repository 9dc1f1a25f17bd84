"""What a server may keep from one call to the next: where its shell is, and the files that it has reached."""

import posixpath
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

from canarium.guard.shell.values import UNKNOWN

_Position = tuple[str, str]
"""A folder, and the one that `cd -` returns to."""


class Trail:
    """Takes each `cd` at its word, unless its folder is missing. Can be shared between threads."""

    def __init__(self) -> None:
        self.credential_files: frozenset[str] = frozenset()
        """Those in the folders that it was given. An index or a pack of one may be read by a later call."""
        self._lock = threading.Lock()
        self._positions: set[_Position] = set()
        self._commands: list[Sequence[str]] = []

    def add(self, starts: Iterable[Path | None], moves: Sequence[str]) -> None:
        """Note the `cd`s of one command. Before the first, the shell is in one of `starts`."""
        with self._lock:
            folders = (str((start or Path()).absolute()) for start in starts)
            self._positions = self._positions or {(folder, folder) for folder in folders}
            self._commands.append(moves)

    def reach(self, credential_files: Iterable[str]) -> None:
        with self._lock:
            self.credential_files = self.credential_files.union(credential_files)

    def folders(self) -> list[Path]:
        with self._lock:
            # Followed only now, since a command may itself make the folder that it enters.
            for moves in self._commands:
                self._positions = {_after(position, moves) for position in self._positions}
            self._commands.clear()
            return [Path(folder) for folder, _ in self._positions]


def _after(position: _Position, moves: Sequence[str]) -> _Position:
    here, before = position
    for move in moves:
        here, before = before if move == "-" else posixpath.normpath(posixpath.join(here, move)), here
        if UNKNOWN in here or "*" in here or posixpath.isdir(here):
            position = here, before
    return position
