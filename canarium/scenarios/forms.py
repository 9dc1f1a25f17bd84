"""Whether a reply that lists nothing looks like one from a search that works. Pure functions.

A reply's *form* is a set of digests of its shape, so it can be stored without storing what a provider said.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from canarium.clients.decoding import decoded
from canarium.digests import digest
from canarium.errors import ActionError, ProviderError

MAX_MARKS = 200

MAX_DEPTH = 4
_MAX_PARTS = 40
_BARREN, _ALONE = "barren", "alone"

_TAG = re.compile(r"cnr[0-9a-f]{24}")
VARYING = re.compile(r"[\w-]*\d[\w-]*")
_ERROR_KEY = re.compile(
    r"err(ors?|code|msg)?([_-]?(code|message|description))?|exception|fault", re.IGNORECASE
)
_ERROR_PART = re.compile(f"{_ERROR_KEY.pattern}|message|code|status|reason|details?|ok", re.IGNORECASE)
_CUT_SHORT_KEY = re.compile(r"timed_?out|(incomplete|partial)_?(results?|search)?", re.IGNORECASE)
_ERROR_LINE = re.compile(
    r"\W*(\w*(error|exception)|fatal|failed|failure|traceback|unauthori[sz]ed|forbidden)\b\s*([:!.(\]-]|\d|$)"
    r"|\W*(your )?(session|token|login) (has |is )?(expired|invalid)",
    re.IGNORECASE,
)
_TOMBSTONE = re.compile(r"(delet|remov|trash|destroy)\w*+(?!': (False|None))", re.IGNORECASE)
NOT_FOUND = re.compile(
    r"not[ _-]?found|no such|does(n't| not) exist|ENOENT|no (\w+ ){1,2}found", re.IGNORECASE
)
_COMPLAINT = re.compile(
    r"error|exception|fatal|fail|could ?n.?t|can ?n?.?t\b|unable|refused|denied|time.{0,2}out|expired|unreachable"
    r"|unavailable|unauth|incomplete|not (logged|signed)|(command|host)\W+not found|no such host",
    re.IGNORECASE,
)
_LOST = re.compile(r"host|command", re.IGNORECASE)
_ACCEPTED = re.compile(
    r"accepted|(en)?queued|pending|scheduled|processing|in.?progress|deleting", re.IGNORECASE
)


@dataclass(frozen=True)
class Form:
    marks: frozenset[str]
    """Each is enough to know a reply by: its whole outline, one of its lines, the place of one of its lists."""
    alarms: frozenset[str] = frozenset()
    """The parts that read like an error."""
    is_recognised: bool = False
    """It lists things of the kind that is sought, so it needs no comparing."""
    is_bare: bool = False
    """It lists nothing, and has no text."""
    is_blank: bool = False
    """There is nothing in it at all, as when a gateway or a script breaks off."""
    is_text: bool = False
    is_error: bool = False
    """It can only be an error."""
    hides_tag: bool = False
    """The tag is in an entry that did not match."""
    is_reshaped: bool = False
    """That entry lacks a key that is sought, and does not say that it was deleted."""
    tag_marks: frozenset[str] = frozenset()
    """Of a result's entries that hold the tag: where it is in them, and their words of deleting."""

    @property
    def is_barren(self) -> bool:
        """It lists nobody's items."""
        return _BARREN in self.marks

    @property
    def lists_strangers(self) -> bool:
        return bool(self.marks) and self.marks.isdisjoint({_ALONE, _BARREN})


HOLLOW = "hollow"
"""The mark of an empty body or `{}`, which a gateway may send as well as a service."""
VOID = "void"
"""The mark of an HTTP 200 without a body."""
FORBIDDEN = Form(frozenset({"forbidden"}))
"""The service refused a read by the tag, as some do for whatever does not exist."""
MISSING = Form(frozenset({"missing", _BARREN}))
"""The service said that there is no such container or item."""


def missing_form(status: int | None, body: Any, media_type: str = "") -> Form:
    """A gateway that has lost its route answers 404 too, but seldom in the way that the service does."""
    if status != 404 or (isinstance(body, dict | list) and list(body) != ["message"]):
        return MISSING
    if not isinstance(body, str):
        manner = "message"
    elif text := body.strip().lower():
        manner = "page" if "<html" in text[:200] else "xml" if text.startswith("<") else "text"
    else:
        manner = digest(media_type.partition(";")[0].lower())
    return Form(frozenset({f"missing {manner}", _BARREN}))


def refusal_form(error: ActionError) -> Form:
    """Of an error that `says_not_found`."""
    return missing_form(error.status, decoded(error.detail.removeprefix(f"HTTP {error.status}: ")))


def says_not_found(error: ActionError) -> bool:
    if error.status is not None:
        return error.status in (404, 410)
    # MCP tools and commands have no status to say it with.
    return isinstance(error, ProviderError) and bool(NOT_FOUND.search(error.detail[:2000]))


def complaints(output: str) -> frozenset[str]:
    """The lines of a command's output that tell of trouble, and not merely of a missing item."""
    lines = (line for line in _lines(output)[-_MAX_PARTS:] if _COMPLAINT.search(line))
    return frozenset("!" + digest(line) for line in lines if _LOST.search(line) or not NOT_FOUND.search(line))


def says_accepted(reply: Any, tag: str) -> bool:
    """As a 202 does. A reply that repeats the item may give that item's own status."""
    if not isinstance(reply, dict) or holds_tag(str(reply), tag):
        return False
    parts = [reply, *(child for child in reply.values() if isinstance(child, dict))]
    return any(_ACCEPTED.fullmatch(str(part.get(key))) for part in parts for key in ("status", "state"))


def holds_tag(text: str, tag: str) -> bool:
    """In any case, but not as the start of a longer word, which is someone else's."""
    text = text.lower()
    return any(not rest[:1].isalnum() for rest in text.split(tag)[1:])


def listing_form(
    data: Any, listed: Sequence[Any] | None, matched: Sequence[Any], where: Any, tag: str
) -> Form:
    """The form of one page. It may lack its list; of the `listed` entries, those in `matched` are the run's."""
    entries = listed or []
    ours = {id(entry) for entry in matched}
    others = [entry for entry in entries if id(entry) not in ours]
    if isinstance(data, dict) and len(data) == 1 and isinstance(text := next(iter(data.values())), str):
        data = (
            data if _ERROR_KEY.fullmatch(next(iter(data))) or entries == [data] else text
        )  # As MCP wraps text.
    # Entries that an expression has cut out of text have the right keys whatever the text says.
    is_text = isinstance(data, str)
    is_blank = is_text and not data.strip()
    is_recognised = (
        not is_text
        and isinstance(where, dict)
        and any(isinstance(e, dict) and all(e.get(key) is not None for key in where) for e in entries)
    )
    marks, alarms = set(_marks(data)), frozenset(_alarms(data))
    doubts = [
        *_envelope_alarms(data, {id(entry) for entry in entries}, has_list=listed is not None),
        *_entry_alarms(others),
    ]
    has_list = any(mark.startswith("[") for mark in marks)
    if not matched and (not entries or (is_text and not _TAG.search(data.replace(tag, "")))):
        marks.add(_BARREN)
    elif matched and not others:
        marks.add(_ALONE)
    if is_blank or data == {}:
        marks.add(HOLLOW)
    is_one_message = isinstance(data, dict) or (isinstance(data, str) and "\n" not in data.strip())
    return Form(
        frozenset(marks),
        alarms.union(doubts),
        is_recognised=is_recognised,
        is_reshaped=has_list and any(_is_reshaped(entry, where, tag) for entry in others),
        is_bare=not entries and (isinstance(data, dict) or not data),
        is_blank=is_blank,
        is_text=is_text,
        is_error=bool(alarms)
        and is_one_message
        and not (has_list or matched or is_recognised or NOT_FOUND.search(str(data)[:2000])),
        # A lone message may quote the query, as in "Nothing matches cnr…".
        hides_tag=(has_list or is_recognised or (is_text and tag not in str(others)))
        and holds_tag(str(others), tag),
    )


def result_form(result: object) -> Form:
    """The form of what a handler returned to a Python `find`, which has judged its shape itself."""
    children = result.values() if isinstance(result, dict) else ()
    doubts = [alarm for child in children if isinstance(child, list) for alarm in _entry_alarms(child)]
    # Empty text is an answer only from a handler that answers in text.
    is_blank = isinstance(result, str) and not result.strip()
    return Form(
        frozenset({type(result).__name__}), frozenset([*_alarms(result), *doubts]), is_recognised=not is_blank
    )


def marks_of(forms: Sequence[Form]) -> set[str]:
    marks = {mark for form in forms for mark in form.marks | form.alarms | form.tag_marks}
    # A page with only our item on it says nothing of the pages that are full of other people's.
    return marks if all(form.marks & {_ALONE, _BARREN} for form in forms) else marks - {_ALONE}


def marks_of_a_control(forms: Sequence[Form], none: set[str]) -> set[str]:
    """Of a look that showed an item, and `none` of one that did not."""
    # Its pages without entries may be faults, so their shapes are left out.
    shown = marks_of(forms) & (marks_of([form for form in forms if not form.is_barren]) | {_BARREN})
    # Lines that stay beside the item are other people's, and not the service's way to say "none".
    has_strangers = all(form.is_text for form in forms) and bool(shown & none - {_BARREN, _ALONE})
    return shown | (none - {_BARREN} if has_strangers else none)


def is_working(form: Form, known: Collection[str]) -> bool:
    """`known` holds the marks of this search's answers at times when it worked."""
    if not form.alarms <= set(known):
        return False
    if form.is_recognised or any(mark in known for mark in form.marks - {_BARREN, _ALONE, HOLLOW, VOID}):
        return True
    # Some services leave an empty list out. If every answer so far had entries, that is new, and no fault.
    return form.is_bare and _ALONE in known and _BARREN not in known


def has_gone_blank(form: Form, known: Collection[str]) -> bool:
    """Whether it is empty, from a search that has had another way to say "none"."""
    return form.is_blank and _BARREN in known and not is_working(form, known)


def _is_reshaped(entry: Any, where: Any, tag: str) -> bool:
    if not (isinstance(entry, dict) and isinstance(where, dict)):
        return False
    lacks_key = not where.keys() <= entry.keys()
    return lacks_key and holds_tag(str(entry), tag) and not _TOMBSTONE.search(str(entry))


def _marks(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        places = sorted(set(_places(data, "", MAX_DEPTH)))
        yield digest("outline", *places)
        yield from [f"[{digest(place)}" for place in places if place.endswith("[]")][:_MAX_PARTS]
    else:
        lines = [line for line in _lines("" if data is None else str(data)) if line]
        yield digest("text", *lines)
        yield from (digest("line", line) for line in lines[:_MAX_PARTS])


def _places(data: Any, path: str, depth: int) -> Iterator[str]:
    if isinstance(data, list):
        yield f"{path}[]"
    elif isinstance(data, dict) and depth:
        yield f"{path}{{}}"
        for key, child in data.items():
            yield from _places(child, f"{path}.{VARYING.sub('#', str(key))}", depth - 1)
    else:
        yield path


def _lines(text: str) -> list[str]:
    return [VARYING.sub("#", line.strip()[:200]) for line in text.splitlines()]


def _alarms(data: Any) -> Iterator[str]:
    if isinstance(data, list) and len(data) == 1 and isinstance(data[0], str):
        yield from _alarms(data[0])
    elif isinstance(data, str):
        for line in data.strip().splitlines()[:3]:
            if _ERROR_LINE.match(line[:200]):
                yield "!" + digest(*_lines(line))
    elif isinstance(data, dict):
        for key, value in data.items():
            is_flag = key in ("ok", "success") and value is False
            is_status = key == "status" and value in ("error", "fail", "failed", "failure")
            if is_flag or is_status or (value and _ERROR_KEY.fullmatch(str(key))):
                yield "!" + digest(str(key), *_lines(str(value)))
            elif key in ("result", "message") and isinstance(value, str):
                yield from _alarms(value)


def _entry_alarms(entries: Sequence[Any]) -> Iterator[str]:
    """From entries that are an error in an item's place."""
    for entry in entries:
        if isinstance(entry, dict) and all(_ERROR_PART.fullmatch(str(key)) for key in entry):
            yield from _alarms(entry)


def _envelope_alarms(data: Any, entries: set[int], *, has_list: bool, depth: int = 0) -> Iterator[str]:
    """Word, around the entries and never in one, that the search failed or was cut short."""
    if id(data) in entries or depth > MAX_DEPTH:
        return
    children: Collection[Any] = ()
    if isinstance(data, dict):
        children = data.values()
        yield from ("!" + digest(key) for key in data if data[key] is True and _CUT_SHORT_KEY.fullmatch(key))
        if depth:  # Further in, a number under `errors` is more likely a statistic.
            yield from _alarms({key: value for key, value in data.items() if type(value) not in (int, float)})
    elif isinstance(data, list) and len(data) == 1 and not has_list:
        children = data
    for child in children:
        yield from _envelope_alarms(child, entries, has_list=has_list, depth=depth + 1)
