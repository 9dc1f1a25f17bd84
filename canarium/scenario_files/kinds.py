"""What a scenario file says of one kind of item."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from canarium.scenario_files.addresses import Address
from canarium.scenario_files.aiming import writes_before_delete
from canarium.scenario_files.family import Family
from canarium.scenario_files.format import Step
from canarium.scenario_files.previews import Preview
from canarium.scenario_files.reading_back import Reader
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.templates import variables


@dataclass(frozen=True)
class Kind:
    name: str
    find: Sequence[BoundStep]
    cleanup: Sequence[BoundStep]
    absent: Sequence[BoundStep]
    ids: frozenset[str]
    """The captures of the exercise and of verify that may identify it."""
    asked_by: frozenset[str]
    """Those of them that verify sends."""
    reader: Reader | None
    address: BoundStep | None
    """A read of the address that cleanup deletes."""

    @cached_property
    def preview(self) -> Preview | None:
        if (bound := self.address) is None:
            return None
        return Preview(Address(bound, self.name, frozenset(variables(bound.step.request) & self.listed)))

    @cached_property
    def witness(self) -> Preview | None:
        """The preview, if nothing else reads the item by its ID."""
        return None if self.reader or self.absent else self.preview

    @cached_property
    def listed(self) -> set[str]:
        """What `find` captures of each item, and of its parents."""
        listings = [bound for bound in self.find if bound.step.each or bound.step.missing]
        return {name for bound in listings for name in bound.step.captures}

    @cached_property
    def family(self) -> Family:
        return Family([bound.step for bound in self.find], [bound.step for bound in self.cleanup])

    @cached_property
    def parent_ids(self) -> set[str]:
        """What it takes to find and remove a child whose parent is no longer listed."""
        needed = variables([bound.step.written for bound in (self.find[-1], *self.cleanup, *self.absent)])
        return needed & self.family.captures if self.family.may_have_orphans else set()

    @cached_property
    def shared(self) -> set[str]:
        """The names under which both `find` and the run itself capture the item's ID."""
        shared = self.ids & set(self.find[-1].step.captures)
        return set((shared & self.asked_by) or shared)

    @cached_property
    def aim(self) -> set[str]:
        return variables([bound.step.request for bound in self.cleanup]) & self.listed

    @cached_property
    def preparations(self) -> list[Step]:
        """The steps of cleanup that change the item before the last one deletes it, such as closing an issue."""
        own = [step for step in self.family.cleanup if not self.family.removes_a_parent(step)]
        return writes_before_delete(own or self.family.cleanup, {"tag", *self.listed})

    @cached_property
    def needed_by_absent(self) -> set[str]:
        return variables([bound.step.written for bound in self.absent]) & self.listed
