"""The runs that may have left something which no search lists."""

from alembic import op
from sqlalchemy import Column, DateTime, String

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    whose = ("owner", "scenario_id", "target_profile")
    texts = (
        *whose,
        "step",
        "run_id",
        "account",
        "container",
        "target_digest",
        "credentials",
        "exercise_digest",
    )
    op.create_table(
        "canarium_unlisted",
        *(Column(name, String, primary_key=True) for name in ("tag", "key")),
        *(Column(name, String, nullable=False) for name in texts),
        *(Column(name, DateTime, nullable=False) for name in ("created_at", "written_at")),
    )
    op.create_index("canarium_unlisted_by_step", "canarium_unlisted", [*whose, "key", "created_at", "step"])
