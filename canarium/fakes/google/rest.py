"""Google's token endpoint and its Calendar and Drive REST APIs, on one port."""

import base64
import json
import re
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum, auto
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote

from canarium.fakes.faults import LOGIN_PAGE, Fault, FaultyServer, Kind
from canarium.fakes.google import drive
from canarium.fakes.google.drive import DriveFile
from canarium.fakes.google.replies import failure, page
from canarium.fakes.server import Request, Response, json_response

FIXTURE_ID = "permanent-fixture-file-id"
SERVICE_ACCOUNT = "canary@project.iam.example.org"


class GoogleFault(StrEnum):
    INVALID_GRANT = auto()
    RATE_LIMITED = auto()
    """A 403 with the reason `rateLimitExceeded`."""
    FORBIDDEN = auto()
    API_DISABLED = auto()
    UNLISTED_CALENDARS = auto()
    """Calendars work but are missing from the list, as those shared with a service account are."""
    PURGE_DELETED = auto()
    """A deleted event gets a 404 at once, instead of staying on as cancelled."""
    STALE_LISTING = auto()
    """Events can be read, but searches find no event and no file."""
    LOGIN_PAGE = auto()
    LOGIN_PAGE_FOR_CONTENT = auto()


@dataclass
class FakeCalendar:
    name: str
    role: str = "owner"
    events: dict[str, dict[str, Any]] = field(default_factory=dict)


class FakeGoogle(FaultyServer):
    """It starts with the calendar and the Drive fixture that `settings` names. `secret` is the refresh token."""

    def __init__(self, calendar: str = "canary", fixture: str = "canary-fixture") -> None:
        super().__init__()
        self.access_token = f"access-{secrets.token_hex(12)}"
        self.calendars: dict[str, FakeCalendar] = {}
        self.calendar_id = self.add_calendar(calendar)
        self.files = {FIXTURE_ID: DriveFile(FIXTURE_ID, f"{fixture}.txt", b"A harmless fixture.\n\nKeep it.")}
        self.settings = {
            "google_calendar_id": calendar,
            "google_drive_probe_query": fixture,
            "google_drive_file_id": FIXTURE_ID,
        }
        """The keys of `[canary]` that both scenarios need, apart from the tools' names."""
        self.attendee_updates = 0
        """How many writes did not say `sendUpdates=none`."""

    def add_calendar(self, name: str, role: str = "owner") -> str:
        calendar_id = f"c{len(self.calendars) + 1}@group.calendar.google.com"
        self.calendars[calendar_id] = FakeCalendar(name, role)
        return calendar_id

    def tool_table(self, folder: Path, name: str = "google") -> str:
        """A `[tools.NAME]` table of type `google`. Its credentials file is written into `folder`."""
        file = folder.resolve() / f"{name}-credentials.json"
        user = {"client_id": "canary", "client_secret": "fake-client-secret", "refresh_token": self.secret}
        file.write_text(json.dumps({"type": "authorized_user", "token_uri": f"{self.url}/token", **user}))
        path = json.dumps(str(file), ensure_ascii=False)
        return f'[tools."{name}"]\ntype = "google"\nurl = "{self.url}"\ncredentials_file = {path}\n'

    def items(self) -> list[str]:
        with self.lock:
            events = [event for calendar in self.calendars.values() for event in calendar.events.values()]
        return sorted(event["id"] for event in events if event["status"] != "cancelled")

    def kind(self, request: Request) -> Kind:
        if request.path == "/token":
            return Kind.OTHER
        return {"POST": Kind.CREATE, "DELETE": Kind.DELETE}.get(request.method, Kind.READ)

    def pretend(self, request: Request) -> Response:
        return json_response(request.json() | {"status": "confirmed"}) if request.body else Response(204)

    def error(self, status: int, text: str = "", retry_after: int | None = None) -> Response:
        return failure(status, text, retry_after=retry_after)

    def serve(self, request: Request) -> Response:
        if request.path == "/token":
            return self._token(dict(parse_qsl(request.body.decode())))
        if request.headers.get("authorization") != f"Bearer {self.access_token}":
            return failure(401)
        for fault, answer in {
            GoogleFault.RATE_LIMITED: failure(403, "Rate Limit Exceeded", "rateLimitExceeded"),
            GoogleFault.FORBIDDEN: failure(403),
            GoogleFault.API_DISABLED: failure(403, "The API is disabled.", "accessNotConfigured"),
            GoogleFault.LOGIN_PAGE: LOGIN_PAGE,
        }.items():
            if fault in self.faults:
                return answer
        return self._route(request)

    def _token(self, form: dict[str, str]) -> Response:
        if "assertion" in form:
            claims = json.loads(base64.urlsafe_b64decode(form["assertion"].split(".")[1] + "=="))
            known = claims["iss"] == SERVICE_ACCOUNT
        else:
            known = form.get("refresh_token") == self.secret
        if not known or GoogleFault.INVALID_GRANT in self.faults:
            return json_response(
                {"error": "invalid_grant", "error_description": "Token has been revoked."}, 400
            )
        return json_response({"access_token": self.access_token, "expires_in": 3600, "token_type": "Bearer"})

    def _route(self, request: Request) -> Response:
        query, paged = request.query, Fault.PAGED in self.faults
        unlisted = GoogleFault.UNLISTED_CALENDARS in self.faults
        entries = {
            key: {"id": key, "summary": calendar.name, "timeZone": "UTC", "accessRole": calendar.role}
            for key, calendar in ({} if unlisted else self.calendars).items()
        }
        match request.method, *map(unquote, request.path.split("/")[1:]):
            case "GET", "calendar", "v3", "users", "me", "calendarList":
                listing = page("items", list(entries.values()), query, empty_first=paged)
                return json_response({"kind": "calendar#calendarList", **listing})
            case "GET", "calendar", "v3", "users", "me", "calendarList", key if key in entries:
                return json_response(entries[key])
            case _, "calendar", "v3", "calendars", key, "events", *rest if key in self.calendars:
                return self._events(request, self.calendars[key], "/".join(rest))
            case "GET", "drive", "v3", "files":
                stale = GoogleFault.STALE_LISTING in self.faults
                return drive.search({} if stale else self.files, query, empty_first=paged)
            case "GET", "drive", "v3", "files", key, *rest:
                if GoogleFault.LOGIN_PAGE_FOR_CONTENT in self.faults and (
                    rest or query.get("alt") == "media"
                ):
                    return LOGIN_PAGE
                return drive.read(self.files, key, query, export=rest == ["export"])
        return failure(404)

    def _events(self, request: Request, calendar: FakeCalendar, event_id: str) -> Response:
        if request.method != "GET":
            if calendar.role not in ("owner", "writer"):
                return failure(403)
            self.attendee_updates += request.query.get("sendUpdates") != "none"
        if not event_id:
            return (
                self._list(request.query, calendar) if request.method == "GET" else _insert(request, calendar)
            )
        event = calendar.events.get(event_id)
        deleted = event is not None and event["status"] == "cancelled"
        if (
            not event
            or calendar.role == "freeBusyReader"
            or (deleted and GoogleFault.PURGE_DELETED in self.faults)
        ):
            return failure(404)
        if request.method == "GET":
            return json_response(event)
        event["status"] = "cancelled"
        return failure(410) if deleted else Response(204)

    def _list(self, query: dict[str, str], calendar: FakeCalendar) -> Response:
        after = datetime.fromisoformat(query.get("timeMin", "1900-01-01T00:00:00Z"))
        before = datetime.fromisoformat(query.get("timeMax", "9000-01-01T00:00:00Z"))
        key, _, value = query.get("privateExtendedProperty", "").partition("=")
        events = [
            event
            for event in ({} if GoogleFault.STALE_LISTING in self.faults else calendar.events).values()
            if event["status"] != "cancelled"
            and datetime.fromisoformat(event["start"]["dateTime"]) < before
            and datetime.fromisoformat(event["end"]["dateTime"]) > after
            and (not key or event.get("extendedProperties", {}).get("private", {}).get(key) == value)
        ]
        listing = page("items", events, query, empty_first=Fault.PAGED in self.faults)
        return json_response(
            {"kind": "calendar#events", "summary": calendar.name, "accessRole": calendar.role, **listing}
        )


def _insert(request: Request, calendar: FakeCalendar) -> Response:
    event = {"id": secrets.token_hex(13), **request.json(), "status": "confirmed"}
    if not re.fullmatch(r"[a-v0-9]{5,1024}", event["id"]):
        return failure(400, "Invalid resource id value.")
    if event["id"] in calendar.events:  # A deleted event's ID stays taken.
        return failure(409)
    calendar.events[event["id"]] = event
    return json_response(event)
