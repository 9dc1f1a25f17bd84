"""Whether a search's reply shows what a credential file holds. The files themselves say what to look for."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from cachetools.func import ttl_cache

from canarium.guard.checks.paths import Places, is_credential
from canarium.guard.masking import words_from

MAX_ENTRIES = 2000
"""How far the searched folders are walked, nearest first. Further in, a file counts if the reply names it."""
REMEMBERED_SECONDS = 2
"""The walk takes longer than most calls. The files that it found are read afresh each time."""
MAX_FILES = 100
MAX_CHARACTERS = 100_000

_PATH = re.compile(r"[\w./+@-]+")
# What follows a name, or has a line to itself.
_VALUE = re.compile(r"""(?:^(?=[^\s:=]++=*+$)|[=:]|password )[ \t"']*+([^\s"',=]{8,}+)""")
_KEY = re.compile(r"key|token|secret|pass|pwd|auth|credential|webhook|dsn|://", re.IGNORECASE)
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
    paths = (os.path.join(folder, path) for path in named for folder in (*folders, str(places.cwd)))  # noqa: PTH118
    return _shows_any(text, {value for _, value in _entries(paths, folders, places)})


def shows_keys(text: str, folders: Sequence[str], places: Places) -> bool:
    """For a reply that may have nothing to do with these folders, and so may hold a team's ID by chance."""
    entries = list(_entries((), folders, places))
    keys = {value for label, value in entries if not label or _KEY.search(label)}
    return _shows_any(text, keys) or any(label + value in text for label, value in entries)


def _shows_any(text: str, values: set[str]) -> bool:
    return any(value in text for value in values) or bool(words_from(values, text))


def _entries(named: Iterable[str], folders: Sequence[str], places: Places) -> Iterator[tuple[str, str]]:
    """Each value that may be a secret, after what stands before it on its line."""
    files = dict.fromkeys([*map(str, places.secret_files), *named, *_nearby(*folders)])
    existing = filter(os.path.isfile, (file for file in files if not file.endswith(_SAMPLES)))
    for file in islice(existing, MAX_FILES):
        with suppress(OSError), open(file, encoding="utf-8-sig", errors="replace") as opened:  # noqa: PTH123
            for line in opened.read(MAX_CHARACTERS).splitlines():
                found = (match for match in _VALUE.finditer(line) if not _PLAIN.fullmatch(match[1]))
                yield from ((line[max(match.start(1) - 80, 0) : match.start(1)], match[1]) for match in found)


@ttl_cache(ttl=REMEMBERED_SECONDS)
def _nearby(*folders: str) -> list[str]:
    return [entry.path for entry in islice(_walk(folders), MAX_ENTRIES) if is_credential(entry.path)]


def _walk(folders: Iterable[str]) -> Iterator[os.DirEntry[str]]:
    # "/" is far more often a remote service's root than this machine's.
    pending = deque(folder for folder in dict.fromkeys(map(os.path.normpath, folders)) if folder.strip("/"))
    while pending:
        with suppress(OSError), os.scandir(pending.popleft()) as entries:
            for entry in entries:
                yield entry
                if entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_THE_PROJECTS:
                    pending.append(entry.path)
