"""Finds the state folder in what a call returned.

A tool can reach it without naming it: by searching a folder above, through a link, or by a default of its
own. No look at the arguments can tell a search from a listing, but the reply shows what was reached.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic_core import to_jsonable_python

from canarium.evidence.store import DATABASE
from canarium.guard.checks.paths import Places, readings_of
from canarium.guard.masking import spellings_of
from canarium.guard.payloads import parts_of, texts_in
from canarium.guard.shell.limits import MAX_PATH_LENGTH

_TOKEN_KEY = re.compile(r"(token|secret|key|auth_string)$", re.I)
_SHORTEST_TOKEN = 8
_NAME = r"[\w.+-]+"
_GLOB = re.compile(r"^\S*\*\S*$|/\S*\*|\*\.\w+$|^\*[^*\s]")  # Neither `SELECT * FROM` nor **bold** prose.
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")


def kept_tokens(state_dir: Path) -> set[str]:
    """Every spelling of each token that is in the state folder unencrypted. They change, so they are read afresh."""
    found: set[str] = set()
    for file in (f"{state_dir}/serve.json", f"{state_dir}/prefect/login", *_files(f"{state_dir}/tokens")):
        with suppress(OSError), open(file, errors="replace") as opened:  # noqa: PTH123 - it runs for each call.
            # A login's user name is no secret.
            found.update(token.removeprefix("canarium:") for token in _tokens_in(opened.read()))
    return {spelling for token in found if len(token) >= _SHORTEST_TOKEN for spelling in spellings_of(token)}


def paths_among(texts: Iterable[str], places: Places) -> list[str]:
    """Each way of reading those that are short enough to be paths."""
    short = (text for text in texts if 0 < len(text) <= MAX_PATH_LENGTH and "\n" not in text)
    return [path for text in short for path in readings_of(text, places.home)]


def local_paths(paths: Iterable[str], starts: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each path, and what it names from each of the folders that it might start in."""
    for path in paths:
        yield from [(path, path)] if path.startswith("/") else ((path, f"{start}/{path}") for start in starts)


def folders_among(paths: Iterable[str], starts: Sequence[str]) -> list[str]:
    """Those of them that are folders on this machine, and for each glob the folder that it starts in."""
    return [
        (whole.partition("*")[0].rpartition("/")[0] or "/") if "*" in path else whole
        for path, whole in local_paths(paths, starts)
        if _GLOB.search(path) or os.path.isdir(whole)  # noqa: PTH112 - pathlib would double the cost.
    ]


def holds_state(folders: Iterable[str], state_dir: Path) -> bool:
    state = state_dir.resolve()
    return any(state.is_relative_to(Path(folder).resolve()) for folder in folders)


def text_of(reply: object) -> str:
    """Without colour codes, which a search puts in the middle of what it matched."""
    texts = texts_in(to_jsonable_python(reply, bytes_mode="base64", serialize_unknown=True))
    return _COLOUR.sub("", "\n".join(texts))


def shows_state(text: str, state_dir: Path) -> bool:
    """By the path of a file in it. The folder's name alone does not count: every listing from above has it."""
    if not (paths := re.findall(rf"{re.escape(state_dir.name)}((?:[/\\]+{_NAME})+)", text)):
        return False
    files = [DATABASE]
    with suppress(OSError):
        files += [file for folder in (state_dir, *state_dir.iterdir()) for file in _files(str(folder))]
    names = tuple({Path(file).name for file in files} - {".gitignore"})
    return any(name.startswith(names) for path in paths for name in re.findall(_NAME, path))


def _files(folder: str) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in entries if entry.is_file()]
    return []


def _tokens_in(text: str) -> Iterator[str]:
    try:
        document = json.loads(text)
    except ValueError:
        yield text.strip()
        return
    for table, _ in parts_of(document):
        if isinstance(table, dict):
            yield from (v for k, v in table.items() if isinstance(v, str) and _TOKEN_KEY.search(k))
