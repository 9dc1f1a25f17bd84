"""A notice as facts. Its words and its destinations are chosen when it is delivered."""

from datetime import datetime
from enum import StrEnum
from functools import cached_property

from pydantic import BaseModel, ConfigDict, Field

from canarium.evidence.runs import RunRecord


class NoticeKind(StrEnum):
    REGRESSION = "regression"
    REMINDER = "regression reminder"
    RECOVERED = "recovered"
    SLOW = "slow"
    FAST = "fast again"
    STALE = "stale"
    FRESH = "fresh again"
    LEFTOVER = "leftover"
    CLEANED = "cleaned up"
    UNWATCHED = "no longer watched"
    TROUBLE = "trouble"
    TROUBLE_ENDED = "trouble ended"
    APPROVAL = "needs approval"
    UNKNOWN = "outcome unknown"

    @property
    def topic(self) -> "NoticeKind":
        """The kind that opened the matter, which this one may repeat or close."""
        return _TOPICS.get(self, self)

    @property
    def closes(self) -> bool:
        return self is NoticeKind.UNWATCHED or self in CLOSERS.values()


CLOSERS = {
    NoticeKind.STALE: NoticeKind.FRESH,
    NoticeKind.REGRESSION: NoticeKind.RECOVERED,
    NoticeKind.SLOW: NoticeKind.FAST,
    NoticeKind.LEFTOVER: NoticeKind.CLEANED,
    NoticeKind.TROUBLE: NoticeKind.TROUBLE_ENDED,
}
"""The kinds that open a matter, and the one that ends each."""

_TOPICS = {closer: topic for topic, closer in CLOSERS.items()} | {NoticeKind.REMINDER: NoticeKind.REGRESSION}


class _Facts(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Facts(_Facts):
    since: datetime | None = None
    """When the matter began."""
    runs: int = 0
    """How many runs have failed, or been slow, since then."""
    run: RunRecord | None = None
    """A copy, with only the step that matters, since the run may be pruned before the notice is sent."""
    topic: NoticeKind | None = None
    """What a `no longer watched` notice closes."""


class Attempts(_Facts):
    """How one notice has fared at one destination."""

    delivered: bool = False
    failures: int = 0
    first_failed_at: datetime | None = None
    status: int | None = None
    """The HTTP status of the last refusal."""
    set_aside: bool = False


class Notice(_Facts):
    id: str
    kind: NoticeKind
    subject: str
    """A scenario's ID, an action's, or the cause of trouble."""
    profile: str | None = None
    """Given if the subject is a scenario."""
    created_at: datetime
    text: str = ""
    """Lines of our own, for what `facts` cannot hold."""
    stored_facts: str = "{}"
    """As JSON. Of a long backlog, most are only counted, so they are parsed on demand."""
    attempts: dict[str, Attempts] = Field(default_factory=dict)
    """By the destination's key."""
    opened_at: frozenset[str] = frozenset()
    """For a closing notice, the keys of the destinations that were told of the matter's start."""

    @cached_property
    def facts(self) -> Facts:
        return Facts.model_validate_json(self.stored_facts)

    @property
    def topic(self) -> NoticeKind:
        return (self.kind is NoticeKind.UNWATCHED and self.facts.topic) or self.kind.topic

    @property
    def thread(self) -> tuple[str, str, str]:
        """The same for all notices about one matter."""
        return self.subject, self.profile or "", self.topic

    @property
    def is_set_aside(self) -> bool:
        return any(attempts.set_aside for attempts in self.attempts.values())


def title_of(kind: NoticeKind, subject: str) -> str:
    return f"Canarium: {subject} {kind}"
