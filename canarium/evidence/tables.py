"""The tables of runs. A change here needs a migration."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlmodel import Field

from canarium.evidence.columns import Owned, json_column, moment, serial


class RunRow(Owned, table=True):
    __tablename__ = "canarium_runs"
    __table_args__ = (
        Index("canarium_runs_by_scenario", "scenario_id", "id"),
        Index("canarium_runs_by_completion", "completed_at"),
        Index("canarium_runs_by_start", "started_at", "id"),
        Index("canarium_runs_by_pair", "scenario_id", "target_profile", "id"),
        Index("canarium_runs_by_profile", "target_profile", "id"),
        Index("canarium_runs_by_outcome", "outcome", "id"),
        Index("canarium_runs_by_owner", "owner", "id"),
    )

    id: int | None = serial()
    run_id: str = Field(unique=True)
    scenario_id: str
    target_profile: str
    action_ids: list[str] = json_column(list)
    evidence_kind: str
    code_revision: str
    config_revision: str
    lease_token: str
    prefect_flow_run_id: str | None = None
    started_at: datetime = moment()
    completed_at: datetime | None = moment(default=None)
    phase: str | None = None
    outcome: str | None = None
    error_class: str | None = None
    failed_phase: str | None = None
    hint: str | None = None
    cleanup_error_class: str | None = None
    evidence_refs: list[str] = json_column(list)
    phase_seconds: dict[str, float] = json_column(dict)
    steps: list[dict[str, Any]] = json_column(list)
    """Each `Step`, as JSON."""
    tools: dict[str, str] = json_column(dict)
    """Each tool that it used, with a digest of where that pointed."""
    is_establishment_failure: bool = False
    is_regression: bool = False
    starts_regression: bool = False
    is_recovery: bool = False


class StandingRow(Owned, table=True):
    """Where one scenario stands on one profile, so that neither verdicts nor reports read its history."""

    __tablename__ = "canarium_standings"

    scenario_id: str = Field(primary_key=True)
    target_profile: str = Field(primary_key=True)
    owner: str = Field(default="", primary_key=True)
    watched_since: datetime = moment()
    has_passed: bool = False
    regressed_at: datetime | None = moment(default=None)
    latest_run_id: str | None = None
    evidence_run_id: str | None = None
    """The latest run that passed or failed."""
    evidence_at: datetime | None = moment(default=None)
    last_passed_at: datetime | None = moment(default=None)
    failures_in_a_row: int = 0
    passes_in_a_row: int = 0
    outcomes: dict[str, int] = json_column(dict)
    """How many runs have ever ended with each outcome. Pruning takes nothing away."""
    durations: dict[str, int] = json_column(dict)
    """How many passes have ever taken each number of milliseconds, rounded to two digits."""


class TallyRow(Owned, table=True):
    """A standing's counts just before an hour's first pass or failure. Today's less these are those since."""

    __tablename__ = "canarium_tallies"
    __table_args__ = (Index("canarium_tallies_by_time", "scenario_id", "target_profile", "owner", "at"),)

    id: int | None = serial()
    scenario_id: str
    target_profile: str
    at: datetime = moment()
    outcomes: dict[str, int] = json_column(dict)
    durations: dict[str, int] = json_column(dict)


class IncidentRow(Owned, table=True):
    """From the failure that starts a regression to its recovery."""

    __tablename__ = "canarium_incidents"
    __table_args__ = (
        Index("canarium_incidents_by_scenario", "scenario_id", "target_profile", "id"),
        Index("canarium_incidents_by_end", "ended_at"),
        {"sqlite_autoincrement": True},  # A pruned incident's ID must not pass to a new one.
    )

    id: int | None = serial()
    scenario_id: str
    target_profile: str
    started_at: datetime = moment()
    ended_at: datetime | None = moment(default=None)
    last_passed_at: datetime | None = moment(default=None)
    """The pass before it."""
    failed_runs: int = 0
    first_run_id: str
    last_run_id: str
    """Its latest failure."""
    recovery_run_id: str | None = None
