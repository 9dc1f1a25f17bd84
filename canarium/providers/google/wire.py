"""Google's JSON for calendars and events, which the Calendar MCP server passes on in the same shape."""

import base64
import datetime as dt
from typing import Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

from canarium.providers.google.models import Calendar, Event


class Wire(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, hide_input_in_errors=True, defer_build=True)


class WireCalendar(Wire):
    id: str
    summary: str = ""
    summary_override: str = ""
    primary: bool = False
    access_role: str

    def plain(self) -> Calendar:
        writable = self.access_role.startswith(("owner", "writer"))
        return Calendar(self.id, self.summary_override or self.summary, self.primary, writable)


class _Moment(Wire):
    date_time: AwareDatetime | None = None
    date: dt.date | None = None


class WireEvent(Wire):
    id: str
    status: Literal["confirmed", "tentative", "cancelled"] = "confirmed"
    summary: str = ""
    description: str = ""
    start: _Moment | None = None
    end: _Moment | None = None

    @model_validator(mode="after")
    def _has_times_unless_deleted(self) -> Self:
        if self.status != "cancelled" and not (self.start and self.end):
            raise ValueError("an event has a start and an end")
        return self

    def plain(self) -> Event | None:
        """None for a deleted event, which Google goes on returning as cancelled."""
        if self.status == "cancelled":
            return None
        start, end = ((at.date_time or at.date) if at else None for at in (self.start, self.end))
        return Event(self.id, self.summary, self.description, start, end)


def timestamp(moment: dt.datetime) -> str:
    """In whole seconds: Google drops fractions, and the MCP server refuses them."""
    return moment.astimezone(dt.UTC).isoformat(timespec="seconds")


def as_text(data: bytes, mime_type: str) -> str:
    if mime_type.startswith("text/") or mime_type == "application/json":
        return data.decode("utf-8-sig", errors="replace")
    return base64.b64encode(data).decode()
