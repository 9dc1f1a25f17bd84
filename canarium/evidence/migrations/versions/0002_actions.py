"""Intents and the audit trail."""

from alembic import op
from sqlalchemy import JSON, Column, DateTime, Integer, String, UniqueConstraint

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "canarium_intents",
        Column("id", String, primary_key=True),
        Column("request_id", String, nullable=False),
        Column("workspace", String, nullable=False),
        Column("tag", String),
        Column("action_id", String, nullable=False),
        Column("tool_name", String),
        Column("tool", String),
        Column("provider", String),
        Column("recipient", String),
        Column("summary", String, nullable=False),
        Column("payload", String),
        Column("preview", String),
        Column("binding", String, nullable=False),
        Column("policy_decision", String, nullable=False),
        Column("reasons", JSON, nullable=False),
        Column("approver", String),
        Column("approved_at", DateTime),
        Column("expires_at", DateTime, nullable=False),
        Column("status", String, nullable=False),
        Column("claimed_at", DateTime),
        Column("execution_started_at", DateTime),
        Column("attempts", Integer, nullable=False),
        Column("provider_request_id", String),
        Column("provider_receipt", String),
        Column("error", String),
        Column("created_at", DateTime, nullable=False),
        Column("updated_at", DateTime, nullable=False),
        Column("resolved_at", DateTime),
        Column("resolver", String),
        UniqueConstraint("workspace", "request_id", name="canarium_intents_by_request"),
    )
    op.create_index("canarium_intents_by_status", "canarium_intents", ["status"])
    op.create_index("canarium_intents_by_update", "canarium_intents", ["updated_at"])
    op.create_table(
        "canarium_audit",
        Column("id", Integer, primary_key=True),
        Column("at", DateTime, nullable=False),
        Column("workspace", String, nullable=False),
        Column("tag", String),
        Column("action_id", String),
        Column("tool", String),
        Column("outcome", String, nullable=False),
        Column("error_class", String),
        Column("reasons", JSON, nullable=False),
        Column("intent_id", String),
    )
    op.create_index("canarium_audit_by_time", "canarium_audit", ["at"])
