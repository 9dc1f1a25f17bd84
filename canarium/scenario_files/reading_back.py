"""Reading an item by its ID, with the step that verify read it with."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from canarium.digests import digest
from canarium.errors import (
    ActionError,
    LeaseLost,
    ProviderError,
    TimedOut,
    UnexpectedReply,
    VerificationFailed,
)
from canarium.scenario_files.exchanges import Exchange
from canarium.scenario_files.format import Step
from canarium.scenario_files.replies import is_empty, shown
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.templates import Values, sole_variable, texts, variables
from canarium.scenario_files.writes import outline
from canarium.scenarios.finding import Presence
from canarium.scenarios.forms import holds_tag, result_form, says_not_found
from canarium.scenarios.run import Run

_STATE_KEY = re.compile(
    r"delet|(\b|_|is)del(\b|_|flag)|remov|archiv|trash|destroy|discard|cancel"
    r"|state|status|active|enabled|visible|hidden",
    re.I,
)
_VARYING = re.compile(r"\S*\d\S*")
_CANNOT_ANSWER = re.compile(r"expired|unauthori|unauthenticated|rate.?limit|timed? ?out|unavailable", re.I)


@dataclass(frozen=True)
class Reader:
    bound: BoundStep
    ids: frozenset[str]
    """The captures by which it names the item."""
    captures: frozenset[str]
    """All of the exercise's and verify's."""
    from_listing: Mapping[str, str]
    """For each of those, the capture of `find` that means the same, if one does."""

    def likeness_now(self, run: Run, values: Values) -> str | None:
        """None unless the reply shows the item, though it need not be as verify expects."""
        heard: list[Exchange] = []
        try:
            self.bound.perform(run, values, heard.append)
        except (LeaseLost, TimedOut):
            raise
        except ActionError:
            run.state.log.excuse()
        return (
            likeness(heard[0].data, run.tag) if heard and holds_tag(shown(heard[0].data), run.tag) else None
        )

    def presence(self, run: Run, values: Values, as_it_was: str | None) -> Presence:
        for is_last in (False, True):
            heard: list[Exchange] = []
            try:
                self.bound.perform(run, values, heard.append)
            except ActionError as error:
                if not (error.mismatch and heard):
                    if not _denies_the_item(error):
                        raise
                    run.state.log.excuse()
                    # Some services answer 500 for an ID that they lack. A passing fault does not repeat.
                    if error.status == 500 and not is_last:
                        continue
                    return Presence.GONE if says_not_found(error) else Presence.WITHHELD
            break
        data = heard[0].data
        if likeness(data, run.tag) == as_it_was:
            return Presence.THERE
        if result_form(data).alarms or is_empty(data):
            if _CANNOT_ANSWER.search(shown(data)):
                raise UnexpectedReply(
                    "A read of the item by its ID got an error message.", detail=shown(data)
                )
            return Presence.WITHHELD
        if holds_tag(shown(data), run.tag):
            return Presence.EDITED if as_it_was else Presence.THERE
        return Presence.CHANGED


def reader_of(
    verify: Sequence[BoundStep],
    ids: set[str],
    every_id: set[str],
    captures: set[str],
    find: Step,
    cleanup: Step,
) -> Reader | None:
    """The step of verify that fetches this kind of item by one of its `ids`, or by the name that cleanup uses."""
    candidates = []
    for bound in verify:
        step, used = bound.step, variables(bound.step.request)
        is_twin = _is_same_address(step, cleanup)
        if not step.each and "tag" in variables([step.expect, step.assertions]) and (is_twin or used & ids):
            candidates.append((not is_twin, len(used & every_id - ids), bound))
    if not candidates:
        return None
    bound = min(candidates, key=lambda candidate: candidate[:2])[2]
    needed = variables(bound.step.request) & every_id
    same = {name: name for name in needed & set(find.captures) & ids} | dict(
        _counterparts(bound.step, cleanup)
    )
    return Reader(
        bound, frozenset(needed), frozenset(captures), {name: same[name] for name in needed & same.keys()}
    )


def likeness(data: Any, tag: str) -> str:
    """A digest of what a soft delete would change. Times, counters and request IDs change by themselves."""
    return digest(json.dumps(sorted(_steady(data, "", tag))))


def _steady(data: Any, path: str, tag: str) -> Iterator[str]:
    if isinstance(data, dict):
        for key, child in data.items():
            yield from _steady(child, f"{path}.{key}", tag)
    elif isinstance(data, list):
        for child in data:
            yield from _steady(child, path, tag)
    elif isinstance(data, bool) or _STATE_KEY.search(path.rpartition(".")[2]):
        yield f"{path}={data}"
    elif isinstance(data, str):
        yield f"{path}={_VARYING.sub('', data.replace(tag, ' TAG '))}"
    else:
        yield path


def _denies_the_item(error: ActionError) -> bool:
    """Services say "no such item" in many ways. What is about us, or about the service, is not one of them."""
    if error.status is not None and error.status >= 300:
        return error.status <= 500 and error.status not in (401, 407, 408, 429) and error.retry_after is None
    is_refusal = isinstance(error, ProviderError | VerificationFailed)
    return is_refusal and not _CANNOT_ANSWER.search(error.detail[:2000])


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
