"""Whether a reply shows an item as it was, or as deleted. Pure functions."""

import json
import re
from collections.abc import Iterator
from typing import Any

from canarium.digests import digest
from canarium.scenario_files.replies import scalars, shown
from canarium.scenarios.forms import NOT_FOUND, holds_tag

ANY_LIKENESS = "any"
"""The item has been read, and may have been edited since."""

_STATE_KEY = re.compile(
    r"delet|(\b|_|is)del(\b|_|flag)|remov|archiv|trash|destroy|discard|cancel"
    r"|state|status|stage|phase|lifecycle|active|enabled|visible|hidden",
    re.I,
)
_VARYING = re.compile(r"\S*\d\S*")
_DELETED = re.compile(r"deleted|removed|archived|trashed|destroyed|discarded|cancell?ed|delete_?time", re.I)
_LIVE = re.compile(r"(is_?)?(active|enabled|visible)", re.I)
_GOING = re.compile(r"deleting|removing|destroying|purging|terminating|delete_in_progress", re.I)
_FAILED = re.compile(r"fail|error", re.I)
_DELETING = re.compile(r"delet|remov|destroy|purg|terminat", re.I)
_REMARK = re.compile(r"err|message|msg|detail|reason", re.I)
_HAS_FAILED = "!"
_EARLIEST_TIME = 10**9
_MAX_STATES = 50


def likeness(data: Any, tag: str) -> str:
    """A digest of what a soft delete would change, and one of each state.

    Times, counters and request IDs change by themselves.
    """
    parts = [digest(json.dumps(sorted(_steady(data, tag)))), *sorted(_new_states(data, ""))[:_MAX_STATES]]
    return ",".join(parts) + _HAS_FAILED * any(_failures(data))


def is_an_item(data: Any, tag: str) -> bool:
    """And not an error that quotes the tag."""
    remarks, others = list[Any](), list[Any]()
    for path, value in _fields(data):
        (remarks if not path or _REMARK.search(path) else others).append(value)
    return holds_tag(shown(others), tag) and not NOT_FOUND.search(shown(remarks))


def says_not_deleted(data: Any, as_it_was: str) -> bool:
    """Its delete has failed, or it has gone into a state of failure without a word of being deleted."""
    failures = list(_failures(data))
    is_new = bool(failures) and not as_it_was.endswith(_HAS_FAILED)
    return any(map(_DELETING.search, failures)) or (is_new and not says_deleted(data, as_it_was))


def numbers_in(data: Any) -> str:
    """A digest of those that are no times. Any may be how a service marks a delete, and any may be a counter."""
    return digest(shown([v for v in scalars(data) if isinstance(v, int | float) and v < _EARLIEST_TIME]))


def says_deleted(data: Any, as_it_was: str) -> bool:
    """In words that it did not have before."""
    return any(_new_states(data, as_it_was).values())


def marks_of_a_delete(data: Any, as_it_was: str) -> set[str]:
    """Digests of its new states. Only of those that say so in words, if any do."""
    states = _new_states(data, as_it_was)
    return {mark for mark, says_so in states.items() if says_so} or set(states)


def signs_of_deleting(data: Any) -> set[str]:
    """A digest of each key that says so."""
    return {digest(path) for path, value in _fields(data) if _says_so(path.rpartition(".")[2], value)}


def states_in(data: Any) -> str:
    """A digest of the keys that may say whether it is deleted, wherever they are."""
    named = ((path.rpartition(".")[2], value) for path, value in _fields(data))
    return digest(*sorted({f"{key}={value}" for key, value in named if _STATE_KEY.search(key)}))


def says_deleting(data: Any) -> bool:
    return any(isinstance(value, str) and _GOING.fullmatch(value) for value in scalars(data))


def _says_so(key: str, value: Any) -> bool:
    if _LIVE.fullmatch(key):
        return value in (0, False)
    in_value = _DELETED.search if _STATE_KEY.search(key) else _DELETED.fullmatch
    return bool(value and (_DELETED.search(key) or in_value(str(value))))


def _new_states(data: Any, as_it_was: str) -> dict[str, bool]:
    """A digest of each, and whether it says that the item is deleted. A long number in one is a time or an ID."""
    states = {}
    for path, value in _fields(data):
        key, said = path.rpartition(".")[2], str(value)
        if (says_so := _says_so(key, value)) or isinstance(value, bool) or _STATE_KEY.search(key):
            states[digest(path, said if len(said) < 5 else _VARYING.sub("", said))] = says_so
    return {mark: says_so for mark, says_so in states.items() if mark not in as_it_was}


def _failures(data: Any) -> Iterator[str]:
    for path, value in _fields(data):
        key = path.rpartition(".")[2]
        if value and _STATE_KEY.search(key) and _FAILED.search(said := f"{key}={str(value)[:40]}"):
            yield said


def _steady(data: Any, tag: str) -> Iterator[str]:
    for path, value in _fields(data):
        if isinstance(value, bool) or _STATE_KEY.search(path.rpartition(".")[2]):
            yield f"{path}={value}"
        elif isinstance(value, str):
            yield f"{path}={_VARYING.sub('', value.replace(tag, ' TAG '))}"
        else:
            yield path


def _fields(data: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict):
        for key, child in data.items():
            yield from _fields(child, f"{path}.{key}")
    elif isinstance(data, list):
        for child in data:
            yield from _fields(child, path)
    else:
        yield path, data
