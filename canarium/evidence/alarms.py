"""Where the alert policy keeps its place, so that a restart neither repeats a notice nor forgets one."""

from dataclasses import asdict, dataclass, fields
from datetime import datetime
from functools import cache
from typing import NamedTuple

from sqlalchemy import Executable, bindparam
from sqlmodel import Session, delete, select, update

from canarium.evidence.leftover_tables import LeftoverRow
from canarium.evidence.leftovers import Pair
from canarium.evidence.notice_tables import AlarmRow
from canarium.evidence.notices import NoticeKind
from canarium.evidence.runs import RunRecord
from canarium.evidence.store import owner_of
from canarium.evidence.tables import RunRow, StandingRow


class Matter(NamedTuple):
    scenario_id: str
    target_profile: str
    topic: NoticeKind
    """`regression`, `slow`, `stale` or `leftover`."""


@dataclass(frozen=True)
class Alarm:
    """A spell of failed runs, slow runs, overdue evidence or overdue leftovers.

    It lasts until its end has been told, if its start was.
    """

    since: datetime
    run_id: str
    """The latest bad run, or the evidence that has gone stale. Empty if there is none."""
    bad_runs: int = 0
    bad_in_a_row: int = 0
    good_in_a_row: int = 0
    told_at: datetime | None = None
    """When the notice was raised, or the latest reminder."""
    is_withdrawn: bool = False
    """Those who knew of it may think it over, as when its scenario was deselected. The next verdict is told."""


def alarms(session: Session, *, lock: bool = False, **key: str) -> dict[Matter, Alarm]:
    """`key` narrows them down. With `lock`, nobody else changes them until the transaction ends."""
    return {
        Matter(row.scenario_id, row.target_profile, NoticeKind(row.topic)): Alarm(
            **{field.name: getattr(row, field.name) for field in fields(Alarm)}
        )
        for row in session.connection().execute(_query(lock, *key), {"owner": owner_of(session), **key})
    }


@cache  # Every run asks, and building a statement costs more than running it.
def _query(lock: bool, *names: str) -> Executable:
    query = select(AlarmRow).filter_by(**{name: bindparam(name) for name in ("owner", *names)})
    if lock:
        return query.order_by(*(getattr(AlarmRow, name) for name in Matter._fields)).with_for_update()
    return query


def save_alarm(session: Session, matter: Matter, alarm: Alarm | None) -> None:
    key = {"owner": owner_of(session), **matter._asdict()}
    if alarm is None:
        session.exec(delete(AlarmRow).filter_by(**key))
    # Updated in place: whoever waits for the row's lock would not see one that replaced it.
    elif not session.exec(update(AlarmRow).filter_by(**key).values(asdict(alarm))).rowcount:
        session.add(AlarmRow(**key, **asdict(alarm)))


def run_behind(session: Session, alarm: Alarm) -> RunRecord | None:
    row = session.exec(select(RunRow).filter_by(run_id=alarm.run_id)).first()
    return RunRecord.model_validate(row) if row else None


def lock_standing(session: Session, standing: StandingRow) -> bool:
    """Keep verdicts out until the transaction ends. False if one has come since the standing was read."""
    same = select(StandingRow.owner).filter_by(
        **standing.model_dump(include={"owner", "scenario_id", "target_profile"}),
        evidence_at=standing.evidence_at,
    )
    return session.exec(same.with_for_update()).first() is not None


def pairs_with_told_leftovers(session: Session) -> set[Pair]:
    query = select(LeftoverRow.scenario_id, LeftoverRow.target_profile)
    return {
        (name, on)
        for name, on in session.exec(query.filter_by(owner=owner_of(session), notified=True).distinct())
    }
