"""The runs that have begun and have no verdict. Every run asks, so only the columns that it needs are read."""

from datetime import datetime
from typing import NamedTuple

from sqlmodel import Session, col, select

from canarium.evidence.leftovers import Pair
from canarium.evidence.runs import find_standing
from canarium.evidence.store import owner_of
from canarium.evidence.tables import RunRow

# Sifted here, because any further condition tempts the planner to walk a scenario's whole history.
_UNFINISHED = select(  # type: ignore[call-overload]
    RunRow.owner, RunRow.scenario_id, RunRow.target_profile, RunRow.id, RunRow.run_id, RunRow.lease_token
).where(col(RunRow.completed_at).is_(None))


class Unfinished(NamedTuple):
    pair: Pair
    id: int
    run_id: str
    lease_token: str


def unfinished_runs(session: Session) -> list[Unfinished]:
    rows, owner = session.connection().execute(_UNFINISHED), owner_of(session)
    return sorted(Unfinished((row[1], row[2]), *row[3:]) for row in rows if row[0] == owner)


def unfinished_rows(session: Session) -> list[RunRow]:
    """Whole, and oldest first."""
    ids = [run.id for run in unfinished_runs(session)]
    return (
        list(session.exec(select(RunRow).where(col(RunRow.id).in_(ids)).order_by(col(RunRow.id))))
        if ids
        else []
    )


def row_of(session: Session, run: Unfinished) -> RunRow:
    return session.get_one(RunRow, run.id)


def run_since(session: Session, pair: Pair, moment: datetime) -> RunRow | None:
    """The pair's newest run, with a verdict or not, if it started no earlier."""
    if going := [run for run in unfinished_runs(session) if run.pair == pair]:
        row: RunRow | None = row_of(session, going[-1])
    else:
        standing = find_standing(session, *pair)
        row = session.exec(select(RunRow).filter_by(run_id=standing and standing.latest_run_id)).first()
    return row if row and row.started_at >= moment else None
