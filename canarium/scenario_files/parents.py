"""A search that goes through a parent. The children may outlive it, and it may outlive them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from canarium.digests import digest
from canarium.errors import ActionError, LeaseLost, NotProvenGone, TimedOut
from canarium.scenario_files.addresses import Answer
from canarium.scenario_files.identity import is_keepable, item_id
from canarium.scenario_files.kinds import Kind
from canarium.scenario_files.likeness import likeness, says_deleted
from canarium.scenario_files.replies import shown
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.templates import Values, variables
from canarium.scenario_files.writes import is_credential
from canarium.scenarios.finding import Item
from canarium.scenarios.forms import NOT_FOUND, holds_tag, result_form
from canarium.scenarios.run import Run

_MAX_PARENTS = 20
_STEPS = "#steps"
"""Among an item's values: the only steps of cleanup that may run for it."""
_PARENT_LEFT = (
    "The parent that `find` goes through is still there. Check that `cleanup` deletes it, or leave out deleted ones "
    "in `where`. If it never had a child, remove it by hand and run `canarium leftovers forget`."
)
_ORPHANED = (
    "The item has outlived its parent, which is all that `cleanup` deletes. Add a step that deletes the item, "
    "and run `canarium sweep`."
)


@dataclass
class Parents:
    """One look's. The leftover notes the captures with which the last step of `find` has been sent."""

    kind: Kind
    run: Run
    reached: list[Values] = field(default_factory=list)
    is_cut_off: bool = True
    remaining: list[tuple[list[BoundStep], Values]] = field(default_factory=list)
    """The listed parents that cleanup is to delete, innermost first, each with the steps that do so."""

    def see(self, bound: BoundStep, entry: Any, values: Values) -> None:
        """What an earlier step of `find` gave."""
        run, family = self.run, self.kind.family
        removals = family.removals_of(bound.step) if bound.step in family.parents else []
        if not (removals and holds_tag(shown(entry), run.tag)):
            return
        key = f"parent {bound.name}"
        run.remember(key, as_it_was := run.recall(key) or likeness(entry, run.tag))
        if not says_deleted(entry, as_it_was):
            is_matched = bound.step.each or bound.step.missing  # Any other reply may only quote the tag.
            steps = [each for each in self.kind.cleanup if is_matched and each.step in removals]
            self.remaining.insert(0, (steps, values))

    def childless(self) -> Iterator[Item]:
        """Only a child that was found under it shows that a parent's ID comes from the right field."""
        if self.run.earlier_tag or not self.run.state.ledger.trail(self.kind.name).items_found:
            return
        unknown = {name for bound in self.kind.cleanup for name in bound.step.captures}
        for steps, values in self.remaining:
            if steps and (sent := variables([bound.step.request for bound in steps])).isdisjoint(unknown):
                aim = digest(*(shown(values[name]) for name in sorted(sent & values.keys())), steps[0].name)
                yield Item(item_id({}, self.run.tag, parent=aim), {**values, _STEPS: steps}, is_copy=True)

    def require_gone(self) -> None:
        """Unless the search has missed the child, which is the graver news."""
        if self.remaining and not self.run.state.ledger.trail(self.kind.name).unmatched:
            raise NotProvenGone(_PARENT_LEFT)

    def reach(self, values: Values) -> None:
        """The last step is about to be sent with these."""
        self.is_cut_off = False
        if not (names := self.kind.parent_ids):
            return
        self.reached.append(ids := {name: values[name] for name in sorted(names)})
        if ids not in (known := self._known) and is_keepable(ids) and not any(map(is_credential, ids)):
            self.run.remember(self._key, json.dumps([*known, ids][:_MAX_PARENTS]))

    def orphans(self, values: Values) -> Iterator[tuple[Any, Values]]:
        """What the last step matches under the parents that this look did not come to."""
        steps = [bound for bound in self.kind.cleanup if self.kind.family.is_for_the_child(bound.step)]
        values = {**values, _STEPS: steps if self.kind.family.removes_the_child else []}
        answers = [(ids, self._ask({**values, **ids})) for ids in self._known if ids not in self.reached]
        if answers:
            self.is_cut_off = any(found is None for _, found in answers)
        for _, found in answers:
            yield from found or ()

    def _ask(self, values: Values) -> Sequence[tuple[Any, Values]] | None:
        """None if the answer proves nothing. It has no form to keep to, since no first look got this far."""
        try:
            pages = list(self.kind.find[-1].pages(self.run, values))
        except (LeaseLost, TimedOut):
            raise
        except ActionError as error:
            self.run.state.log.excuse()
            answer = Answer(error=error)
            return [] if answer.may_deny and not answer.failure else None
        if any(result_form(page.data).alarms and not NOT_FOUND.search(shown(page.data)) for page in pages):
            return None
        return [(item.data, {**values, **item.captured}) for page in pages for item in page.items]

    @property
    def _key(self) -> str:
        return f"parents {self.kind.name}"

    @property
    def _known(self) -> list[Values]:
        noted = json.loads(self.run.recall(self._key) or "[]")
        names = sorted(self.kind.parent_ids)
        return [{name: ids[name] for name in names} for ids in noted if names and ids.keys() >= set(names)]


def is_a_parent(identifier: str) -> bool:
    return '"#parent"' in identifier


def cleanup_of(item: Item, kind: Kind) -> Sequence[BoundStep]:
    steps: Sequence[BoundStep] = item.data.get(_STEPS, kind.cleanup)
    if not steps:
        raise NotProvenGone(_ORPHANED)
    return steps
