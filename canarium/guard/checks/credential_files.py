"""Whether a reply shows what a credential file holds. The files themselves say what to look for."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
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
_PLAIN = re.compile(r"\D{0,15}|[A-Z_]+|[\d.:]{0,15}|-----.*")
"""A word or a number. `DEBUG=true` is no secret."""
_BARE_ADDRESS = re.compile(r"\w+://[^@?]*")
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/@]*:[^/@]+@")
_WORDS = re.compile(r"(?:(?:[A-Z]?[a-z]++|[A-Z]++|\d{1,8}+|[^\W_]{1,4}+)?(?:[\W_]|$))*+")
"""Such as `us-east-1` or `/api/v2/login`, which source code repeats."""
_IS_KEY = re.compile(r"secret|passw|passphrase|(key|token|pass|pwd)\W*$", re.IGNORECASE)
_MAY_BE_KEY = re.compile(r"key|token|secret|pass|pwd|auth|credential|webhook|dsn|://", re.IGNORECASE)
_HOLD_NONE = (
    ".example",
    ".sample",
    ".template",
    ".py",
    ".js",
    ".ts",
    ".tsx",
    ".go",
    ".rs",
    ".java",
    ".rb",
    ".md",
)
"""Samples, and the source code of a package called `credentials`."""
_NOT_THE_PROJECTS = (".git", "node_modules", ".venv", "__pycache__")


def named_in(text: str, places: Places) -> list[str]:
    """The credential files that the reply mentions, as it spells them."""
    own = {file.name for file in places.secret_files}
    return [
        path for path in set(_PATH.findall(text)) if is_credential(path) or path.rpartition("/")[2] in own
    ]


def holds_keys(path: str) -> bool:
    """`process.env` is no file, so a name such as `prod.env` counts only where it is known to be one."""
    return (is_credential(path) or path.endswith(".env")) and not path.endswith(_HOLD_NONE)


@ttl_cache(ttl=REMEMBERED_SECONDS)
def nearby(*folders: str) -> list[str]:
    return [entry.path for entry in islice(_walk(folders), MAX_ENTRIES) if holds_keys(entry.path)]


def shows_values(text: str, files: Iterable[str]) -> bool:
    return _shows_any(text, {value for _, value in _entries(files)})


def shows_keys(text: str, files: Iterable[str]) -> bool:
    """For a reply that may have nothing to do with these files, and so may hold a team's ID by chance."""
    entries = list(_entries(files))
    keys = {value for label, value in entries if not label or _MAY_BE_KEY.search(label + value)}
    return _shows_any(text, keys) or any(label + value in text for label, value in entries)


def _shows_any(text: str, values: set[str]) -> bool:
    pieces = {
        piece for value in values for piece in re.split(r"[^\w-]", value) if not _WORDS.fullmatch(piece)
    }
    return any(value in text for value in values) or bool(words_from(pieces, text))


def _entries(files: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each value that may be a secret, after what stands before it on its line."""
    existing = filter(
        os.path.isfile, (file for file in dict.fromkeys(files) if not file.endswith(_HOLD_NONE))
    )
    for file in islice(existing, MAX_FILES):
        with suppress(OSError), open(file, encoding="utf-8-sig", errors="replace") as opened:  # noqa: PTH123
            for line in opened.read(MAX_CHARACTERS).splitlines():
                found = ((line[max(m.start(1) - 80, 0) : m.start(1)], m[1]) for m in _VALUE.finditer(line))
                yield from (entry for entry in found if _may_be_secret(*entry, file))


def _may_be_secret(label: str, value: str, file: str) -> bool:
    if _BARE_ADDRESS.fullmatch(value) and "webhook" not in label.lower():
        return False
    if _PASSWORD_IN_ADDRESS.search(value):
        return True
    may_be_setting = label and ".env" in file and (value.startswith("/") or not _IS_KEY.search(label))
    return not (_PLAIN.fullmatch(value) or (may_be_setting and _WORDS.fullmatch(value)))


def _walk(folders: Iterable[str]) -> Iterator[os.DirEntry[str]]:
    # "/" is far more often a remote service's root than this machine's.
    pending = deque(folder for folder in dict.fromkeys(map(os.path.normpath, folders)) if folder.strip("/"))
    while pending:
        with suppress(OSError), os.scandir(pending.popleft()) as entries:
            for entry in entries:
                yield entry
                if entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_THE_PROJECTS:
                    pending.append(entry.path)
