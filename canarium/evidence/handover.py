"""Hand a config's unfinished work from one store to the store that has taken its place.

Open leftovers, unlisted items, dead runs, alarms, mutes and waiting notices move. Standings are copied, so that
the next verdict is classified as it would have been. The history of runs, and agents' calls, stay where they are.
"""

from typing import TypeVar

from sqlmodel import Session, col, select

from canarium.evidence.columns import Table
from canarium.evidence.continuity import catch_up, knows_more
from canarium.evidence.leases import is_at_work
from canarium.evidence.leftover_tables import LeftoverRow, UnlistedRow
from canarium.evidence.mutes import active_mutes, add_mute
from canarium.evidence.notice_tables import AlarmRow, DeliveryRow, MuteRow, NoticeRow, OpeningRow
from canarium.evidence.store import Store, owner_of
from canarium.evidence.unfinished import unfinished_rows, unfinished_runs

RowT = TypeVar("RowT", bound=Table)


def hand_over(old: Store, new: Store) -> bool:
    """False if there is nothing to hand over, or a process of this config is at work on the old store."""
    with old.read() as source, new.read() as target:
        has_work = any(
            _has(source, table) for table in (LeftoverRow, UnlistedRow, NoticeRow, AlarmRow, MuteRow)
        )
        if not (has_work or unfinished_runs(source) or knows_more(source, target)):
            return False
    # The new store commits first, so a kill in between leaves the work in both, to be handed over again.
    with old.write() as source, new.write() as target:
        if is_at_work(old, source):
            return False
        catch_up(source, target)
        for leftover in (leftovers := [*_own(source, LeftoverRow), *_own(source, UnlistedRow)]):
            target.merge(leftover.twin())
        for opening in (openings := _own(source, OpeningRow)):
            target.merge(opening.twin(notice_id=0))
        for mute in active_mutes(source, old.now()):
            add_mute(target, mute)
        dead = unfinished_rows(source)
        for row in (*dead, *leftovers, *openings, *_own(source, MuteRow), *_copy_notices(source, target)):
            source.delete(row)
    return True


def _copy_notices(source: Session, target: Session) -> list[Table]:
    """In order, each with what its destinations have had. Returns the old rows."""
    known = {(notice.created_at, notice.title, notice.target_profile) for notice in _own(target, NoticeRow)}
    rows: list[Table] = []
    for notice in source.exec(
        select(NoticeRow).filter_by(owner=owner_of(source)).order_by(col(NoticeRow.id))
    ).all():
        deliveries = source.exec(select(DeliveryRow).filter_by(notice_id=notice.id)).all()
        rows += [notice, *deliveries]
        if (notice.created_at, notice.title, notice.target_profile) not in known:
            target.add(copy := notice.twin(id=None))
            target.flush()
            target.add_all(delivery.twin(notice_id=copy.id) for delivery in deliveries)
    return rows


def _own(session: Session, table: type[RowT]) -> list[RowT]:
    return list(session.exec(select(table).filter_by(owner=owner_of(session))))


def _has(session: Session, table: type[Table]) -> bool:
    return session.exec(select(table).filter_by(owner=owner_of(session)).limit(1)).first() is not None
