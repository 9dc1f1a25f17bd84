"""Counts of outcomes and durations over any recent span, in a time that does not grow with history.

A standing's counts only ever rise, and are copied once an hour. What happened since a moment is therefore
today's counts less the first copy after that moment: one row, however many runs lie between.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import bindparam
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, delete, insert, select

from canarium.evidence.scope import Names, of_scenarios, scope
from canarium.evidence.tables import StandingRow, TallyRow
from canarium.evidence.verdicts import Outcome

KEPT = timedelta(days=31)

_INSERT = insert(TallyRow)
_PRUNE = (
    delete(TallyRow)
    .filter_by(**{name: bindparam(name) for name in ("owner", "scenario_id", "target_profile")})
    .where(col(TallyRow.at) < bindparam("before"))
)


@dataclass(frozen=True)
class Counts:
    outcomes: Mapping[str, int] = field(default_factory=dict)
    durations: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, row: StandingRow | TallyRow) -> "Counts":
        return cls(row.outcomes, row.durations)

    def __sub__(self, earlier: "Counts") -> "Counts":
        return Counts(_less(self.outcomes, earlier.outcomes), _less(self.durations, earlier.durations))


def count_run(
    session: Session, standing: StandingRow, outcome: Outcome, seconds: float, now: datetime
) -> None:
    """Add a run to the counts. Call it before the standing takes the run as its evidence."""
    if outcome.is_evidence and (standing.evidence_at is None or _hour(standing.evidence_at) != _hour(now)):
        key: dict[str, Any] = scope(session, standing.scenario_id, standing.target_profile)
        session.connection().execute(_PRUNE, key | {"before": now - KEPT})
        session.connection().execute(_INSERT, key | vars(Counts.of(standing)) | {"at": now})
    standing.outcomes = _plus_one(standing.outcomes, outcome.value)
    if outcome is Outcome.PASSED:
        standing.durations = _plus_one(standing.durations, duration_key(seconds))


def copy_tallies(source: Session, target: Session, scenario_id: str, profile: str) -> None:
    """In place of the target's own. A standing's counts mean nothing without the copies that were made of them."""
    key = scope(source, scenario_id, profile)
    rows = source.exec(select(TallyRow.at, TallyRow.outcomes, TallyRow.durations).filter_by(**key))
    target.connection().execute(delete(TallyRow).filter_by(**key))
    if copies := [key | {"at": at} | vars(Counts(*counts)) for at, *counts in rows]:
        target.connection().execute(_INSERT, copies)


def duration_key(seconds: float) -> str:
    """Milliseconds to two digits. It is within 5% of the truth, and there are few of them."""
    return str(round(float(f"{seconds * 1000:.2g}")))


def first_tallies(session: Session, since: datetime, names: Names = None) -> dict[tuple[str, str], Counts]:
    """For each scenario and profile with evidence since then, its counts before that evidence."""
    other = aliased(TallyRow)
    first = (
        select(other.id)
        .filter_by(scenario_id=StandingRow.scenario_id, target_profile=StandingRow.target_profile)
        .filter_by(owner=StandingRow.owner)
        .where(other.at >= since)
        .order_by(col(other.at))
        .limit(1)
    )
    ids = (
        select(first.scalar_subquery())
        .select_from(StandingRow)
        .where(of_scenarios(session, StandingRow, names))
    )
    columns = select(TallyRow.scenario_id, TallyRow.target_profile, TallyRow.outcomes, TallyRow.durations)
    rows = session.exec(columns.where(col(TallyRow.id).in_(ids)))
    return {(name, profile): Counts(outcomes, durations) for name, profile, outcomes, durations in rows}


def tallies_at(
    session: Session, scenario_id: str, profile: str, moments: Sequence[datetime]
) -> list[Counts | None]:
    """One scenario's counts at each of these whole hours. None where it has had no evidence since."""
    own = select(TallyRow.outcomes, TallyRow.durations).filter_by(**scope(session, scenario_id, profile))
    first = own.where(col(TallyRow.at) >= bindparam("since")).order_by(col(TallyRow.at)).limit(1)
    rows = (session.connection().execute(first, {"since": at}).first() for at in moments)
    return [Counts(*row) if row else None for row in rows]


def _hour(moment: datetime) -> int:
    return int(moment.timestamp() // 3600)


def _less(counts: Mapping[str, int], earlier: Mapping[str, int]) -> dict[str, int]:
    return {key: left for key, count in counts.items() if (left := count - earlier.get(key, 0))}


def _plus_one(counts: dict[str, int], key: str) -> dict[str, int]:
    # A new mapping, since a change inside a JSON column would go unnoticed.
    return counts | {key: counts.get(key, 0) + 1}
