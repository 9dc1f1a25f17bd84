"""What is known of the things that a run made, and of the searches that look for them."""

from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field


class _Facts(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Removal(StrEnum):
    """How far an item's delete has come."""

    NONE = "none"
    SENT = "sent"
    """It failed, or its answer was lost."""
    ACKNOWLEDGED = "acknowledged"
    ACCEPTED = "accepted"
    """The service is working on it."""
    IGNORED = "ignored"
    """It was acknowledged, and the item stayed."""


class Found(_Facts):
    """An item that a search has shown."""

    id: str | None = None
    """Kept only where the scenario can read an item by it."""
    is_copy: bool = False
    removal: Removal = Removal.NONE
    removed_at: datetime | None = None
    is_half_removed: bool = False
    """Its removal takes several writes and did not end. The first may have hidden it from the search."""


class Trail(_Facts):
    """One kind of item in one run: the writes that may have made some, and what has been seen of them."""

    unanswered: int = 0
    acknowledged: int = 0
    refused: int = 0
    redirected: int = 0
    writers: dict[str, int] = Field(default_factory=dict)
    """By descriptor ID, how many of those writes differed in their arguments."""
    is_respelt: bool = False
    """The service has the tag in another case, in which the usual search may never show it."""
    sighted: list[str] = Field(default_factory=list)
    """The IDs that verify read back."""
    matched: list[str] = Field(default_factory=list)
    """Those of them that a search has shown too."""
    found: dict[str, Found] = Field(default_factory=dict)
    """By a digest of each item's ID."""
    first_search: str = ""
    """A digest of the search as it was in the run itself. Empty if that is not known."""
    search: str | None = None
    """A digest of the search that last showed an item. Empty if that is not known, and any search will do."""
    forms: list[str] = Field(default_factory=list)
    """Digests of the shapes that its working answers had."""
    is_emptied: bool = False
    """All that was found is proven gone."""
    is_proven_gone: bool = False
    """Besides, nothing more can turn up."""

    @property
    def writes(self) -> int:
        return self.unanswered + self.acknowledged + self.refused + self.redirected

    @property
    def owed(self) -> int:
        """How many items there may be."""
        return max(self.unanswered + self.acknowledged, len(self.sighted), self.items_found)

    @property
    def items_found(self) -> int:
        return sum(not found.is_copy for found in self.found.values())

    @property
    def unmatched(self) -> list[str]:
        return [item_id for item_id in self.sighted if item_id not in self.matched]


class Control(_Facts):
    """The latest time that a search was seen to work: it showed a run's item."""

    search: str
    exercise: str
    credentials: str
    target: str
    run_started_at: datetime
    forms: list[str]
    items: int = 1
    """How many it showed."""


class ClosedTag(_Facts):
    """A run of whose item the service may yet make a twin."""

    tag: str
    run_id: str
    closed_at: datetime
    target: str
    removed: dict[str, list[str]]
    """By kind, the digests of the IDs that were deleted."""
    bookmark: str = ""
    may_be_open: bool = False
    """Its leftover was open when a run last knew of it. A sweep may have closed it since."""


class Searches(_Facts):
    """What one scenario's runs on one profile pass on to each other."""

    controls: dict[str, Control] = Field(default_factory=dict)
    recent: list[ClosedTag] = Field(default_factory=list)
    denials: dict[str, str] = Field(default_factory=dict)
    """By kind, the failure with which a read by ID says "none". Empty if it says so plainly, as with a 404.

    Under "unused KIND" and "deleted KIND", the manner of its answer for such an ID. "soft KIND" has digests of the
    states that a delete first put an item in, and "cleanup KIND" is a digest of the steps that made those deletes.
    "none KIND" is a digest of a search whose step under a parent has given an empty list, and not `{}`.
    """
    steady_target: str = ""
    """A target that `locate` gave twice in a row."""
