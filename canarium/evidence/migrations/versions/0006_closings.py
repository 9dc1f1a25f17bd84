"""What it takes to close each matter that was opened, and trouble that machines share."""

from alembic import op
from sqlalchemy import Boolean, Column, DateTime, Integer, String, false

revision = "0006"
down_revision = "0005"

_ALARMS = (
    "INSERT INTO canarium_alarms (scenario_id, target_profile, topic, owner, since, run_id, "
    "bad_runs, bad_in_a_row, good_in_a_row, told_at) SELECT scenario_id, target_profile, "
)


def upgrade() -> None:
    op.add_column("canarium_alarms", Column("is_withdrawn", Boolean, nullable=False, server_default=false()))
    op.execute(
        f"{_ALARMS} 'stale', owner, coalesce(evidence_at, watched_since), coalesce(evidence_run_id, ''), "
        "0, 1, 0, watched_since FROM canarium_standings WHERE stale_notified"
    )
    op.execute(
        f"{_ALARMS} 'leftover', owner, min(created_at), '', 0, 1, 0, min(created_at) "
        "FROM canarium_leftovers WHERE notified GROUP BY scenario_id, target_profile, owner"
    )
    op.drop_column("canarium_standings", "stale_notified")
    opening = ("owner", "subject", "target_profile", "topic", "destination")
    op.create_table(
        "canarium_openings",
        *(Column(name, String, primary_key=True) for name in opening),
        Column("notice_id", Integer, nullable=False),
    )
    op.create_table(
        "canarium_troubles",
        *(Column(name, String, primary_key=True) for name in ("owner", "cause", "machine")),
        Column("text", String, nullable=False),
        *(Column(name, DateTime, nullable=False) for name in ("since", "seen_at")),
    )
