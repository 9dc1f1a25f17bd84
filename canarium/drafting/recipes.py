"""Everything that is decided about one resource, before it is written out as steps."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from canarium.drafting.listings import Values
from canarium.drafting.operations import Input, Operation
from canarium.drafting.resources import Resource
from canarium.drafting.schemas import Place, Schema
from canarium.drafting.words import words


@dataclass
class Lessons:
    """What replies have shown of a resource. They win over its description."""

    replies: dict[Operation, Schema] = field(default_factory=dict)
    entries: str | None = None
    """JMESPath to the list that was seen."""
    item: Schema | None = None
    tag_at: Place | None = None
    next_header: str | None = None
    required: dict[Operation, list[Input]] = field(default_factory=dict)
    wrong_values: set[Place] = field(default_factory=set)
    wrong_keys: set[tuple[Operation, Place]] = field(default_factory=set)
    dropped: set[str] = field(default_factory=set)
    """Of `read`, `update`, `filter` and `paging`, those that the service did not take."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Request:
    operation: Operation
    values: Values
    envelope: Place | None = ()
    """Where its reply has the item. None if it does not."""


@dataclass(frozen=True)
class Variable:
    """What only the user can know."""

    name: str
    note: str
    is_set: bool
    value: Any
    """What `--var` gave. A value of the config's stays there."""


@dataclass(eq=False)
class Recipe:
    resource: Resource
    label: str
    """Names its captures, as in `label_id`."""
    lessons: Lessons
    create: Request = field(init=False)
    delete: Request = field(init=False)
    read: Request | None = None
    update: Request | None = None
    listing: Request | None = None
    """None if it is found by its name, with `read`."""
    each: str = "@"
    next: Any = None
    is_narrowed: bool = False
    item: Schema = field(init=False)
    tag_at: Place = ()
    mark: str = "${tag}"
    """What the item holds at `tag_at`."""
    name: str = ""
    """The input that names it, if the tag is its name and not only in its text."""
    changed_at: Place = ()
    keys: dict[Operation, Place] = field(default_factory=dict)
    """The item's field by which each operation names it."""
    captures: dict[str, Place] = field(default_factory=dict)
    parents: list["Recipe"] = field(default_factory=list)
    variables: dict[str, Variable] = field(default_factory=dict)
    sensitivity: str = ""

    def lineage(self) -> list["Recipe"]:
        """What must be made, in order, ending with this."""
        return list(dict.fromkeys([*(r for parent in self.parents for r in parent.lineage()), self]))

    def requests(self) -> Iterator[Request]:
        yield from filter(None, (self.create, self.read, self.update, self.listing, self.delete))

    def handle(self, place: Place) -> str:
        """How a step refers to this field of the item."""
        if place == self.tag_at:
            return self.mark
        parts = [word for step in place for word in words(str(step))]
        kind = list(self.resource.noun)
        name = "_".join([self.label, *(parts[len(kind) :] if parts[:-1] == kind else parts)])
        while self.captures.get(name, place) != place:
            name += "_"
        self.captures[name] = place
        return f"${{{name}}}"
