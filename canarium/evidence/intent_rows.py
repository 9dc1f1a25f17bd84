"""Finding one intent, and storing a new one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy.exc import IntegrityError
from sqlmodel import Session, col, or_, select

from canarium.errors import AlreadyUsed
from canarium.evidence.action_tables import IntentRow
from canarium.evidence.intents import UNUSED
from canarium.evidence.notices import NoticeKind
from canarium.evidence.outbox import enqueue
from canarium.evidence.store import Store


def find_intent(store: Store, workspace: str, request_id: str) -> IntentRow | None:
    named = or_(IntentRow.id == request_id, IntentRow.request_id == request_id)
    query = select(IntentRow).filter_by(owner=store.owner, workspace=workspace).where(named)
    with store.read() as session:
        return session.exec(query).first()


def get_intent(store: Store, intent_id: str) -> IntentRow | None:
    with store.read() as session:
        row = session.get(IntentRow, intent_id)
    return row if row and row.owner == store.owner else None


def add_intent(store: Store, row: IntentRow) -> None:
    with _adding(store) as session:
        session.add(row.twin())


def hold_intent(store: Store, row: IntentRow, notice: Sequence[str], *, limit: int) -> IntentRow | None:
    """The row, stored with its notice, or the unused one that it repeats. None if the workspace is at its limit."""
    unused = select(IntentRow.id, IntentRow.binding).where(
        col(IntentRow.status).in_(UNUSED),
        col(IntentRow.owner) == store.owner,
        col(IntentRow.workspace) == row.workspace,
        col(IntentRow.policy_decision) == row.policy_decision,
        col(IntentRow.expires_at) > row.created_at,
    )
    with _adding(store) as session:
        held = session.exec(unused).all()
        for other, binding in held:
            if binding == row.binding and row.request_id == row.id:
                return session.get_one(IntentRow, other)
        if len(held) >= limit:
            return None
        session.add(row)
        enqueue(session, row.created_at, NoticeKind.APPROVAL, row.action_id, *notice)
    return row


@contextmanager
def _adding(store: Store) -> Iterator[Session]:
    try:
        with store.write() as session:
            yield session
    except IntegrityError:  # Another call with this request ID came between the look-up and now.
        raise AlreadyUsed from None
