"""A `find` that goes through a parent to its children, and the steps of cleanup that are for each. Pure functions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile

from canarium.scenario_files.aiming import deletes
from canarium.scenario_files.format import Step
from canarium.scenario_files.templates import variables
from canarium.scenario_files.writes import words


@dataclass(frozen=True)
class Family:
    find: Sequence[Step]
    cleanup: Sequence[Step]

    @cached_property
    def parents(self) -> list[Step]:
        """The steps of `find` before its last, from the first that asks for the tag."""
        return list(dropwhile(lambda step: "tag" not in variables(step.written), self.find[:-1]))

    @cached_property
    def captures(self) -> set[str]:
        return {name for step in self.parents for name in step.captures} - set(self.find[-1].captures)

    @cached_property
    def may_have_orphans(self) -> bool:
        """Not if only the parent is deleted, and the last step reads a part of its address."""
        last = self.find[-1]
        is_a_part = not (self.captures.isdisjoint(variables(last.path or "")) or self.removes_the_child)
        return bool(self.parents and (last.each or "tag" in variables(last.request))) and not is_a_part

    @cached_property
    def removes_the_child(self) -> bool:
        return any(not step.only_reads and self.is_for_the_child(step) for step in self.cleanup)

    def is_for_the_child(self, step: Step) -> bool:
        """Any other may hit a stranger's item, once the parent's ID is free again."""
        own = {"tag", *self.find[-1].captures, *(name for other in self.cleanup for name in other.captures)}
        is_aimed = step.only_reads or not own.isdisjoint(variables(step.request))
        return is_aimed and not self.removes_a_parent(step)

    def removes_a_parent(self, step: Step) -> bool:
        return any(step in self.removals_of(parent) for parent in self.parents)

    def removals_of(self, parent: Step) -> list[Step]:
        """The steps of cleanup that delete what this step of `find` gives."""
        later = {name for step in self.find[self.find.index(parent) + 1 :] for name in step.captures}

        def is_for_it(step: Step) -> bool:
            sent = variables(step.request)
            is_by_name = (
                "tag" in sent and bool(words(self.find[-1]) - words(parent)) and self.goes_to(step, parent)
            )
            is_by_id = "tag" not in sent and not (
                sent.isdisjoint(parent.captures) or self._names_child(step, parent)
            )
            return sent.isdisjoint(later) and (is_by_name or is_by_id)

        return [step for step in self.cleanup if deletes(step) and is_for_it(step)]

    def goes_to(self, step: Step, parent: Step) -> bool:
        return bool(words(step) & words(parent)) and not self._names_child(step, parent)

    def _names_child(self, step: Step, parent: Step) -> bool:
        return bool(words(step) & (words(self.find[-1]) - words(parent)))
