"""The tables of leftovers. A change here needs a migration."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlmodel import Field

from canarium.evidence.columns import Owned, Table, json_column, moment


class LeftoverRow(Owned, table=True):
    """A stored `Leftover`. The row goes only when its items are proven gone, or the operator says so."""

    __tablename__ = "canarium_leftovers"
    __table_args__ = (Index("canarium_leftovers_by_scenario", "scenario_id", "target_profile"),)

    tag: str = Field(primary_key=True)
    run_id: str
    scenario_id: str
    target_profile: str
    account: str
    container: str
    target_digest: str
    credentials: str = ""
    exercise_digest: str = ""
    created_at: datetime = moment()
    written_at: datetime = moment()
    state: str = "possible"
    kinds: dict[str, Any] = json_column(dict)
    exercised: bool = False
    verified: bool = False
    notes: dict[str, str] = json_column(dict)
    attempts: int = 0
    attempted_at: datetime | None = moment(default=None)
    error_class: str | None = None
    hint: str | None = None
    notified: bool = False


class SearchesRow(Table, table=True):
    """A stored `Searches`."""

    __tablename__ = "canarium_searches"

    owner: str = Field(primary_key=True)
    scenario_id: str = Field(primary_key=True)
    target_profile: str = Field(primary_key=True)
    searches: dict[str, Any] = json_column(dict)


class UnlistedRow(Owned, table=True):
    """A run whose leftover has closed, although no search lists what one of its steps may have made."""

    __tablename__ = "canarium_unlisted"
    __table_args__ = (
        Index(
            "canarium_unlisted_by_step", "owner", "scenario_id", "target_profile", "key", "created_at", "step"
        ),
    )

    tag: str = Field(primary_key=True)
    key: str = Field(primary_key=True)
    """By which the scenario knows the step again, after other steps have been edited."""
    step: str
    run_id: str
    scenario_id: str
    target_profile: str
    account: str
    container: str
    target_digest: str
    credentials: str
    exercise_digest: str
    created_at: datetime = moment()
    written_at: datetime = moment()
