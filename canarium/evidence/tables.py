"""The tables of runs, leftovers, leases and notices. A change here needs a migration."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import JSON, DateTime, Dialect, Index, MetaData, TypeDecorator
from sqlmodel import Field, SQLModel


class UtcDateTime(TypeDecorator[datetime]):
    """SQLite has no time zones, so every database stores UTC without one."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def moment(**options: Any) -> Any:
    return Field(sa_type=UtcDateTime, **options)


def json_column(factory: type) -> Any:
    return Field(sa_type=JSON, default_factory=factory)


class Table(SQLModel):
    # Our own metadata and a prefix on each name, so that a plugin can use SQLModel and a database be shared.
    metadata = MetaData()


class RunRow(Table, table=True):
    __tablename__ = "canarium_runs"
    __table_args__ = (
        Index("canarium_runs_by_scenario", "scenario_id", "id"),
        Index("canarium_runs_by_completion", "completed_at"),
    )

    id: int | None = Field(default=None, primary_key=True)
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
    evidence_refs: list[str] = json_column(list)
    phase_seconds: dict[str, float] = json_column(dict)
    is_establishment_failure: bool = False
    is_regression: bool = False
    starts_regression: bool = False
    is_recovery: bool = False


class StandingRow(Table, table=True):
    """Where one scenario stands on one profile, so that neither verdicts nor reports read its history."""

    __tablename__ = "canarium_standings"

    scenario_id: str = Field(primary_key=True)
    target_profile: str = Field(primary_key=True)
    watched_since: datetime = moment()
    has_passed: bool = False
    regressed_at: datetime | None = moment(default=None)
    latest_run_id: str | None = None
    evidence_run_id: str | None = None
    """The latest run that passed or failed."""
    evidence_at: datetime | None = moment(default=None)
    stale_notified: bool = False


class LeftoverRow(Table, table=True):
    """What a run may have created. The row goes only when that is proven gone, or the operator says so."""

    __tablename__ = "canarium_leftovers"

    tag: str = Field(primary_key=True)
    run_id: str
    scenario_id: str
    target_profile: str
    account: str
    container: str
    target_digest: str
    """Of the account and container as reported; the two fields above are masked for showing."""
    created_at: datetime = moment()
    written_at: datetime = moment()
    expected: int = 0
    """How many items its writes may have created."""
    seen: list[str] = json_column(list)
    """Digests of the items that cleanup has found."""
    verified: bool = False
    notes: dict[str, str] = json_column(dict)
    attempts: int = 0
    attempted_at: datetime | None = moment(default=None)
    error_class: str | None = None
    hint: str | None = None
    notified: bool = False


class LeaseRow(Table, table=True):
    __tablename__ = "canarium_leases"

    name: str = Field(primary_key=True)
    token: str
    purpose: str
    machine: str
    pid: int
    expires_at: datetime = moment()


class NoticeRow(Table, table=True):
    """A notice that some destination has yet to receive."""

    __tablename__ = "canarium_notices"
    # Without this SQLite would reuse a delivered notice's ID, and a slow sender could sign for its successor.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int | None = Field(default=None, primary_key=True)
    created_at: datetime = moment()
    kind: str
    title: str
    body: str


class DeliveryRow(Table, table=True):
    __tablename__ = "canarium_deliveries"

    notice_id: int = Field(primary_key=True)
    destination: str = Field(primary_key=True)
    """A digest: the URL itself is a secret."""
