"""What the Google actions return, whichever way Google is reached."""

from dataclasses import dataclass
from datetime import date, datetime
from unicodedata import normalize

from canarium.errors import Effect, Misconfigured, PermissionDenied
from canarium.providers.google import hints


@dataclass(frozen=True)
class Calendar:
    id: str
    name: str
    is_primary: bool
    is_writable: bool


@dataclass(frozen=True)
class Event:
    id: str
    summary: str
    description: str
    start: datetime | date | None
    end: datetime | date | None


@dataclass(frozen=True)
class File:
    id: str | None
    """None where an MCP server's search does not give it."""
    name: str
    mime_type: str


@dataclass(frozen=True)
class Search:
    files: list[File]
    is_complete: bool
    """False if there may be more matches."""


@dataclass(frozen=True)
class FileContent:
    id: str
    content: str
    """Text, or base64 if the file is binary."""


def choose(calendars: list[Calendar], name_or_id: str, *, writable: bool = False) -> Calendar:
    """The one calendar with this ID or, failing that, this name."""
    wanted = normalize("NFC", name_or_id).strip()
    found = [c for c in calendars if c.id == wanted or (c.is_primary and wanted == "primary")]
    found = found[:1] or [c for c in calendars if normalize("NFC", c.name).strip() == wanted]
    if len(found) != 1:
        missing = hints.NO_SUCH_CALENDAR if calendars else hints.NO_CALENDARS
        hint = hints.AMBIGUOUS_CALENDAR if found else missing
        raise Misconfigured(hint, detail=repr(calendars), effect=Effect.NONE)
    if writable and not found[0].is_writable:
        raise PermissionDenied(hints.READ_ONLY_CALENDAR, effect=Effect.NONE)
    return found[0]
