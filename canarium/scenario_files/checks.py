"""What must hold of a scenario before it may run: everything that can be told without a service."""

import re
from collections.abc import Iterator

from canarium.actions.specs import ID_PATTERN
from canarium.config.yaml_values import Location
from canarium.errors import did_you_mean
from canarium.scenario_files.format import NOTHING, PHASES, REMOVAL_PHASES, Definition, Removal, Step
from canarium.scenario_files.step_checks import Problems, step_problems
from canarium.scenario_files.templates import variables
from canarium.scenario_files.variable_checks import default_problems, variable_problems

_NEEDED_BY_A_WRITER = {
    "exercise": "add the step that makes the change.",
    "verify": "add a step that reads the change back and expects its ${tag}.",
    "find": "add a step that lists what this run made, from its ${tag} alone.",
    "cleanup": "add the step that removes an item that find matched.",
}
_INHERITS = {"locate": "login", "verify": "exercise", "cleanup": "find", "absent": "find"}


def scenario_problems(scenario_id: str, definition: Definition) -> Problems:
    if not ID_PATTERN.fullmatch(scenario_id):
        yield (), "an ID is lower-case parts joined by dots, such as 'tracker.round.trip'."
    if definition.is_declaration:
        return
    performed = {step.action for _, _, step in definition.placed()}
    for index, action in enumerate(definition.actions or ()):
        if action not in performed:
            yield ("actions", index), "no step performs this action; name it in that step's `action`."
    yield from default_problems(definition.vars)
    if definition.locate and not any(step.captures for step in definition.steps("locate")):
        yield ("locate",), "capture the account's ID here."
    yield from _reader_problems(definition) if definition.read_only else _writer_problems(definition)

    known: dict[str, set[str]] = {}
    for owner, home, phase in _phases(definition):
        known[phase] = set(known.get(_INHERITS.get(phase, "locate"), {"tag"}))
        for _, place, step in owner.own_steps(phase, home):
            is_last = step is owner.steps(phase)[-1]
            problems = [
                *step_problems(step, phase, read_only=definition.read_only, is_last=is_last),
                *variable_problems(step, phase, known),
            ]
            yield from (((*place, *location), message) for location, message in problems)
            known[phase].update(step.captures)


def _phases(definition: Definition) -> Iterator[tuple[Removal, Location, str]]:
    for phase in PHASES:
        yield definition, (), phase
    for name, removal in (definition.items or {}).items():
        for phase in REMOVAL_PHASES:
            yield removal, ("items", name), phase


def _reader_problems(definition: Definition) -> Problems:
    if not definition.verify:
        yield ("verify",), "this key is required; add a step that reads and says what it expects."
    for key in (*REMOVAL_PHASES, "items"):
        if getattr(definition, key):
            yield (key,), "a read_only scenario has nothing to remove; drop this, or drop read_only."


def _writer_problems(definition: Definition) -> Problems:
    for phase, remedy in _NEEDED_BY_A_WRITER.items():
        if not (definition.steps(phase) or (definition.items and phase in REMOVAL_PHASES)):
            message = f"a scenario that writes needs this; {remedy} If it only reads, set read_only: true."
            yield (phase,), message
    if (steps := definition.steps("exercise")) and "tag" not in variables([s.request for s in steps]):
        yield ("exercise",), "put ${tag} in what it writes, so that cleanup can tell whose it is."
    steps = definition.steps("verify")
    if steps and "tag" not in variables([[s.expect, s.where, s.assertions] for s in steps]):
        yield (
            ("verify",),
            "`expect` must use ${tag}, or someone else's item could pass for this run's. So may `assert`.",
        )
    for _, place, step in definition.placed("exercise"):
        if step.makes and step.makes not in (NOTHING, *(definition.items or ())):
            yield (*place, "makes"), f"`items` has no such entry.{did_you_mean(step.makes, definition.kinds)}"
    if not definition.items:
        yield from _removal_problems(definition, ())
        return

    for phase in REMOVAL_PHASES:
        if definition.steps(phase):
            yield (phase,), "with `items`, each kind of thing has its own; move this into one of them."
    for name, removal in definition.items.items():
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
            yield ("items", name), "name it with lower-case letters, digits and _, such as issue."
        for phase in ("find", "cleanup"):
            if not removal.steps(phase):
                yield ("items", name, phase), f"this key is required; {_NEEDED_BY_A_WRITER[phase]}"
        yield from _removal_problems(removal, ("items", name))


def _removal_problems(removal: Removal, home: Location) -> Problems:
    own = {"tag"}
    for _, place, step in removal.own_steps("find", home):
        if step is not removal.steps("find")[-1] and not (step.each or step.missing):
            continue
        if not (step.each or step.missing) and step.where is None:
            message = "add `each`, the JMESPath to the reply's list, and a `where` that uses ${tag}."
            yield place, f"{message} If it fetches one item by name, add `missing: 404` instead."
        elif not step.each and step.where is None and not _is_named_by_the_tag(step):
            yield place, "put ${tag} in the path, or add a `where` that uses it; or any item would match."
        else:
            # A listing's headers are the same for every item in it.
            own.update(step.capture or () if step.each else step.captures)
    aimed = False
    for _, place, step in removal.own_steps("cleanup", home):
        if own & variables(step.request):
            aimed = True
            own.update(step.captures)
        elif step.method == "DELETE" or (step is removal.steps("cleanup")[-1] and not aimed):
            yield place, "this could remove anything; aim it with ${tag} or with one of find's captures."


def _is_named_by_the_tag(step: Step) -> bool:
    """A search may also answer with what is only like the tag."""
    return "tag" in variables(step.run or (step.path or "").partition("?")[0])
