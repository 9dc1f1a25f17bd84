"""Incidents: each lasts from the failure that starts a regression to its recovery."""

from collections.abc import Container
from datetime import datetime
from heapq import nlargest
from itertools import islice

from sqlmodel import Session, col, select

from canarium.evidence.columns import Unindexed
from canarium.evidence.scope import Names, scope
from canarium.evidence.tables import IncidentRow, RunRow, StandingRow
from canarium.evidence.verdicts import Outcome


def follow_incident(session: Session, run: RunRow, last_passed_at: datetime | None, now: datetime) -> None:
    """Open, extend or end the incident that a classified run belongs to, if it belongs to one."""
    if run.starts_regression:
        session.add(begin_incident(run, last_passed_at, now))
    elif run.is_regression or run.is_recovery:
        for incident in recent_incidents(session, run.scenario_id, run.target_profile, limit=1):
            extend_incident(incident, run, now)


def begin_incident(run: RunRow, last_passed_at: datetime | None, now: datetime) -> IncidentRow:
    return IncidentRow(
        scenario_id=run.scenario_id,
        target_profile=run.target_profile,
        started_at=now,
        last_passed_at=last_passed_at,
        failed_runs=1,
        first_run_id=run.run_id,
        last_run_id=run.run_id,
    )


def extend_incident(incident: IncidentRow, run: RunRow, now: datetime) -> None:
    if run.is_recovery:
        incident.ended_at, incident.recovery_run_id = now, run.run_id
    elif run.outcome and Outcome(run.outcome).is_failure:
        incident.failed_runs, incident.last_run_id = incident.failed_runs + 1, run.run_id


def open_incidents(session: Session, names: Names = None) -> list[IncidentRow]:
    """Oldest first."""
    query = select(IncidentRow).filter_by(ended_at=None, **scope(session))
    if names is not None:  # By the scenarios' index it would walk all of their ended incidents.
        query = query.where(Unindexed(IncidentRow.scenario_id).in_(names))
    return sorted(session.exec(query), key=lambda incident: incident.id or 0)


def recent_incidents(
    session: Session, scenario_id: str | None = None, profile: str | None = None, limit: int = 20
) -> list[IncidentRow]:
    """Open or ended, newest first."""
    if scenario_id is not None and profile is None:  # The index has them in order only within a profile.
        profiles = session.exec(
            select(StandingRow.target_profile).filter_by(**scope(session, scenario_id))
        ).all()
        rows = (row for each in profiles for row in recent_incidents(session, scenario_id, each, limit))
        return nlargest(limit, rows, key=lambda incident: incident.id or 0)
    query = select(IncidentRow).filter_by(**scope(session, scenario_id, profile))
    return list(session.exec(query.order_by(col(IncidentRow.id).desc()).limit(limit)))


def ended_incidents(session: Session, pairs: Container[tuple[str, str]], limit: int) -> list[IncidentRow]:
    """Of these scenarios and profiles, the last to end first."""
    ended_at = col(IncidentRow.ended_at)
    keys = select(IncidentRow.id, IncidentRow.scenario_id, IncidentRow.target_profile)
    keys = keys.filter_by(**scope(session)).where(ended_at.is_not(None)).order_by(ended_at.desc())
    # Sifted here, since there can be more pairs than a statement takes values.
    with session.connection().execute(keys.execution_options(yield_per=limit)) as rows:
        ids = list(islice((row_id for row_id, name, profile in rows if (name, profile) in pairs), limit))
    return list(
        session.exec(select(IncidentRow).where(col(IncidentRow.id).in_(ids)).order_by(ended_at.desc()))
    )
