"""What a failed try teaches. Each guess changes a resource's `Lessons`, and is kept only if it changes the draft."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from canarium.drafting.deciding import CHANGED
from canarium.drafting.drafts import Draft, Drafter
from canarium.drafting.listings import entries_in, expression
from canarium.drafting.operations import Input, Operation
from canarium.drafting.recipes import Lessons, Recipe
from canarium.drafting.schemas import Place, Schema
from canarium.drafting.steps import DraftStep
from canarium.drafting.values import NAMES, TAG, TEXTS
from canarium.drafting.words import plain, vocabulary
from canarium.errors import ActionError, ProviderError, UnexpectedReply, VerificationFailed

_NAME = r"""["'`\\]*([A-Za-z_]\w{0,60})["'`\\]*"""
_MISSING = (
    rf"{_NAME}\]?:? (?:field )?(?:is |are )?(?:a )?"
    r"(?:required|missing|mandatory|must not be|can(?:no|')t be (?:blank|empty))",
    rf"(?:missing|required)(?: required)? (?:field|parameter|property|argument|key)[^:\"'`]{{0,20}}:? ?{_NAME}",
    rf'{_NAME}: ?\[?"(?:this field is )?(?:required|missing)',
    rf'"missing", ?"loc": ?\["body",[^\]]*?{_NAME}\]',
)
_NOT_FIELDS = vocabulary("field fields is a the this value type msg body parameter error")
_WRONG_ID = (400, 404, 422, None)
_MAX_COMPLAINT = 4000


@dataclass(frozen=True)
class Heard:
    """One call of a try, and what came back. It is held in memory only."""

    step: DraftStep
    data: Any = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    error: ActionError | None = None
    complaint: str = field(default="", repr=False)

    @property
    def was_refused(self) -> bool:
        """The service understood who is asking, and would not do it as it was asked."""
        return isinstance(self.error, ProviderError | UnexpectedReply | VerificationFailed)


Guesses = Iterator[tuple[str, Lessons]]
"""Each is a note for the file, and the lessons with that one added."""


def mend(
    drafter: Drafter, draft: Draft, tag: str, calls: Sequence[Heard], *, has_passed: bool = False
) -> Draft | None:
    """The draft with the first guess that changes it, for each thing that it makes. None if nothing does."""
    mended = draft
    for recipe in draft.recipe.lineage():
        resource = recipe.resource
        own = [call for call in calls if call.step.recipe.resource is resource]
        tried = _Try(recipe, tag, own)
        for note, lessons in tried.pages() if has_passed else tried.guesses():
            drafter.lessons[resource] = replace(lessons, notes=list(dict.fromkeys([*lessons.notes, note])))
            candidate = drafter.redraft(draft.recipe.resource)
            if candidate and candidate.definition() != mended.definition():
                mended = candidate
                break
            drafter.lessons[resource] = recipe.lessons
    return None if mended is draft else mended


class _Try:
    def __init__(self, recipe: Recipe, tag: str, calls: Sequence[Heard]) -> None:
        self.recipe, self.lessons, self.kind = recipe, recipe.lessons, recipe.resource.noun
        self.mark = recipe.mark.replace(TAG, tag or TAG)
        self.calls = calls
        self.called = " ".join(self.kind)

    def _of(self, purpose: str) -> list[Heard]:
        return [call for call in self.calls if call.step.purpose == purpose]

    def guesses(self) -> Guesses:
        creates = self._of("create")
        if creates and creates[0].error:
            yield from self._refused(creates[0])
            return
        yield from self._shapes()
        yield from self.pages()
        for call in self.calls:
            if call.was_refused and call.step.purpose in ("list", "update", "delete"):
                yield from self._refused(call)
        if creates:
            yield from self._reads()
        lists = [call for call in self._of("list") if not call.error]
        is_unlisted = creates and self._of("list") and not any(self._place_in(e.data) for e in lists)
        for part in ("filter", "paging") if is_unlisted else ():
            yield self._without(part)

    def pages(self) -> Guesses:
        """Pages that the description does not mention. A try can pass without them, and a later run not."""
        headers = [pair for call in self._of("list") for pair in call.headers.items()]
        named = [name for name, value in headers if "next" in name.lower() and "/" in value]
        if named and not self.recipe.next and "paging" not in self.lessons.dropped:
            note = f"Mended: the {self.called} list has more pages, which a header names."
            yield note, replace(self.lessons, next_header=named[0])

    def _shapes(self) -> Guesses:
        """Replies that are laid out otherwise than the description says."""
        lessons = copy(self.lessons)
        lessons.replies = dict(lessons.replies)
        for call in self.calls:
            step, data = call.step, call.data
            if call.error or step.purpose in ("update", "delete"):
                continue
            seen, place = Schema.fitting(data), self._place_in(data)
            if step.purpose == "list":
                at = next((n for n, part in enumerate(place or ()) if isinstance(part, int)), None)
                if place and at is not None:
                    lessons.replies[step.operation] = seen
                    self._learn_item(lessons, _at(data, place[: at + 1]), place[at + 1 :])
                    lessons.entries = (
                        expression(place[:at]) if at or step.operation.method != "call" else None
                    )
                elif lessons.entries is None and entries_in(seen, self.kind) is not None:
                    lessons.replies[step.operation] = seen
            elif place or step.purpose == "create":
                lessons.replies[step.operation] = seen
                if place and lessons.item is None and (at := self._item_around(data, place)) is not None:
                    self._learn_item(lessons, _at(data, place[:at]), place[at:])
        yield f"Mended: the {self.called}'s replies are laid out otherwise than described.", lessons
        self.lessons = lessons  # That changed nothing by itself, but it shows which other fields there are.

    def _item_around(self, data: Any, place: Place) -> int | None:
        """How much of the way to the tag is envelope."""
        known = self.recipe.tag_at
        if place[-len(known) :] == known:
            return len(place) - len(known)
        return len(place) - 1 if place else None

    def _learn_item(self, lessons: Lessons, item: Any, tag_at: Place) -> None:
        if isinstance(item, dict):
            # A field that is empty is often left out, so the description's own text fields stay.
            texts = {name: "" for name in self.recipe.item.properties if plain(name) in TEXTS}
            texts |= {str(self.recipe.changed_at[0]): ""} if len(self.recipe.changed_at) == 1 else {}
            lessons.item = Schema.fitting(texts | item).with_words_of(self.recipe.item)
            lessons.tag_at = tag_at

    def _place_in(self, data: Any) -> Place | None:
        """Where a reply has this run's tag, in a field that is the item's own and not its parent's."""
        wanted = self.recipe.tag_at[-1:]
        places = [place for place, value in _leaves(data) if value == self.mark and "${" not in str(place)]
        own = [
            p
            for p in places
            if p[-1:] == wanted or not self.recipe.parents or plain(str(p[-1:])) in (*NAMES, *TEXTS)
        ]
        return min(own, key=lambda place: (len(place), place[-1:] != wanted), default=None)

    def _reads(self) -> Guesses:
        recipe, reads = self.recipe, self._of("read")
        answers = [e.data for e in [*reads, *self._of("list")] if not e.error and self._place_in(e.data)]
        if self._of("update") and answers and not any(CHANGED in json.dumps(data) for data in answers):
            yield self._without("update")
        if reads and recipe.read and not any(not e.error and self._place_in(e.data) for e in reads):
            if (key := recipe.keys.get(recipe.read.operation)) is not None:
                wrong = {(operation, key) for operation, place in recipe.keys.items() if place == key}
                note = f"Mended: `{expression(key)}` is not the ID by which a {self.called} is read."
                if any(e.error for e in reads) or all(isinstance(e.data, dict) for e in reads):
                    yield note, replace(self.lessons, wrong_keys=self.lessons.wrong_keys | wrong)
            # Only where nothing else was found at that address may the delete go unconfirmed.
            if key in (None, recipe.tag_at):
                yield self._without("read")

    def _refused(self, call: Heard) -> Guesses:
        if not call.was_refused or call.error is None:
            return
        recipe, lessons, step = self.recipe, self.lessons, call.step
        operation, complaint = step.operation, call.complaint[:_MAX_COMPLAINT]
        sent = next(request.values for request in recipe.requests() if request.operation is operation)
        if call.error.status not in (404, 405) and (missed := _missed(operation, sent, complaint, self.kind)):
            note = f"Mended: {operation} also needs {', '.join(f'`{each.name}`' for each in missed)}."
            yield (
                note,
                replace(
                    lessons,
                    required=lessons.required | {operation: [*lessons.required.get(operation, ()), *missed]},
                ),
            )
        if step.purpose == "create" and call.error.status not in (404, 405):
            blamed = [
                p for p, v in sent.items() if p[0] != "path" and "${" not in str(v) and _names(complaint, p)
            ]
            if blamed:
                note = f"The service refused the value that was made up for `{expression(blamed[0][1:])}`."
                yield note, replace(lessons, wrong_values=lessons.wrong_values | {blamed[0]})
        elif step.purpose == "update":
            yield self._without("update")
        elif step.purpose == "list":
            yield self._without("filter")
            yield self._without("paging")
        elif (
            step.purpose == "delete"
            and call.error.status in _WRONG_ID
            and (key := recipe.keys.get(operation))
        ):
            note = f"Mended: `{expression(key)}` is not the ID by which a {self.called} is deleted."
            yield note, replace(lessons, wrong_keys=lessons.wrong_keys | {(operation, key)})
            # An ID that no read takes could not be confirmed, which leaves the name.
            others = {
                (operation, (name,))
                for name in recipe.item.properties | (lessons.item or recipe.item).properties
            }
            yield (
                note,
                replace(lessons, wrong_keys=lessons.wrong_keys | others - {(operation, recipe.tag_at)}),
            )

    def _without(self, part: str) -> tuple[str, Lessons]:
        note = f"Mended: the {self.called}'s {part} did not work as described, and is left out."
        return note, replace(self.lessons, dropped=self.lessons.dropped | {part})


def _missed(
    operation: Operation, sent: Mapping[Place, Any], complaint: str, kind: tuple[str, ...]
) -> list[Input]:
    """The inputs that were not sent and that a refusal names."""
    holders = sorted(
        {(), *(place[1:end] for place in sent if place[0] == "body" for end in range(1, len(place)))}, key=str
    )
    offered = [*operation.parameters, *(each for inside in holders for each in operation.fields(inside))]
    unsent = [
        i for i in offered if i.schema.is_settable and not any(p[: len(i.place)] == i.place for p in sent)
    ]
    asked = {
        plain(m[1]): m[1] for pattern in _MISSING for m in re.finditer(pattern, complaint, re.IGNORECASE)
    }
    if missed := [each for each in unsent if plain(each.name) in asked]:
        return missed
    # Error bodies have keys of their own, such as "type" and "message", so only their prose counts.
    prose = re.sub(r'"\w+"\s*:|https?://\S+', " ", complaint)
    known = {
        *_NOT_FIELDS,
        *(plain(each.name) for each in offered),
        *(plain(str(place[-1])) for place in sent),
    }
    home = next(
        (place[:-1] for place, value in sent.items() if value == TAG and place[0] == "body"), ("body",)
    )
    home = home if operation.body else ("query",)
    undescribed = [
        Input((*home, name), Schema.of({"type": "string"}), True)
        for key, name in asked.items()
        if key not in known
    ]
    return (
        undescribed[:3]
        or [each for each in unsent if _names(prose, each.place) and plain(each.name) != "id"][:3]
    )


def _names(complaint: str, place: Place) -> bool:
    name = next(step for step in reversed(place) if isinstance(step, str))
    return plain(name) in {plain(word) for word in re.findall(r"\w+", complaint)}


def _leaves(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, dict | list) and len(place) < 8:
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(child, (*place, key))
    else:
        yield place, value


def _at(value: Any, place: Place) -> Any:
    for step in place:
        value = value[step]
    return value
