"""Notices wait here, from the transaction that caused them until every destination has them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

import sqlalchemy
from sqlmodel import Session, col, delete, func, insert, select

from canarium.evidence.notice_tables import DeliveryRow, NoticeRow, OpeningRow
from canarium.evidence.notices import CLOSERS, Attempts, Facts, Notice, NoticeKind, title_of
from canarium.evidence.store import owner_of

_BATCH = 500
_COUNT = select(func.count()).select_from(NoticeRow).filter_by(owner=sqlalchemy.bindparam("owner"))


def enqueue(
    session: Session,
    now: datetime,
    kind: NoticeKind,
    subject: str,
    *lines: str,
    profile: str | None = None,
    facts: Facts | None = None,
) -> None:
    """Add a notice to the caller's transaction. Its text must be ours: no secret and no provider text.

    With a `profile`, the subject is a scenario, whose labels route the notice and whose mutes hold it.
    """
    row = NoticeRow(
        created_at=now,
        kind=kind,
        subject=subject,
        target_profile=profile,
        title=title_of(kind, subject),
        body="\n".join(lines),
        facts=facts.model_dump(mode="json") if facts else {},
    )
    session.add(row)


def undelivered(session: Session) -> int:
    """All that are kept, whether or not they have a destination."""
    return int(session.connection().execute(_COUNT, {"owner": owner_of(session)}).scalar_one())


def kept_for_others(session: Session) -> dict[str, int]:
    """How many each other config has, by its name."""
    counts = select(NoticeRow.owner, func.count()).where(NoticeRow.owner != owner_of(session))
    return dict(session.exec(counts.group_by(NoticeRow.owner).order_by(NoticeRow.owner)).all())


def waiting(session: Session) -> list[Notice]:
    """Oldest first."""
    connection, ours = session.connection(), col(NoticeRow.owner) == owner_of(session)
    attempts: dict[int, dict[str, Attempts]] = defaultdict(dict)
    tried = select(DeliveryRow).join(NoticeRow, col(NoticeRow.id) == DeliveryRow.notice_id).where(ours)
    for delivery in connection.execute(tried):
        attempts[delivery.notice_id][delivery.destination] = Attempts.model_validate(delivery._asdict())
    columns = [column for column in sqlalchemy.inspect(NoticeRow).columns if column.name != "facts"]
    query = sqlalchemy.select(
        *columns, sqlalchemy.cast(col(NoticeRow.facts), sqlalchemy.String).label("facts")
    )
    notices = [
        Notice(
            id=str(row["id"]),
            kind=row["kind"],
            subject=row["subject"],
            profile=row["target_profile"],
            created_at=row["created_at"],
            text=row["body"],
            stored_facts=row["facts"],
            attempts=attempts[row["id"]],
        )
        for row in connection.execute(query.where(ours).order_by(col(NoticeRow.id))).mappings()
    ]
    return _with_openings(session, notices) if any(notice.kind.closes for notice in notices) else notices


def record(session: Session, notices: Collection[Notice], destination: str, attempts: Attempts) -> None:
    """Hold the destination's lease."""
    for ids in _batches(notices):
        earlier = delete(DeliveryRow).filter_by(destination=destination)
        session.exec(earlier.where(col(DeliveryRow.notice_id).in_(ids)))
        values = {"destination": destination, **attempts.model_dump()}
        session.connection().execute(insert(DeliveryRow), [{"notice_id": id_, **values} for id_ in ids])
    if attempts.delivered:
        for key, notice_id in _latest(n for n in notices if not n.kind.closes and n.topic in CLOSERS):
            session.merge(
                OpeningRow(**key, owner=owner_of(session), destination=destination, notice_id=notice_id)
            )


def forget_failures(session: Session, notices: Iterable[Notice]) -> None:
    for ids in _batches(notices):
        session.exec(
            delete(DeliveryRow).filter_by(delivered=False).where(col(DeliveryRow.notice_id).in_(ids))
        )


def drop(session: Session, notices: Collection[Notice]) -> None:
    for key, notice_id in _latest(notice for notice in notices if notice.kind.closes):
        closed = delete(OpeningRow).filter_by(**key, owner=owner_of(session))
        session.exec(closed.where(col(OpeningRow.notice_id) < notice_id))
    for ids in _batches(notices):
        session.exec(delete(NoticeRow).where(col(NoticeRow.id).in_(ids)))
    session.exec(delete(DeliveryRow).where(col(DeliveryRow.notice_id).not_in(select(NoticeRow.id))))


def _with_openings(session: Session, notices: list[Notice]) -> list[Notice]:
    openings: dict[tuple[str, str, str], dict[str, int]] = defaultdict(dict)
    for row in session.connection().execute(select(OpeningRow).filter_by(owner=owner_of(session))):
        openings[row.subject, row.target_profile, row.topic][row.destination] = row.notice_id

    def addressed(notice: Notice) -> Notice:
        told = frozenset(key for key, opener in openings[notice.thread].items() if opener < int(notice.id))
        return notice.model_copy(update={"opened_at": told}) if told else notice

    return [addressed(notice) if notice.kind.closes else notice for notice in notices]


def _latest(notices: Iterable[Notice]) -> Iterator[tuple[dict[str, str], int]]:
    """Each matter's key among the openings, and the ID of its last notice."""
    for (subject, profile, topic), last in {notice.thread: notice for notice in notices}.items():
        yield {"subject": subject, "target_profile": profile, "topic": topic}, int(last.id)


def _batches(notices: Iterable[Notice]) -> Iterator[list[int]]:
    """A statement takes only so many values."""
    ids = [int(notice.id) for notice in notices]
    return (ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH))
