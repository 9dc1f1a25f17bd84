"""Incidents as people read them."""

from collections.abc import Container, Iterable
from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from canarium.evidence.incidents import ended_incidents, recent_incidents
from canarium.evidence.leftovers import Pair
from canarium.evidence.mutes import Mute, active_mutes, mute_of
from canarium.evidence.tables import IncidentRow
from canarium.reports.view import FlowStates, pair_of, reading
from canarium.runner.assembly import Assembly


class Incident(BaseModel):
    """From the failure that started a regression to its recovery."""

    model_config = ConfigDict(frozen=True)

    scenario_id: str
    target_profile: str
    started_at: datetime
    ended_at: datetime | None = Field(description="Null while it is open.")
    last_passed_at: datetime | None = Field(description="The pass before it, if that is still on record.")
    failed_runs: int
    first_run_id: str
    last_run_id: str = Field(description="Its latest failure.")
    recovery_run_id: str | None
    muted: bool = Field(description="It is open, and a mute silences its notices now.")


def incident_of(row: IncidentRow, mutes: Iterable[Mute]) -> Incident:
    muted = row.ended_at is None and mute_of(mutes, *pair_of(row)) is not None
    return Incident(**row.model_dump(), muted=muted)


def list_incidents(
    assembly: Assembly,
    scenario_id: str | None = None,
    profile: str | None = None,
    *,
    limit: int = 20,
    flow_states: FlowStates | None = None,
) -> list[Incident]:
    """Open or ended, newest first."""
    with reading(assembly.store, flow_states) as (session, view):
        changed = view.incidents
        rows = [
            row
            for row in recent_incidents(session, scenario_id, profile, limit)
            if row.ended_at or pair_of(row) not in changed
        ]
        rows += [
            row
            for pair, row in changed.items()
            if scenario_id in (None, pair[0]) and profile in (None, pair[1])
        ]
        rows.sort(key=lambda row: row.started_at, reverse=True)
        mutes = active_mutes(session, assembly.store.now())
        return [incident_of(row, mutes) for row in rows[:limit]]


def list_recoveries(assembly: Assembly, pairs: Container[Pair], limit: int) -> list[Incident]:
    """The ended incidents of these scenarios and profiles, the last to end first."""
    with assembly.store.read() as session:
        return [incident_of(row, ()) for row in ended_incidents(session, pairs, limit)]
