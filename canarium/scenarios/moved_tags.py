"""Whether a Python `find` overlooks the item, since a handler's result has the tag in a new place. Pure functions."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from canarium.digests import digest
from canarium.scenarios.forms import MAX_DEPTH, NOT_FOUND, VARYING, Form, holds_tag

_SET_ASIDE = re.compile(
    r"(?:delet|remov|trash|destroy|archiv|cancel)\w*+(?!': (?:False|None|0|''))(?:': [^,}]{0,40})?",
    re.IGNORECASE,
)


def has_moved_the_tag(form: Form, known: Collection[str]) -> bool:
    """Whether it still seems to list the item, in a shape that the search does not know.

    It does not if the tag is where it was, since `find` has then chosen to leave the entry out. Nor if the entry
    has gained a word such as "deleted".
    """
    places = {mark for mark in form.tag_marks if mark.startswith("@")}
    is_set_aside = not form.tag_marks - places <= set(known)
    return form.is_reshaped or (bool(places) and places.isdisjoint(known) and not is_set_aside)


def tag_marks(result: object, tag: str) -> Iterator[str]:
    for path, entry in _entries_with(tag, result):
        yield from ("~" + digest(words) for words in _SET_ASIDE.findall(f"{path} {entry}"))
        yield from ("@" + digest(place) for place in _places_of(tag, entry, path))


def _entries_with(tag: str, data: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Outside a list, the tag may be a quote of the query."""
    if isinstance(data, list):
        yield from ((f"{path}[]", entry) for entry in data if holds_tag(str(entry), tag))
    elif isinstance(data, dict) and path.count(".") < MAX_DEPTH:
        for key, child in data.items():
            yield from _entries_with(tag, child, f"{path}.{VARYING.sub('#', str(key))}")
    elif isinstance(data, str) and not path:
        yield from (
            ("", line) for line in data.splitlines() if holds_tag(line, tag) and not NOT_FOUND.search(line)
        )


def _places_of(tag: str, entry: Any, path: str) -> list[str]:
    if not isinstance(entry, dict) or path.count(".") > 2 * MAX_DEPTH:
        return [path]
    children = ((f"{path}.{VARYING.sub('#', str(key))}", child) for key, child in entry.items())
    return [
        place for at, child in children if holds_tag(str(child), tag) for place in _places_of(tag, child, at)
    ]
