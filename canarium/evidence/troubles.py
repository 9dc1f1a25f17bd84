"""Which machines meet which causes of trouble, so that a cause which several meet is told once."""

from sqlmodel import Session, func, select

from canarium.evidence.notice_tables import TroubleRow
from canarium.evidence.store import owner_of

_LOCK = 0x74726F75


def shared_troubles(session: Session, *, lock: bool = False) -> list[TroubleRow]:
    """With `lock`, for PostgreSQL, no other machine adds or removes one until the transaction ends."""
    if lock:
        session.exec(select(func.pg_advisory_xact_lock(_LOCK)))
    return list(session.exec(select(TroubleRow).filter_by(owner=owner_of(session))))


def replace_troubles(session: Session, old: list[TroubleRow], new: list[TroubleRow]) -> None:
    for row in old:
        session.delete(row)
    session.flush()
    session.add_all(new)
