"""Reading an item by its ID, with the step that verify read it with."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from canarium.errors import UnexpectedReply
from canarium.scenario_files.addresses import CANNOT_ANSWER, Address
from canarium.scenario_files.format import Step
from canarium.scenario_files.likeness import ANY_LIKENESS, likeness
from canarium.scenario_files.replies import shown
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.subjects import reads_a_log, seeks_the_same_name
from canarium.scenario_files.templates import Values, sole_variable, texts, variables
from canarium.scenario_files.writes import outline
from canarium.scenarios.finding import Presence
from canarium.scenarios.forms import holds_tag, says_not_found
from canarium.scenarios.run import Run


@dataclass(frozen=True)
class Reader:
    address: Address
    captures: frozenset[str]
    """All of the exercise's and verify's."""
    from_listing: Mapping[str, str]
    """For each of the address's, the capture of `find` that means the same, if one does."""

    @property
    def bound(self) -> BoundStep:
        return self.address.bound

    def likeness_now(self, run: Run, values: Values) -> str:
        """The reply need not be as verify expects."""
        data = self.address.insist(run, values).data
        return likeness(data, run.tag) if holds_tag(shown(data), run.tag) else ANY_LIKENESS

    def presence(self, run: Run, values: Values, as_it_was: str | None, *, is_proof: bool) -> Presence:
        """As a proof, it takes no failure for a denial. Otherwise that would only hold up a delete."""
        answer = self.address.ask(run, values)
        if answer.may_deny and answer.may_pass:
            answer = self.address.ask(run, values)
        if is_proof:
            self.address.require_telling(run, answer)
        if answer.error:
            if not (answer.may_deny or self.address.is_telling(run, answer)):
                raise answer.error
            return Presence.GONE if says_not_found(answer.error) else Presence.WITHHELD
        data = answer.data
        if likeness(data, run.tag) == as_it_was or self.address.is_no_soft_delete(run, data, as_it_was or ""):
            return Presence.THERE
        if answer.manner:
            if CANNOT_ANSWER.search(shown(data)):
                raise UnexpectedReply(
                    "A read of the item by its ID or name got an error message.", detail=shown(data)
                )
            return Presence.WITHHELD
        if not holds_tag(shown(data), run.tag):
            return Presence.CHANGED
        if as_it_was in (None, ANY_LIKENESS):
            return Presence.THERE
        if is_proof:
            self.address.note_soft_delete(run, data, as_it_was or "")
        return Presence.EDITED


def reader_of(
    verify: Sequence[BoundStep],
    ids: set[str],
    every_id: set[str],
    captures: set[str],
    find: Step,
    cleanup: BoundStep,
    by_name: Sequence[BoundStep],
) -> Reader | None:
    """The step of verify that fetches this kind of item by one of its `ids`, or is among those `by_name`."""
    candidates = []
    for bound in verify:
        step, used = bound.step, variables(bound.step.request)
        is_twin = _is_same_address(step, cleanup.step)
        is_by_name = any(bound is other for other in by_name)
        is_its_own, is_a_log = is_twin or used & ids or is_by_name, reads_a_log(step, find, cleanup.step)
        if not (step.each or is_a_log) and "tag" in variables([step.expect, step.assertions]) and is_its_own:
            rank = (
                not seeks_the_same_name(step, find),
                not is_twin,
                not used & ids,
                len(used & every_id - ids),
            )
            candidates.append((rank, bound))
    if not candidates:
        return None
    bound = min(candidates, key=lambda candidate: candidate[0])[1]
    needed = variables(bound.step.request) & every_id
    same = {name: name for name in needed & set(find.captures) & ids} | dict(
        _counterparts(bound.step, cleanup.step)
    )
    from_listing = {name: same[name] for name in needed & same.keys()}
    return Reader(Address(bound, cleanup.kind, frozenset(needed)), frozenset(captures), from_listing)


def _is_same_address(step: Step, cleanup: Step) -> bool:
    if step.method:
        return "{}" in outline(step) and outline(step) == outline(cleanup) and not step.query
    theirs = dict(texts(cleanup.arguments))
    return any(
        "tag" in variables(text) and theirs.get(place) == text for place, text in texts(step.arguments)
    )


def _counterparts(step: Step, cleanup: Step) -> Iterator[tuple[str, str]]:
    """The variables that stand in the same place in both."""
    if step.method and outline(step) == outline(cleanup):
        segments = ((each.path or "").partition("?")[0].strip("/").split("/") for each in (step, cleanup))
        pairs = list(zip(*segments, strict=False))
    else:
        theirs = dict(texts(cleanup.arguments))
        pairs = [(text, theirs.get(place, "")) for place, text in texts(step.arguments)]
    for ours, other in pairs:
        if (name := sole_variable(ours)) and (counterpart := sole_variable(other)):
            yield name.name, counterpart.name
