"""Whether a search's reply shows what a credential file holds. The files themselves say what to look for."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from canarium.guard.checks.paths import Places, is_credential
from canarium.guard.masking import words_from

MAX_ENTRIES = 2000
"""How far the searched folders are walked, nearest first. Further in, a file counts if the reply names it."""
MAX_FILES = 100
MAX_CHARACTERS = 100_000

_PATH = re.compile(r"[\w./+@-]+")
# What follows a name, or has a line to itself.
_VALUE = re.compile(r"""(?:^(?=[^\s:=]++=*+$)|[=:]|password )[ \t"']*+([^\s"',=]{8,}+)""", re.MULTILINE)
_PLAIN = re.compile(r"\D{0,15}|[A-Z_]+|[\d.:]{0,15}|-----.*|\w+://[^@?]*")
"""A word, a number or a bare address. `DEBUG=true` is no secret."""
_SAMPLES = (".example", ".sample", ".template")
_NOT_THE_PROJECTS = (".git", "node_modules", ".venv", "__pycache__")


def named_in(text: str, places: Places) -> list[str]:
    """The credential files that the reply mentions, as it spells them."""
    own = {file.name for file in places.secret_files}
    return [
        path for path in set(_PATH.findall(text)) if is_credential(path) or path.rpartition("/")[2] in own
    ]


def shows_values(text: str, named: Iterable[str], folders: Sequence[str], places: Places) -> bool:
    files = [
        *map(str, places.secret_files),
        *(os.path.join(folder, path) for path in named for folder in (*folders, str(places.cwd))),  # noqa: PTH118
        *(entry.path for entry in islice(_walk(folders), MAX_ENTRIES) if is_credential(entry.path)),
    ]
    existing = filter(os.path.isfile, (file for file in dict.fromkeys(files) if not file.endswith(_SAMPLES)))
    values = {value for file in islice(existing, MAX_FILES) for value in _values_in(file)}
    return any(value in text for value in values) or bool(words_from(values, text))


def _walk(folders: Iterable[str]) -> Iterator[os.DirEntry[str]]:
    # "/" is far more often a remote service's root than this machine's.
    pending = deque(folder for folder in dict.fromkeys(map(os.path.normpath, folders)) if folder.strip("/"))
    while pending:
        with suppress(OSError), os.scandir(pending.popleft()) as entries:
            for entry in entries:
                yield entry
                if entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_THE_PROJECTS:
                    pending.append(entry.path)


def _values_in(file: str) -> list[str]:
    with suppress(OSError), open(file, encoding="utf-8-sig", errors="replace") as opened:  # noqa: PTH123
        return [value for value in _VALUE.findall(opened.read(MAX_CHARACTERS)) if not _PLAIN.fullmatch(value)]
    return []
