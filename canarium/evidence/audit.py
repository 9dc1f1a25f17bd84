"""The audit trail: one row for each call that reached dispatch."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlmodel import Session, col, delete, select

from canarium.errors import StoreError
from canarium.evidence.action_tables import AuditRow, IntentRow
from canarium.evidence.store import Store, owner_of

_TABLE = AuditRow.metadata.tables[str(AuditRow.__tablename__)]
_INSERT = _TABLE.insert()


@dataclass(kw_only=True)
class Audit:
    """An `AuditRow` in the making. Building the row itself would cost more than storing it."""

    at: datetime
    workspace: str
    tag: str | None
    action_id: str | None
    outcome: str
    tool: str | None = None
    error_class: str | None = None
    reasons: list[str] = field(default_factory=list)
    intent_id: str | None = None


def store_calls(session: Session, rows: Sequence[Audit]) -> None:
    if rows:
        owner = {"owner": owner_of(session)}
        session.connection().execute(_INSERT, [vars(row) | owner for row in rows])


def drop_calls(session: Session, rows: Sequence[Audit]) -> None:
    """Before they are stored again, after a commit whose answer never came."""
    for row in rows:
        session.exec(delete(AuditRow).filter_by(at=row.at, tag=row.tag, action_id=row.action_id))


def record_call(store: Store, row: Audit) -> None:
    try:
        store.append(_TABLE, vars(row))
    except StoreError as error:
        # The call is over. A caller who was told that it failed would make it again.
        logging.getLogger("canarium").error("A call of %s was not audited: %s", row.action_id, error)


def list_audit(store: Store, workspace: str | None = None, limit: int = 100) -> list[AuditRow]:
    """Newest first."""
    query = select(AuditRow).filter_by(owner=store.owner).order_by(col(AuditRow.id).desc()).limit(limit)
    with store.read() as session:
        return list(session.exec(query if workspace is None else query.filter_by(workspace=workspace)))


def prune_audit(session: Session, before: datetime) -> None:
    """Delete older audit rows, and intents that were settled by then."""
    session.exec(delete(AuditRow).filter_by(owner=owner_of(session)).where(col(AuditRow.at) < before))
    session.exec(
        delete(IntentRow).filter_by(owner=owner_of(session)).where(col(IntentRow.resolved_at) < before)
    )
