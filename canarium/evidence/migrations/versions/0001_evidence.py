"""Runs, standings, leftovers, leases and the notice outbox."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, DateTime, Integer, String

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "canarium_runs",
        Column("id", Integer, primary_key=True),
        Column("run_id", String, nullable=False, unique=True),
        Column("scenario_id", String, nullable=False),
        Column("target_profile", String, nullable=False),
        Column("action_ids", JSON, nullable=False),
        Column("evidence_kind", String, nullable=False),
        Column("code_revision", String, nullable=False),
        Column("config_revision", String, nullable=False),
        Column("lease_token", String, nullable=False),
        Column("prefect_flow_run_id", String),
        Column("started_at", DateTime, nullable=False),
        Column("completed_at", DateTime),
        Column("phase", String),
        Column("outcome", String),
        Column("error_class", String),
        Column("failed_phase", String),
        Column("hint", String),
        Column("evidence_refs", JSON, nullable=False),
        Column("phase_seconds", JSON, nullable=False),
        Column("is_establishment_failure", Boolean, nullable=False),
        Column("is_regression", Boolean, nullable=False),
        Column("starts_regression", Boolean, nullable=False),
        Column("is_recovery", Boolean, nullable=False),
    )
    op.create_index("canarium_runs_by_scenario", "canarium_runs", ["scenario_id", "id"])
    op.create_index("canarium_runs_by_completion", "canarium_runs", ["completed_at"])
    op.create_table(
        "canarium_standings",
        Column("scenario_id", String, primary_key=True),
        Column("target_profile", String, primary_key=True),
        Column("watched_since", DateTime, nullable=False),
        Column("has_passed", Boolean, nullable=False),
        Column("regressed_at", DateTime),
        Column("latest_run_id", String),
        Column("evidence_run_id", String),
        Column("evidence_at", DateTime),
        Column("stale_notified", Boolean, nullable=False),
    )
    op.create_table(
        "canarium_leftovers",
        Column("tag", String, primary_key=True),
        Column("run_id", String, nullable=False),
        Column("scenario_id", String, nullable=False),
        Column("target_profile", String, nullable=False),
        Column("account", String, nullable=False),
        Column("container", String, nullable=False),
        Column("target_digest", String, nullable=False),
        Column("created_at", DateTime, nullable=False),
        Column("written_at", DateTime, nullable=False),
        Column("expected", Integer, nullable=False),
        Column("seen", JSON, nullable=False),
        Column("verified", Boolean, nullable=False),
        Column("notes", JSON, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("attempted_at", DateTime),
        Column("error_class", String),
        Column("hint", String),
        Column("notified", Boolean, nullable=False),
    )
    op.create_table(
        "canarium_leases",
        Column("name", String, primary_key=True),
        Column("token", String, nullable=False),
        Column("purpose", String, nullable=False),
        Column("machine", String, nullable=False),
        Column("pid", Integer, nullable=False),
        Column("expires_at", DateTime, nullable=False),
    )
    op.create_table(
        "canarium_notices",
        Column("id", Integer, primary_key=True),
        Column("created_at", DateTime, nullable=False),
        Column("kind", String, nullable=False),
        Column("title", String, nullable=False),
        Column("body", String, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "canarium_deliveries",
        Column("notice_id", Integer, primary_key=True),
        Column("destination", String, primary_key=True),
    )
