"""The tables of notices, alarms, shared trouble and mutes. A change here needs a migration."""

from datetime import datetime
from typing import Any

from sqlmodel import Field

from canarium.evidence.columns import UNOWNED, Owned, Table, json_column, moment


class NoticeRow(Owned, table=True):
    """A notice that some destination has yet to receive."""

    __tablename__ = "canarium_notices"
    # Without this SQLite would reuse a delivered notice's ID, and a slow sender could sign for its successor.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int | None = Field(default=None, primary_key=True)
    created_at: datetime = moment()
    kind: str
    subject: str
    target_profile: str | None = None
    title: str
    body: str
    facts: dict[str, Any] = json_column(dict)


class DeliveryRow(Table, table=True):
    """`Attempts`, of one notice at one destination."""

    __tablename__ = "canarium_deliveries"

    notice_id: int = Field(primary_key=True)
    destination: str = Field(primary_key=True)
    """A digest: the URL itself is a secret."""
    delivered: bool = False
    failures: int = 0
    first_failed_at: datetime | None = moment(default=None)
    status: int | None = None
    set_aside: bool = False


class OpeningRow(Owned, table=True):
    """A destination has been told that a matter began, so it is owed the end, however the routes change."""

    __tablename__ = "canarium_openings"

    owner: str = Field(default=UNOWNED, primary_key=True)
    subject: str = Field(primary_key=True)
    target_profile: str = Field(primary_key=True)
    topic: str = Field(primary_key=True)
    destination: str = Field(primary_key=True)
    notice_id: int
    """The latest notice that told it so. An earlier one cannot close the matter."""


class TroubleRow(Owned, table=True):
    """One machine meets one cause of trouble."""

    __tablename__ = "canarium_troubles"

    owner: str = Field(default=UNOWNED, primary_key=True)
    cause: str = Field(primary_key=True)
    machine: str = Field(primary_key=True)
    text: str
    since: datetime = moment()
    seen_at: datetime = moment()


class AlarmRow(Owned, table=True):
    """An `Alarm`. A scenario that is well, and known to be, has none."""

    __tablename__ = "canarium_alarms"

    scenario_id: str = Field(primary_key=True)
    target_profile: str = Field(primary_key=True)
    topic: str = Field(primary_key=True)
    owner: str = Field(default=UNOWNED, primary_key=True)
    since: datetime = moment()
    run_id: str
    bad_runs: int = 0
    bad_in_a_row: int = 0
    good_in_a_row: int = 0
    told_at: datetime | None = moment(default=None)
    is_withdrawn: bool = False


class MuteRow(Owned, table=True):
    __tablename__ = "canarium_mutes"

    id: int | None = Field(default=None, primary_key=True)
    pattern: str
    profile: str | None = None
    created_at: datetime = moment()
    until: datetime = moment()
    reason: str = ""
