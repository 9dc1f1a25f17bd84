"""The writes of an exercise that no `find` can account for, as far as the file shows. Pure functions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from canarium.config.yaml_values import Location
from canarium.scenario_files.aiming import deletes
from canarium.scenario_files.format import NOTHING, Definition, Removal, Step
from canarium.scenario_files.templates import texts, variables
from canarium.scenario_files.writes import kinds_made, outline, resemblance, sends_tag, words

REMEDY = f"Give it an entry of its own under `items`. If it goes with another item, add `makes: {NOTHING}`."

_TAG_IT = f"Put the tag in it, or add `makes: {NOTHING}`."
_MUTATION = re.compile(r"\bmutation\b[^{]*\{\s*(?:\w+\s*:\s*)?(\w+)")
_CREATES = re.compile(r"(?<![a-zA-Z])(create|add|new|make|insert)(?![a-z])|[a-z](Create|Add)(?![a-z])")
_OWN_TEXT = re.compile(r"-*(name|title|subject|summary|slug|display_?name|description)", re.IGNORECASE)
_PLURAL = re.compile(r"[a-z_-]+s")


@dataclass(frozen=True)
class Extra:
    """A step that seems to create something besides the item that `find` lists."""

    step: Step
    kind: str
    stands_alone: bool
    """Nothing in the file suggests that cleanup removes it, by itself or with another item."""
    names_something_new: bool


def unaccounted(definition: Definition) -> Iterator[tuple[Location, str]]:
    """The warnings of `canarium check`."""
    if definition.read_only or definition.is_declaration:
        return
    extra = {id(each.step): each for each in extras(definition)}
    for (_, place, step), kind in zip(definition.placed("exercise"), kinds_made(definition), strict=True):
        if found := extra.get(id(step)):
            if not sends_tag(step) and not step.run:
                yield (
                    place,
                    f"this step writes without ${{tag}}, so no `find` can tell what it made. {_TAG_IT}",
                )
            elif found.names_something_new or not step.run:
                yield (
                    place,
                    f"this step and another make different things, and `find` lists only one. {REMEDY}",
                )
        elif kind is not None and not step.makes and _is_elsewhere(step, definition.kinds[kind]):
            yield place, f"neither `find` nor `cleanup` goes where this step writes. {REMEDY}"


def extras(definition: Definition) -> Iterator[Extra]:
    steps = definition.steps("exercise")
    if definition.read_only or len(steps) < 2:
        return
    made = kinds_made(definition)
    for index, (step, kind) in enumerate(zip(steps, made, strict=True)):
        if kind is None or step.makes or _goes_with_its_parent(step, removal := definition.kinds[kind]):
            continue
        rivals = [s for s, same in zip(steps, made, strict=True) if same == kind and s.makes != NOTHING]
        listed = max(rivals, key=lambda other: _likelihood(other, removal))
        if (_address(step), tagged_texts(step)) != (_address(listed), tagged_texts(listed)):
            stands_alone = not (_refers_to(step, steps[:index]) or _may_be_removed(step, listed, removal))
            yield Extra(step, kind, stands_alone, sends_tag(step) and _creates(step))


def tagged_texts(step: Step) -> set[str]:
    """The templates that name what it makes."""
    sent = {**step.request, step.kind: last_segment(step)} if step.method else step.request
    return {text for _, text in texts(sent) if "tag" in variables(text)}


def last_segment(step: Step) -> str:
    return (step.path or "").partition("?")[0].rstrip("/").rpartition("/")[2]


def adds_to_a_collection(step: Step) -> bool:
    return step.method == "POST" and bool(_PLURAL.fullmatch(last_segment(step).lower().removesuffix(".json")))


def puts_by_name(step: Step) -> bool:
    return step.method in ("PUT", "MKCOL") and "tag" in variables(last_segment(step))


def _likelihood(step: Step, removal: Removal) -> tuple[bool, int, float, bool]:
    """That it makes the item which `find` lists."""
    find = removal.steps("find")[-1]
    sought = {text for _, text in texts([find.where, last_segment(find)])}
    is_sought = any(text.endswith(tuple(tagged_texts(step))) for text in sought)
    return sends_tag(step), len(words(step) & words(find)), resemblance(step, removal), is_sought


def _verb(step: Step) -> str:
    """The part that says what it does, without what it is given."""
    if step.run:
        return " ".join(takewhile(lambda word: not variables(word), map(str, step.run)))
    query = step.json_body.get("query") if isinstance(step.json_body, dict) else None
    mutation = _MUTATION.search(query) if isinstance(query, str) else None
    return mutation[1] if mutation else step.call or outline(step)


def _address(step: Step) -> str:
    return outline(step).rpartition("/")[0] if "tag" in variables(last_segment(step)) else _verb(step)


def _creates(step: Step) -> bool:
    return adds_to_a_collection(step) or puts_by_name(step) or bool(_CREATES.search(_verb(step)))


def _refers_to(step: Step, earlier: Sequence[Step]) -> bool:
    """Whether it may add to an earlier item, which it names by a capture or by the tag."""
    if not (tagged := [other for other in earlier if sends_tag(other) and not other.only_reads]):
        return False
    if not variables(step.request).isdisjoint(name for other in tagged for name in other.captures):
        return True
    if step.run:
        argv = list(map(str, step.run))
        keyed = [(word.partition("=")[0] if "=" in word else key, word) for key, word in pairwise(argv)]
    else:
        sent = {key: value for key, value in step.request.items() if key != step.kind}
        keyed = [(str(place[-1]), text) for place, text in texts(sent)]
    is_inside = "tag" in variables((step.path or "").rstrip("/").rpartition("/")[0])
    names = [key for key, text in keyed if "tag" in variables(text)]
    return is_inside or not (puts_by_name(step) or all(map(_OWN_TEXT.fullmatch, names)))


def _may_be_removed(step: Step, listed: Step, removal: Removal) -> bool:
    """By a further step of cleanup, or by one that takes all that has the tag."""
    cleanup, own = removal.steps("cleanup"), words(step) - words(listed)
    return sum(map(deletes, cleanup)) > 1 or any(
        own & words(other) or (sends_tag(other) and not words(listed) & words(other)) for other in cleanup
    )


def _goes_with_its_parent(step: Step, removal: Removal) -> bool:
    parents = [outline(other) for other in removal.steps("cleanup") if other.method == "DELETE"]
    return any(outline(step).startswith(f"{parent}/") for parent in parents)


def _is_elsewhere(step: Step, removal: Removal) -> bool:
    """It adds to a collection, and what is deleted is in another."""
    deleted = [outline(other) for other in removal.steps("cleanup") if other.method == "DELETE"]
    paths = " ".join([*deleted, outline(removal.steps("find")[-1])]).lower()
    is_apart = last_segment(step).lower().removesuffix(".json")[:-2] not in paths
    return (
        bool(deleted) and adds_to_a_collection(step) and is_apart and not _goes_with_its_parent(step, removal)
    )
