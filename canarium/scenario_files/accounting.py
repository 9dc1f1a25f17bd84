"""The writes of an exercise that no `find` can account for, as far as the file shows. Pure functions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from canarium.config.yaml_values import Location
from canarium.digests import digest
from canarium.scenario_files.aiming import deletes
from canarium.scenario_files.family import Family
from canarium.scenario_files.format import NOTHING, Definition, Removal, Step
from canarium.scenario_files.templates import texts, variables
from canarium.scenario_files.writes import (
    CHANGES,
    kinds_made,
    made_ids,
    outline,
    resemblance,
    sends_tag,
    words,
)

REMEDY = (
    "Give it an entry under `items`, and name that in `makes`. "
    f"If it leaves nothing of its own, add `makes: {NOTHING}`."
)

_UNTAGGED = (
    f"this step writes without ${{tag}}, so no `find` can tell what it made. Add it, or `makes: {NOTHING}`."
)
_TAG = "${tag}"
_MUTATION = re.compile(r"\bmutation\b[^{]*\{\s*(?:\w+\s*:\s*)?(\w+)")
_CREATES = re.compile(r"(?<![a-zA-Z])(create|add|new|make|insert|INSERT)(?![a-z])|[a-z](Create|Add)(?![a-z])")
_OWN_TEXT = re.compile(
    r"-*(name|title|subject|summary|slug|display_?name|description|content|body|text)", re.IGNORECASE
)
_PATH_KEY = re.compile(r"path|file|filename|destination", re.IGNORECASE)
_PLURAL = re.compile(r"[a-z_-]+s")
_USED_UP = {
    "upload",
    "attachment",
    "media",
    "draft",
    "cart",
    "checkout",
    "session",
    "transaction",
    "job",
    "batch",
}
_DRY_RUN = re.compile(r"dry.?run|validate.?only", re.IGNORECASE)


@dataclass(frozen=True)
class Extra:
    """A step that seems to create something besides the item that `find` lists."""

    step: Step
    kind: str
    stands_alone: bool
    """Nothing in the file suggests that it is removed, by itself or with another item."""
    names_something_new: bool
    has_removal: bool
    """A step of cleanup seems to be for it."""
    verified_by: Step | None
    """The step of verify that seems to read it, and not the listed item."""


def unaccounted(definition: Definition) -> Iterator[tuple[Location, str]]:
    """The warnings of `canarium check`."""
    if definition.read_only or definition.is_declaration:
        return
    for (_, place, step), kinds in zip(definition.placed("exercise"), listed_kinds(definition), strict=True):
        if kinds is None and sends_tag(step):
            yield place, f"no `find` would list what this step may make. {REMEDY}"
        elif kinds is None:
            yield place, _UNTAGGED
        elif kinds and not step.makes and _is_elsewhere(step, definition.kinds[kinds[0]]):
            yield place, f"neither `find` nor `cleanup` goes where this step writes. {REMEDY}"


def listed_kinds(definition: Definition) -> Iterator[tuple[str, ...] | None]:
    """For each step of the exercise: the kind that lists its item, or no kind if it adds none.

    None if the file shows neither.
    """
    steps, made = definition.steps("exercise"), kinds_made(definition)
    listed = {} if definition.read_only else _listed(definition, made)
    for index, (step, kind) in enumerate(zip(steps, made, strict=True)):
        is_repeat = kind is not None and not step.makes and step.sent in (s.sent for s in steps[:index])
        if step.makes == NOTHING or step.only_reads or definition.read_only or is_repeat:
            yield ()
        elif kind is not None and (step.makes == kind or identity(step) == identity(listed[kind])):
            yield (kind,)
        elif kind is not None and step is _parent_of(listed[kind], steps, definition.kinds[kind]):
            yield ()
        else:
            yield () if _only_changes(step, steps[:index], definition) else None


def due_kinds(definition: Definition) -> Iterator[tuple[str, ...] | None]:
    """As `listed_kinds`, but for an earlier run, whose file may not have accounted for the step.

    One that writes where a listed one does adds one more of that kind. A parent cannot be found without its child.
    """
    steps, listed = definition.steps("exercise"), list(listed_kinds(definition))
    places = {
        (step.tool, identity(step)[0]): kinds for step, kinds in zip(steps, listed, strict=True) if kinds
    }
    children = _listed(definition, kinds_made(definition)).items()
    parents = [_parent_of(child, steps, definition.kinds[kind]) for kind, child in children]
    for step, kinds in zip(steps, listed, strict=True):
        if step in parents and step.makes != NOTHING:
            yield None
        else:
            yield places.get((step.tool, identity(step)[0])) if kinds is None else kinds


def extras(definition: Definition) -> Iterator[Extra]:
    """Also those that say `makes: nothing`."""
    steps = definition.steps("exercise")
    if definition.read_only or len(steps) < 2:
        return
    made = kinds_made(definition)
    listed_by_kind, ids = _listed(definition, made), set(made_ids(definition))
    for index, (step, kind) in enumerate(zip(steps, made, strict=True)):
        if kind is None or step.makes == kind or _goes_with_its_parent(step, definition.kinds[kind]):
            continue
        removal, later = definition.kinds[kind], steps[index + 1 :]
        listed = listed_by_kind[kind]
        is_found = identity(step) == identity(listed) or step is _parent_of(listed, steps, removal)
        if not (is_found or _DRY_RUN.search(str(step.request))):
            has_removal = _may_be_removed(step, listed, removal)
            is_doubtful = has_removal or _refers_to(step, steps[:index]) or _may_be_used_up(step, later)
            is_new = sends_tag(step) and _creates(step)
            reading = (other for other in definition.steps("verify") if _reads(other, step, listed, ids))
            yield Extra(step, kind, not is_doubtful, is_new, has_removal, next(reading, None))


def identity(step: Step) -> list[str]:
    """Where it writes, and under which names."""
    path = (step.path or "").partition("?")[0].strip("/")
    return [_mutation(step) or path or _verb(step), *sorted(tagged_texts(step))]


def key_of(step: Step) -> str:
    """It is stored. Editing other steps does not change it."""
    return digest(*identity(step))


def tagged_texts(step: Step) -> set[str]:
    """The templates that name what it makes."""
    sent = {**step.request, step.kind: _last_segment(step)} if step.method else step.request
    return {text for _, text in texts(sent) if "tag" in variables(text)}


def adds_to_a_collection(step: Step) -> bool:
    return step.method == "POST" and bool(
        _PLURAL.fullmatch(_last_segment(step).lower().removesuffix(".json"))
    )


def writes_by_name(step: Step) -> bool:
    is_call = step.method == "POST" and bool(_CREATES.search(outline(step)))
    return step.method in ("PUT", "MKCOL", "POST") and "tag" in variables(_last_segment(step)) and not is_call


def _last_segment(step: Step) -> str:
    return (step.path or "").partition("?")[0].rstrip("/").rpartition("/")[2]


def _listed(definition: Definition, made: Sequence[str | None]) -> dict[str, Step]:
    """Of the steps that make each kind, the one whose item `find` lists."""
    pairs = list(zip(definition.steps("exercise"), made, strict=True))
    return {
        kind: max((step for step, same in pairs if same == kind), key=partial(_likelihood, removal=removal))
        for kind, removal in definition.kinds.items()
        if kind in made
    }


def _parent_of(child: Step, steps: Sequence[Step], removal: Removal) -> Step | None:
    """The step that makes what `find` goes through, if cleanup deletes that too."""
    family = Family(removal.steps("find"), removal.steps("cleanup"))
    parents = [parent for parent in family.parents if family.removals_of(parent)]
    makers = [
        step
        for step in steps[: steps.index(child)]
        if any(family.goes_to(step, parent) for parent in parents) and _refers_to(child, [step])
    ]
    return makers[0] if len(makers) == 1 else None


def _only_changes(step: Step, earlier: Sequence[Step], definition: Definition) -> bool:
    """By HTTP's own meaning, it edits or deletes what is there."""
    names = {"tag", *(name for other in earlier for name in other.captures)}
    is_aimed = not names.isdisjoint(variables([step.path, step.query]))
    removals = (other for _, _, other in definition.placed("cleanup") if other.method == "DELETE")
    deleted = {(other.tool, outline(other)) for other in removals}
    is_replaced = (step.tool, outline(step)) in deleted and not writes_by_name(step)
    address = step.tool, step.path, step.query
    is_rewritten = any(o.method == "PUT" and (o.tool, o.path, o.query) == address for o in earlier)
    return step.method == "DELETE" or (is_aimed and (step.method in CHANGES or is_replaced or is_rewritten))


def _likelihood(step: Step, removal: Removal) -> tuple[object, ...]:
    """That it makes the item which `find` lists."""
    find, names = removal.steps("find")[-1], {text.rpartition("/")[2] for text in tagged_texts(step)}
    sought = {text for _, text in texts([find.where, _last_segment(find)])}
    matched = {name for name in names if any(text.endswith(name) for text in sought)}
    places = variables(step.path or "") & variables(find.path or "")
    likeness = len(words(step) & words(find)), resemblance(step, removal), len(places)
    return (
        step.makes != NOTHING,
        bool(step.makes),
        sends_tag(step),
        bool(matched - {_TAG}),
        *likeness,
        bool(matched),
    )


def _mutation(step: Step) -> str | None:
    query = step.json_body.get("query") if isinstance(step.json_body, dict) else None
    mutation = _MUTATION.search(query) if isinstance(query, str) else None
    return mutation[1] if mutation else None


def _verb(step: Step) -> str:
    """The part that says what it does, without what it is given."""
    if step.run:
        return " ".join(map(str, step.run)).partition(_TAG)[0]
    return _mutation(step) or step.call or outline(step)


def _creates(step: Step) -> bool:
    is_named = step.method == "COPY" or (writes_by_name(step) and step.method != "POST")
    return is_named or adds_to_a_collection(step) or bool(_CREATES.search(_verb(step)))


def _refers_to(step: Step, earlier: Sequence[Step]) -> bool:
    """Whether it may add to an earlier item, which it names by a capture or by the tag."""
    if not (tagged := [other for other in earlier if sends_tag(other) and not other.only_reads]):
        return False
    if not variables(step.request).isdisjoint(name for other in tagged for name in other.captures):
        return True
    if any(_is_a_part_by_name(step, other) for other in tagged):
        return True
    if step.run:
        argv = list(map(str, step.run))
        keyed = [(word.partition("=")[0] if "=" in word else key, word) for key, word in pairwise(argv)]
    else:
        sent = {key: value for key, value in step.request.items() if key != step.kind}
        keyed = [(str(place[-1]), text) for place, text in texts(sent)]
        keyed += [("path", step.path or "")] * (step.method != "COPY")
    names = {text.rpartition("/")[2] for other in tagged for text in tagged_texts(other)}

    def is_own(key: str, text: str) -> bool:
        folder, _, name = text.rstrip("/").rpartition("/")
        is_new = name not in names or (writes_by_name(step) and text == step.path)
        return bool(_OWN_TEXT.fullmatch(key) or (_PATH_KEY.fullmatch(key) and _TAG not in folder and is_new))

    return not all(is_own(key, text) for key, text in keyed if "tag" in variables(text))


def _is_a_part_by_name(step: Step, whole: Step) -> bool:
    """As `model-versions` is of `models`, when both are given the same name."""
    nouns = (_CREATES.sub("", _verb(each)).strip("/").rpartition("/")[2] for each in (step, whole))
    own, theirs = ({word.removesuffix("s") for word in re.findall("[a-z]+", noun)} for noun in nouns)
    return not step.run and bool(
        own & theirs
        and own - theirs
        and (step.method or theirs < own)
        and tagged_texts(step) <= tagged_texts(whole)
    )


def _reads(verify: Step, step: Step, listed: Step, ids: set[str]) -> bool:
    own, theirs = words(step) - words(listed), words(listed) - words(step)
    checks_tag = "tag" in variables([verify.expect, verify.where, verify.assertions])
    is_by_id = variables(verify.request) & ids & set(step.captures) - set(listed.captures) and not verify.each
    is_alike = words(verify) & own or (is_by_id and words(verify) <= words(step))
    return checks_tag and bool(is_alike) and not words(verify) & theirs


def _may_be_used_up(step: Step, later: Sequence[Step]) -> bool:
    is_passed_on = not variables([other.request for other in later]).isdisjoint(step.captures)
    is_removed = any(deletes(other) or other.method == "MOVE" for other in later)
    return is_removed or (is_passed_on and bool(words(step) & _USED_UP))


def _may_be_removed(step: Step, listed: Step, removal: Removal) -> bool:
    """By a further step of cleanup, by one that names it too, or by one that takes all that has the tag."""
    cleanup, names = removal.steps("cleanup"), tagged_texts(listed)

    def is_for_it(other: Step) -> bool:
        sent = tagged_texts(other)
        takes_all = sent - (names - {_TAG}) and not words(listed) & words(other)
        return bool(
            takes_all or words(other) & (words(step) - words(listed)) or sent & (tagged_texts(step) - names)
        )

    return sum(map(deletes, cleanup)) > 1 or any(map(is_for_it, cleanup))


def _goes_with_its_parent(step: Step, removal: Removal) -> bool:
    parents = [outline(other) for other in removal.steps("cleanup") if other.method == "DELETE"]
    return any(outline(step).startswith(f"{parent}/") for parent in parents)


def _is_elsewhere(step: Step, removal: Removal) -> bool:
    """It adds to a collection, and what is deleted is in another."""
    deleted = [outline(other) for other in removal.steps("cleanup") if other.method == "DELETE"]
    paths = " ".join([*deleted, outline(removal.steps("find")[-1])]).lower()
    is_apart = _last_segment(step).lower().removesuffix(".json")[:-2] not in paths
    return (
        bool(deleted) and adds_to_a_collection(step) and is_apart and not _goes_with_its_parent(step, removal)
    )
