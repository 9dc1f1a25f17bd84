"""Finding runs. Each query goes by one index, so none slows as history grows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import Row, Select, bindparam, tuple_
from sqlmodel import Session, col, select

from canarium.evidence.columns import Unindexed
from canarium.evidence.leftovers import Pair
from canarium.evidence.runs import RunRecord
from canarium.evidence.scope import Names, of_scenarios, scope
from canarium.evidence.store import owner_of
from canarium.evidence.tables import RunRow, StandingRow
from canarium.evidence.verdicts import Outcome

QueryT = TypeVar("QueryT", bound=Select[Any])

_LOWEST_ID = "00000000-0000-0000-0000-000000000000"
_HIGHEST_ID = _LOWEST_ID.replace("0", "f")


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    scenario_id: str | None = None
    profile: str | None = None
    outcome: Outcome | None = None
    since: datetime | None = None
    """It started then or later."""
    until: datetime | None = None
    """It started before then."""

    @property
    def is_by_time(self) -> bool:
        return bool(self.since or self.until)


def find_runs(
    session: Session,
    wanted: RunFilter,
    limit: int,
    before: int | None = None,
    among: Collection[str] | None = None,
) -> list[RunRow]:
    """Newest first. `before` is the ID of the last row of the previous page, and `among` holds run IDs."""
    equal = scope(session, wanted.scenario_id, wanted.profile) | (
        {"outcome": wanted.outcome} if wanted.outcome else {}
    )
    indexed = () if among is not None else _index_for(wanted)
    sifted = (
        Unindexed(getattr(RunRow, name)) == value for name, value in equal.items() if name not in indexed
    )
    query = _by_index(
        session, select(RunRow).where(*sifted).limit(limit), {name: equal[name] for name in indexed}
    )
    if among is not None:
        query = query.where(col(RunRow.run_id).in_(among))

    row_id, started_at = col(RunRow.id), col(RunRow.started_at)
    if wanted.since:
        query = query.where(started_at >= wanted.since)
    if wanted.until:
        query = query.where(started_at < wanted.until)
    if wanted.is_by_time:
        query = query.order_by(started_at.desc())
    if before is not None:
        last = session.get(RunRow, before) if wanted.is_by_time else None
        query = query.where(
            tuple_(started_at, row_id) < (last.started_at, before) if last else row_id < before
        )
    return list(session.exec(query.order_by(row_id.desc())))


def latest_runs(
    session: Session, pairs: Iterable[Pair], limit: int, columns: Iterable[str]
) -> dict[Pair, Sequence[Row[Any]]]:
    """These columns of each pair's latest runs, newest first."""
    # One statement for all, since building it costs more than running it.
    query = select(*(getattr(RunRow, name) for name in columns)).where(
        Unindexed(RunRow.owner) == owner_of(session)
    )
    query = _by_index(session, query, {"scenario_id": bindparam("of"), "target_profile": bindparam("on")})
    query = query.order_by(col(RunRow.id).desc()).limit(limit)
    return {pair: session.connection().execute(query, {"of": pair[0], "on": pair[1]}).all() for pair in pairs}


def runs_named(session: Session, prefix: str, limit: int = 1) -> list[RunRow]:
    """The runs whose ID is this, or begins with it."""
    # A range of whole IDs, which any collation puts in the same order.
    first, last = (prefix + blank[len(prefix) :] for blank in (_LOWEST_ID, _HIGHEST_ID))
    query = select(RunRow).where(
        col(RunRow.run_id).between(first, last), Unindexed(RunRow.owner) == owner_of(session)
    )
    return list(session.exec(query.limit(limit)))


def standing_runs(session: Session, names: Names = None, *, steps: bool) -> list[RunRecord]:
    """Each standing's latest run, and its latest pass or failure."""
    pointers = (StandingRow.latest_run_id, StandingRow.evidence_run_id)
    latest, evidence = (
        select(pointer).where(of_scenarios(session, StandingRow, names)) for pointer in pointers
    )
    columns = [getattr(RunRow, name) for name in RunRecord.model_fields if steps or name != "steps"]
    rows = session.connection().execute(
        select(*columns).where(col(RunRow.run_id).in_(latest.union_all(evidence)))
    )
    return [RunRecord(**row) for row in rows.mappings()]


def pass_before(session: Session, run: RunRow) -> RunRow | None:
    """The last pass of the same scenario on the same profile."""
    wanted = RunFilter(scenario_id=run.scenario_id, profile=run.target_profile, outcome=Outcome.PASSED)
    return next(iter(find_runs(session, wanted, 1, run.id)), None)


def _by_index(session: Session, query: QueryT, equal: Mapping[str, object]) -> QueryT:
    """Narrow the query by the leading columns of one index, in a way that makes the database use it."""
    for name, value in equal.items():
        column = getattr(RunRow, name)
        if session.get_bind().dialect.name == "postgresql":
            # Given `=`, it walks back by ID through every run since the last that matches. This spelling
            # keeps the column in the sort key, which only its own index can supply.
            query = query.where(column.in_([value, value])).order_by(column.desc())
        else:
            query = query.where(column == value)
    return query


def _index_for(wanted: RunFilter) -> tuple[str, ...]:
    """The columns of the index that is likely to pass over the fewest rows."""
    if wanted.is_by_time:
        return ()
    if wanted.outcome not in (None, Outcome.PASSED):
        return ("outcome",)
    if wanted.scenario_id is not None:
        return ("scenario_id",) if wanted.profile is None else ("scenario_id", "target_profile")
    return ("owner",) if wanted.profile is None else ("target_profile",)
