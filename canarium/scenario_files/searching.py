"""Sending the steps of `find` once, and telling the runner the form of each answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from canarium.errors import ActionError
from canarium.evidence.verdicts import Phase
from canarium.scenario_files.exchanges import Exchange
from canarium.scenario_files.kinds import Kind
from canarium.scenario_files.parents import Parents
from canarium.scenario_files.replies import shown
from canarium.scenario_files.steps import BoundStep, Page
from canarium.scenario_files.templates import Values, variables
from canarium.scenarios.forms import (
    FORBIDDEN,
    MISSING,
    VOID,
    Form,
    complaints,
    listing_form,
    missing_form,
    says_not_found,
)
from canarium.scenarios.run import Run


@dataclass(frozen=True)
class Search:
    kind: Kind
    run: Run
    parents: Parents
    located: Values
    prefix: dict[str, Any]
    """It is given what the steps that list nothing have captured."""
    digest: str
    has_removed: bool

    def matches(self) -> list[tuple[Any, Values]]:
        """Each entry that the last step matches, with all that was captured on the way to it."""
        parents, values = self.parents, {**self.located, "tag": self.run.tag}
        try:
            matches = list(self._follow(self.kind.find, values))
        except ActionError as error:
            if says_not_found(error) and (orphans := list(parents.orphans({**self.prefix, **values}))):
                return orphans
            raise
        return [*matches, *parents.orphans({**self.prefix, **values})]

    def _follow(self, steps: Sequence[BoundStep], values: Values) -> Iterator[tuple[Any, Values]]:
        run, parents, (bound, *rest) = self.run, self.parents, steps
        if not rest:
            parents.reach(values)
        heard: list[Exchange] = []
        try:
            if bound.step.each or bound.step.missing:
                found = list(self._listed(bound, values))
            else:
                self.prefix.update(known := bound.perform(run, values, heard.append))
                found = [(heard[0].data if rest else None, known)]
        except ActionError as error:
            # A step that asks for something by the tag finds nothing before the write, and after the delete.
            is_by_tag = "tag" in variables(bound.step.written)
            may_be_gone = run.phase is Phase.EXERCISE or self.has_removed
            if is_by_tag and error.mismatch and heard:
                run.heard(listing_form(heard[0].data, [], [], None, run.tag))
            elif error.status == 403 and may_be_gone and "tag" in variables(bound.step.path or ""):
                run.heard(FORBIDDEN)
            else:
                raise
            run.state.log.excuse()
            return
        for entry, known in found:
            parents.see(bound, entry, known)
            yield from self._follow(rest, known) if rest else [(entry, known)]

    def _is_usual_none(self, page: Page, form: Form) -> bool:
        """No first look gets past the parent, so `{}` will do until the last step has said "none" in another way."""
        denials, key = self.run.state.denials, f"none {self.kind.name}"
        if page.entries == [] and page.data not in ({}, "") and not (form.alarms or page.missing):
            denials[key] = self.digest
        return bool(page.data == {} and denials.get(key) != self.digest)

    def _listed(self, bound: BoundStep, values: Values) -> Iterator[tuple[Any, Values]]:
        run = self.run
        for page in bound.pages(run, values):
            if page.entries is None and page.data and not isinstance(page.data, dict):
                raise bound.no_list(page)
            matched = [item.data for item in page.items]
            form = listing_form(page.data, page.entries, matched, bound.step.where, run.tag)
            if page.is_void and not page.may_be_past_the_end:
                form = replace(form, marks=form.marks | {VOID})
            if page.may_be_past_the_end and isinstance(page.data, dict) and not page.entries:
                form = Form(frozenset(), form.alarms, is_recognised=True)
            is_last = bound is self.kind.find[-1]
            if self.kind.family.parents and (self._is_usual_none(page, form) if is_last else page.items):
                form = replace(form, is_recognised=True)
            if reply := page.missing:
                form = missing_form(reply.status, reply.data, reply.headers.get("content-type", ""))
                # A fetch by name has no other way to say "none". After other steps, it may have had no first look.
                if not bound.step.each and (form == MISSING or bound is not self.kind.find[0]):
                    form = replace(form, is_recognised=True)
            # A command's exit code is the same for every error, and a pipe hides it.
            said = f"{page.stderr}\n{shown(page.data)}" if page.missing and bound.step.run else page.stderr
            run.heard(replace(form, alarms=form.alarms | complaints(said)))
            yield from ((item.data, {**values, **item.captured}) for item in page.items)
