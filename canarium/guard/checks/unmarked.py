"""Finds the state folder, the config and credential files in arguments that no mark calls a path.

Most such text is no path at all, so it counts only if it has a telling name or leads somewhere on this machine.
"""

import os
import re
from collections.abc import Iterable, Iterator

from canarium.guard.checks.paths import PathRules, Use, readings_of
from canarium.guard.findings import Finding
from canarium.guard.shell.limits import MAX_PATH_LENGTH
from canarium.guard.shell.values import Value

_WORD = re.compile(r"""[^\s'"`=,;|&<>()\[\]@\0]+""")
# With no letter in it, as in ".*", a pattern is more likely a regular expression than aimed at any file.
_GLOB = re.compile(r"(?=\S*[*?[])(?=\S*\w)\S+")
_WEB_ADDRESS = re.compile(r"\s*https?://", re.I)


def check_values(texts: Iterable[str], rules: PathRules, *, writes: bool) -> Iterator[Finding]:
    """Judge each text as one path."""
    for path in _paths((text for text in texts if "\n" not in text), rules):
        # "credentials" alone is as likely a word to search for as a file on another machine.
        if _exists(path, rules) or (rules.is_telling(path) and re.fullmatch(r"\S*[./]\S*", path[:256])):
            yield from _judge(path, Use.READ, rules) & {Finding.STATE001, Finding.CRED001}
            if writes:
                yield from _judge(path, Use.WRITE, rules) & {Finding.STATE003}


def check_folders(texts: Iterable[str], rules: PathRules) -> Iterator[Finding]:
    """Judge each text of a write as a folder that it might move or copy, with the state folder in it."""
    for path in _paths((text for text in texts if "\n" not in text), rules):
        if _exists(path, rules) and Finding.STATE001 in _judge(path, Use.WRITE_TREE, rules):
            yield Finding.STATE005


def check_words(texts: Iterable[str], rules: PathRules) -> Iterator[Finding]:
    """Judge the paths that each text mentions. It may be prose, so none of them is blocked outright."""
    for path in _paths({word for text in texts for word in _WORD.findall(text)}, rules):
        if rules.is_telling(path):
            found = _judge(path, Use.READ, rules)
            if Finding.STATE001 in found:
                yield Finding.STATE004
            if Finding.CRED001 in found and _exists(path, rules):
                yield Finding.CRED001


def _paths(texts: Iterable[str], rules: PathRules) -> Iterator[str]:
    for text in texts:
        if 0 < len(text) <= MAX_PATH_LENGTH and not _WEB_ADDRESS.match(text):
            # An alphanumeric word has one reading, and most of a long text is such words.
            paths = [text] if text.isalnum() else readings_of(text, rules.places.home)
            for path in (path for path in paths if "\0" not in path):
                yield path
                if ("/" in path or path.startswith(".")) and _GLOB.fullmatch(path):
                    yield from rules.matches(path)


def _exists(path: str, rules: PathRules) -> bool:
    return os.path.lexists(os.path.join(rules.places.cwd, path))  # noqa: PTH118 - several times as fast.


def _judge(path: str, use: Use, rules: PathRules) -> set[Finding]:
    return set(rules.check(Value(path), use, [str(rules.places.cwd)]))
