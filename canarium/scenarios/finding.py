"""How a scenario says where its items are and how to remove one. The runner does the rest."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from canarium.scenarios.run import Run


@dataclass(frozen=True)
class Item:
    """Something that carries the run's tag. Where an ID says it all, `find` can return that instead."""

    id: str
    data: Any = None
    """Whatever `remove` needs. It is never stored."""
    is_copy: bool = False
    """A side effect, such as a Sent copy. It is removed, but does not show that the write has landed."""
    known_as: str | None = None
    """The ID that `run.sighted` was given for it, if that was another."""
    was_created: bool = False
    """The create's own reply gave this ID, so it needs no second listing before its delete."""


class Presence(Enum):
    """What a read by ID shows."""

    THERE = auto()
    """The item, with its tag."""
    EDITED = auto()
    """The item with its tag, but no longer as verify saw it, as after a soft delete."""
    CHANGED = auto()
    """Something that does not carry the tag."""
    GONE = auto()
    WITHHELD = auto()
    """An error or an empty reply. Some services say "gone" that way, and any may be failing."""


def are_gone(presences: set[Presence | None]) -> bool | None:
    """None if these reads do not settle it."""
    return False if Presence.THERE in presences else presences == {Presence.GONE} or None


class Finder:
    """Finds and removes one kind of item."""

    lag: float = 3
    """How many seconds the search may take to show a change."""
    always_rechecks: bool = False
    """Whether `recheck` comes before every delete, since verify has not read the item by its ID."""
    reading_may_create: bool = False
    """Whether `is_gone` might make the item anew, so that a search must come after it."""
    removes_in_steps: bool | None = None
    """Whether `remove` changes the item before deleting it. With None, that is learnt only when it fails halfway."""
    needs_parent: bool = False
    """Whether `find` goes through an item of an earlier kind, and is blind once that is deleted."""

    def find(self, run: Run) -> Iterable[Any]:
        """Every item that carries exactly `run.tag`, from all pages. Raise if the answer proves nothing.

        It also runs before the exercise, for an earlier run's tag, when `run.recall` knows nothing.
        """
        raise NotImplementedError

    def remove(self, run: Run, item: Any) -> None:
        """Delete one of the things that `find` returned, without waiting or checking."""
        raise NotImplementedError

    def recheck(self, run: Run, item_id: str) -> Presence | None:
        """Read one item by its ID. None means that this cannot be done."""
        return None

    def is_gone(self, run: Run, item_ids: Sequence[str]) -> bool | None:
        """A second opinion, once `find` is empty, on the items that it or verify had shown. None if unclear."""
        return are_gone({self.recheck(run, item_id) for item_id in item_ids})

    @property
    def is_cut_off(self) -> bool:
        """Whether the last `find` may not have got past the parent."""
        return self.needs_parent

    @property
    def reads_by_id(self) -> bool:
        return type(self).recheck is not Finder.recheck or type(self).is_gone is not Finder.is_gone

    def search_digest(self, run: Run) -> str:
        """Changes when `find` starts to look elsewhere or for something else, and must prove itself anew."""
        return "fixed"


def as_item(found: Any) -> Item:
    if isinstance(found, Item):
        return found
    item_id = found.get("id", found) if isinstance(found, dict) else getattr(found, "id", found)
    return Item(str(item_id))
