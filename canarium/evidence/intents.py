"""The states of an intent, and the conditional updates that move it between them."""

from collections.abc import Collection
from datetime import datetime
from enum import StrEnum, auto

from pydantic import BaseModel, ConfigDict
from sqlalchemy import ColumnElement, bindparam
from sqlmodel import Session, col, select, update

from canarium.evidence.action_tables import IntentRow
from canarium.evidence.leases import Lease, acquire
from canarium.evidence.notices import NoticeKind
from canarium.evidence.outbox import enqueue
from canarium.evidence.store import Store

POLICY = "policy"
"""The approver of a call that no human had to see."""


class IntentStatus(StrEnum):
    AWAITING_APPROVAL = auto()
    APPROVED = auto()
    CLAIMED = auto()
    EXECUTING = auto()
    OUTCOME_UNKNOWN = auto()
    CONFIRMED = auto()
    DENIED = auto()
    EXPIRED = auto()
    FAILED = auto()
    RESOLVED = auto()
    """A canary's, whose outcome stopped mattering when its leftover closed."""


UNUSED = (IntentStatus.AWAITING_APPROVAL, IntentStatus.APPROVED)
IN_FLIGHT = (IntentStatus.CLAIMED, IntentStatus.EXECUTING)
UNSETTLED = (*UNUSED, *IN_FLIGHT, IntentStatus.OUTCOME_UNKNOWN)


class IntentRecord(BaseModel):
    """An intent without its payload. `workspace` is empty for a canary's, and `tag` is its run's."""

    model_config = ConfigDict(from_attributes=True, frozen=True, defer_build=True)

    id: str
    request_id: str
    workspace: str
    tag: str | None
    action_id: str
    tool_name: str | None
    tool: str | None
    provider: str | None
    recipient: str | None
    summary: str
    policy_decision: str
    reasons: list[str]
    approver: str | None
    approved_at: datetime | None
    expires_at: datetime
    status: IntentStatus
    claimed_at: datetime | None
    execution_started_at: datetime | None
    attempts: int
    provider_request_id: str | None
    provider_receipt: str | None
    error: str | None
    created_at: datetime
    updated_at: datetime
    resolved_at: datetime | None
    resolver: str | None


def list_intents(store: Store, workspace: str | None = None, limit: int = 100) -> list[IntentRecord]:
    """The latest update first. Changes nothing, yet shows an overdue approval as expired."""
    query = select(IntentRow).filter_by(owner=store.owner)
    query = query.order_by(col(IntentRow.updated_at).desc(), col(IntentRow.id)).limit(limit)
    with store.read() as session:
        rows = session.exec(query if workspace is None else query.filter_by(workspace=workspace))
        records = [IntentRecord.model_validate(row) for row in rows]
    now, expired = store.now(), {"status": IntentStatus.EXPIRED}
    return [r.model_copy(update=expired) if is_overdue(r, now) else r for r in records]


def unsettled(store: Store) -> list[IntentRow]:
    """Oldest first, with their payloads."""
    query = select(IntentRow).filter_by(owner=store.owner).where(col(IntentRow.status).in_(UNSETTLED))
    with store.read() as session:
        return list(session.exec(query.order_by(col(IntentRow.created_at))))


def is_overdue(intent: IntentRow | IntentRecord, now: datetime) -> bool:
    """Whether it was not approved, or not used, in time."""
    return intent.status in UNUSED and intent.expires_at <= now


def is_under_way(row: IntentRow) -> bool:
    """Whether some process has taken it on, and so should hold its lease."""
    return row.status in IN_FLIGHT or (row.status, row.approver) == (IntentStatus.APPROVED, POLICY)


def lease_for(store: Store, intent_id: str) -> Lease | None:
    """Whoever performs an intent holds this throughout, which is how recovery tells the living from the dead."""
    return acquire(store, f"intent {intent_id}", "intent", is_shared=True)


def move(
    store: Store, row: IntentRow, origins: Collection[IntentStatus], status: IntentStatus, **changes: object
) -> bool:
    """Change the status if it is still one of `origins`. Of several who race, one gets True."""
    with store.write() as session:
        now = store.now()
        conditions = [col(IntentRow.id) == row.id, col(IntentRow.status).in_(origins)]
        if status in (IntentStatus.APPROVED, IntentStatus.CLAIMED):
            conditions.append(col(IntentRow.expires_at) > now)
        elif status is IntentStatus.EXPIRED:  # An approval may have restarted the clock since `row` was read.
            conditions.append(col(IntentRow.expires_at) <= now)
        moved = _update(session, conditions, now, status, changes)
        # A canary's failure has notices of its own, and its cleanup settles the matter.
        if moved and status is IntentStatus.OUTCOME_UNKNOWN and not row.tag:
            advice = f"Look at the service, then run `canarium actions resolve {row.id}`."
            lines = f"Workspace: {row.workspace}", "The call may or may not have happened.", advice
            enqueue(session, now, NoticeKind.UNKNOWN, row.action_id, *lines)
    if moved and status not in UNSETTLED and not row.tag:
        store.scrub()
    return moved


def recover_intents(store: Store) -> None:
    """Expire what is overdue, and settle what dead processes left. Nothing is ever sent from here."""
    for row in unsettled(store):
        if is_overdue(row, store.now()):
            move(store, row, UNUSED, IntentStatus.EXPIRED)
        elif is_under_way(row) and (lease := lease_for(store, row.id)):
            with lease:
                died = "Crashed: The process died"
                move(store, row, IN_FLIGHT, IntentStatus.OUTCOME_UNKNOWN, error=f"{died} during the call.")
                move(store, row, UNUSED, IntentStatus.FAILED, error=f"{died} before the call.")


def resolve_canary_intents(session: Session, tag: str, now: datetime) -> None:
    if session.connection().execute(_ANY_UNSETTLED, {"of": tag}).first():
        _update(session, [_unsettled_of(tag)], now, IntentStatus.RESOLVED, {"resolver": "cleanup"})


def _unsettled_of(tag: object) -> ColumnElement[bool]:
    return col(IntentRow.status).in_(UNSETTLED) & (col(IntentRow.tag) == tag)


# Every run asks and few have any, so the question is built once.
_ANY_UNSETTLED = select(IntentRow.id).where(_unsettled_of(bindparam("of"))).limit(1)


def _update(
    session: Session,
    conditions: list[ColumnElement[bool]],
    now: datetime,
    status: IntentStatus,
    changes: dict[str, object],
) -> bool:
    if status not in UNSETTLED:
        changes = changes | {"payload": None, "preview": None, "resolved_at": now}
    statement = update(IntentRow).where(*conditions).values(status=status, updated_at=now, **changes)
    return bool(session.exec(statement).rowcount)
