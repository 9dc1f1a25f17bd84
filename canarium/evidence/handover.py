"""Hand a config's unfinished work from one store to the store that has taken its place.

Open leftovers, dead runs, alarms, mutes and waiting notices move. Standings are copied, so that the next
verdict is classified as it would have been. The history of runs, and agents' calls, stay where they are.
"""

from typing import TypeVar

from sqlmodel import Session, col, select

from canarium.evidence.columns import Table
from canarium.evidence.incidents import open_incidents
from canarium.evidence.leases import live_leases
from canarium.evidence.leftover_tables import LeftoverRow, SearchesRow
from canarium.evidence.notice_tables import AlarmRow, DeliveryRow, MuteRow, NoticeRow, OpeningRow
from canarium.evidence.runs import find_standing, standings
from canarium.evidence.store import Store, owner_of
from canarium.evidence.tables import RunRow, StandingRow
from canarium.evidence.unfinished import row_of, unfinished_runs

RowT = TypeVar("RowT", bound=Table)


def hand_over(old: Store, new: Store) -> bool:
    """False if there is nothing to hand over, or a process is at work on the old store."""
    with old.read() as source, new.read() as target:
        has_work = any(_has(source, table) for table in (LeftoverRow, NoticeRow, AlarmRow))
        is_first = _has(source, StandingRow) and not _has(target, StandingRow)
        if not (has_work or is_first or unfinished_runs(source)):
            return False
    # The new store commits first, so a kill in between leaves the work in both, to be handed over again.
    with old.write() as source, new.write() as target:
        if live_leases(old, source):
            return False
        dead = [row_of(source, run) for run in unfinished_runs(source)]
        for run_id in _copy_standings(source, target) | {run.run_id for run in dead}:
            _copy_run(source, target, run_id)
        moved = [*_own(source, LeftoverRow), *_own(source, AlarmRow)]
        for row in moved:
            target.merge(_copy(row))
        for opening in (openings := _own(source, OpeningRow)):
            target.merge(_copy(opening, notice_id=0))
        target.add_all(_copy(mute, id=None) for mute in _own(source, MuteRow))
        for each in (*dead, *moved, *openings, *_own(source, MuteRow), *_copy_notices(source, target)):
            source.delete(each)
    return True


def _copy_standings(source: Session, target: Session) -> set[str | None]:
    """Those that know more than the new store does. Returns the IDs of the runs that they point at."""
    copied, run_ids = set(), set()
    for standing in standings(source):
        known = find_standing(target, *(pair := (standing.scenario_id, standing.target_profile)))
        if known is None or known.evidence_at is None:
            target.merge(_copy(standing))
            copied.add(pair)
            run_ids |= {standing.latest_run_id, standing.evidence_run_id}
    for searches in _own(source, SearchesRow):
        if (searches.scenario_id, searches.target_profile) in copied:
            target.merge(_copy(searches))
    for incident in open_incidents(source):
        if (incident.scenario_id, incident.target_profile) in copied:
            target.add(_copy(incident, id=None))
    return run_ids


def _copy_run(source: Session, target: Session, run_id: str | None) -> None:
    query = select(RunRow).filter_by(run_id=run_id)
    if (run := source.exec(query).first()) and not target.exec(query).first():
        target.add(_copy(run, id=None))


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
            target.add(copy := _copy(notice, id=None))
            target.flush()
            target.add_all(_copy(delivery, notice_id=copy.id) for delivery in deliveries)
    return rows


def _own(session: Session, table: type[RowT]) -> list[RowT]:
    return list(session.exec(select(table).filter_by(owner=owner_of(session))))


def _has(session: Session, table: type[Table]) -> bool:
    return session.exec(select(table).filter_by(owner=owner_of(session)).limit(1)).first() is not None


def _copy(row: RowT, **changes: object) -> RowT:
    return type(row)(**row.model_dump() | changes)
