"""Storing and reading leftovers, and what a scenario's searches have shown."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import bindparam
from sqlmodel import Session, col, delete, func, insert, select, update

from canarium.evidence.intents import resolve_canary_intents
from canarium.evidence.leftover_tables import LeftoverRow, SearchesRow
from canarium.evidence.scope import scope
from canarium.evidence.store import owner_of, utc_now
from canarium.evidence.trails import Searches, Trail

Pair = tuple[str, str]
"""A scenario's ID and a profile."""

# Built once: every run uses them, and building a statement costs more than running it.
_PAIR: dict[str, object] = {
    "owner": bindparam("by"),
    "scenario_id": bindparam("of"),
    "target_profile": bindparam("on"),
}
_INSERT = insert(LeftoverRow)
_UPDATE = update(LeftoverRow).filter_by(tag=bindparam("key"))
_DELETE = delete(LeftoverRow).filter_by(tag=bindparam("key"))
_COUNT = select(LeftoverRow.state, func.count()).filter_by(**_PAIR).group_by(LeftoverRow.state)
_SEARCHES = select(SearchesRow.searches).filter_by(**_PAIR)
_UPDATE_SEARCHES = update(SearchesRow).filter_by(**_PAIR)
_INSERT_SEARCHES = insert(SearchesRow)


class LeftoverState(StrEnum):
    POSSIBLE = "possible"
    """A write may have made an item, and no read has shown one."""
    EXISTS = "exists"


class Leftover(BaseModel):
    """What one run may have created."""

    model_config = ConfigDict(from_attributes=True, defer_build=True)

    tag: str
    run_id: str
    scenario_id: str
    target_profile: str
    account: str = ""
    container: str = ""
    target_digest: str = ""
    """Of the account and container as reported; the two fields above are masked for showing."""
    credentials: str = ""
    """A fingerprint of those with which the item was written, or last seen. Empty if that is not known."""
    exercise_digest: str = ""
    created_at: datetime
    written_at: datetime
    kinds: dict[str, Trail] = Field(default_factory=dict)
    exercised: bool = False
    """The exercise ran to its end."""
    verified: bool = False
    notes: dict[str, str] = Field(default_factory=dict)
    attempts: int = 0
    attempted_at: datetime | None = None
    error_class: str | None = None
    hint: str | None = None
    notified: bool = False

    @property
    def state(self) -> LeftoverState:
        """An item that has been removed does not count, where all that is left is to wait for a late one."""
        trails = self.kinds.values()
        exists = any((self.verified or t.sighted or t.found) and not t.is_emptied for t in trails)
        return LeftoverState.EXISTS if exists else LeftoverState.POSSIBLE


class LeftoverRecord(BaseModel):
    """A test item that may exist and is not yet proven gone. Its ID is the tag that the item carries."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str
    tag: str
    run_id: str
    scenario_id: str
    target_profile: str
    account: str
    container: str
    created_at: datetime
    state: LeftoverState = Field(description="`exists` once any read has shown the item.")
    closes_at: datetime | None = Field(description="The earliest time, for one that closes by waiting.")
    closes_when: str = Field(description="What must happen for it to close.")
    raises_alarm: bool = Field(description="It keeps the installation from being healthy.")
    is_overdue: bool = Field(description="It has had all the time that it should need.")
    attempts: int
    attempted_at: datetime | None
    error_class: str | None
    hint: str | None


def open_leftovers(
    session: Session, pair: tuple[str | None, str | None] = (None, None), run_id: str | None = None
) -> list[Leftover]:
    """This config's, oldest first. None in `pair` stands for any."""
    query = select(LeftoverRow).filter_by(**scope(session, *pair)).order_by(col(LeftoverRow.created_at))
    if run_id:
        query = query.filter_by(run_id=run_id)
    return [Leftover.model_validate(row) for row in session.connection().execute(query)]


def open_among(session: Session, tags: Collection[str]) -> set[str]:
    return set(session.exec(select(LeftoverRow.tag).where(col(LeftoverRow.tag).in_(tags))))


def count_leftovers(session: Session, pair: Pair) -> Counter[str]:
    """By state."""
    return Counter({row[0]: row[1] for row in session.connection().execute(_COUNT, _bound(session, pair))})


def pairs_with_leftovers(session: Session) -> set[Pair]:
    query = select(LeftoverRow.scenario_id, LeftoverRow.target_profile).filter_by(owner=owner_of(session))
    return {(scenario_id, profile) for scenario_id, profile in session.exec(query.distinct())}


def leftovers_of_others(session: Session) -> Counter[tuple[str, str]]:
    """How many each other config has, by its name and the scenario's ID."""
    others = select(LeftoverRow.owner, LeftoverRow.scenario_id).where(LeftoverRow.owner != owner_of(session))
    return Counter((owner, scenario_id) for owner, scenario_id in session.exec(others))


def save_leftover(session: Session, leftover: Leftover) -> None:
    # Not `notified`, which housekeeping sets without the lease.
    values = leftover.model_dump(exclude={"kinds", "notified"}) | {
        "state": leftover.state.value,
        "kinds": {k: t.model_dump(mode="json", exclude_defaults=True) for k, t in leftover.kinds.items()},
    }
    if not session.connection().execute(_UPDATE, values | {"key": leftover.tag}).rowcount:
        session.connection().execute(_INSERT, values | {"owner": owner_of(session), "notified": False})


def close_leftover(session: Session, tag: str) -> None:
    session.connection().execute(_DELETE, {"key": tag})
    resolve_canary_intents(session, tag, utc_now())


def mark_notified(session: Session, tags: Collection[str]) -> bool:
    """False if another process has marked them all since they were read."""
    untold = update(LeftoverRow).filter_by(tag=bindparam("key"), notified=False).values(notified=True)
    return sum(session.connection().execute(untold, {"key": tag}).rowcount for tag in tags) > 0


def read_searches(session: Session, pair: Pair) -> Searches:
    return Searches.model_validate(session.connection().scalar(_SEARCHES, _bound(session, pair)) or {})


def save_searches(session: Session, pair: Pair, searches: Searches) -> None:
    """Hold the pair's lease."""
    connection, values = session.connection(), {"searches": searches.model_dump(mode="json")}
    if not connection.execute(_UPDATE_SEARCHES, _bound(session, pair) | values).rowcount:
        connection.execute(_INSERT_SEARCHES, scope(session, *pair) | values)


def _bound(session: Session, pair: Pair) -> dict[str, object]:
    return {"by": owner_of(session), "of": pair[0], "on": pair[1]}
