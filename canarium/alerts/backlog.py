"""The notices that are still kept, and why: for reports, pages and `canarium notify list`."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlmodel import Session

from canarium.alerts.journal import edit_journal, journal_notices, keepers
from canarium.alerts.post import Post
from canarium.alerts.wording import title_for
from canarium.config.document import Config
from canarium.errors import ConfigError
from canarium.evidence import outbox
from canarium.evidence.mutes import Mute, active_mutes, mute_of
from canarium.evidence.notices import Notice, NoticeKind
from canarium.evidence.store import Store

State = Literal["waiting", "set_aside", "muted", "no_destination"]
OVERDUE = ("waiting", "set_aside")


class KeptNotice(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str
    kind: NoticeKind
    title: str
    scenario_id: str | None
    target_profile: str | None
    created_at: datetime
    state: State = Field(
        description="`waiting` is retried. `set_aside` was refused by a destination that took a later notice."
    )
    failures: int = Field(description="How often it has been sent and not acknowledged.")
    status: int | None = Field(description="The HTTP status of a refusal.")


class Backlog(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    notices: list[KeptNotice] = Field(description="Oldest first.")

    @property
    def overdue(self) -> list[KeptNotice]:
        """Those that a destination should have had by now."""
        return [notice for notice in self.notices if notice.state in OVERDUE]

    @property
    def undelivered(self) -> int:
        return len(self.overdue)

    @property
    def set_aside(self) -> int:
        return sum(notice.state == "set_aside" for notice in self.notices)


def backlog(config: Config, session: Session, now: datetime, *, everything: bool = False) -> Backlog:
    """A config without `[notify]` is owed nothing, so its notices are read only if `everything` is asked for."""
    if not (everything or config.written.get("notify")):
        return Backlog(notices=[])
    notices = sorted([*outbox.waiting(session), *journal_notices(config)], key=lambda n: n.created_at)
    mutes, post = active_mutes(session, now) if notices else [], None
    with suppress(ConfigError):
        post = Post(config) if notices else None
    return Backlog(notices=[_kept(config, notice, state_of(notice, post, mutes)) for notice in notices])


def revive(config: Config, store: Store, ids: Collection[str]) -> None:
    """Put notices that were set aside back in their queues."""
    with store.write() as session:
        outbox.forget_failures(session, [notice for notice in outbox.waiting(session) if notice.id in ids])
    for keeper in keepers(config):
        with edit_journal(keeper) as journal:
            for notice in (notice for notice in journal.notices if notice.id in ids):
                for key in [key for key, attempts in notice.attempts.items() if not attempts.delivered]:
                    del notice.attempts[key]


def dismiss(config: Config, store: Store, ids: Collection[str]) -> None:
    """Forget notices on the operator's word."""
    with store.write() as session:
        outbox.drop(session, [notice for notice in outbox.waiting(session) if notice.id in ids])
    for keeper in keepers(config):
        with edit_journal(keeper) as journal:
            journal.notices = [notice for notice in journal.notices if notice.id not in ids]


def state_of(notice: Notice, post: Post | None, mutes: list[Mute]) -> State:
    if notice.is_set_aside:
        return "set_aside"
    with suppress(ConfigError):  # Somebody is meant to hear.
        if post and not post.has_addressee(notice):
            return "no_destination"
    return "muted" if mute_of(mutes, notice.subject, notice.profile) else "waiting"


def _kept(config: Config, notice: Notice, state: State) -> KeptNotice:
    return KeptNotice(
        id=notice.id,
        kind=notice.kind,
        title=title_for(config, notice),
        scenario_id=None if notice.profile is None else notice.subject,
        target_profile=notice.profile,
        created_at=notice.created_at,
        state=state,
        failures=sum(attempts.failures for attempts in notice.attempts.values()),
        status=next((attempts.status for attempts in notice.attempts.values() if attempts.status), None),
    )
