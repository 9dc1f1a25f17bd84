"""The five tools of @cocal/google-calendar-mcp that Canarium uses, with that server's wording."""

import json
import re
from datetime import datetime
from typing import ClassVar
from urllib.parse import quote

from canarium.fakes.google.dialect import Dialect, Json, RpcError, text_result, tool

_READS = {"readOnlyHint": True, "openWorldHint": False}
_WRITES = {"readOnlyHint": False, "destructiveHint": False, "idempotentHint": False, "openWorldHint": False}
_DELETES = _WRITES | {"destructiveHint": True}
_TIME = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)?)?")
_CREATE_OPTIONS = dict.fromkeys(("eventId", "description", "timeZone", "sendUpdates"), "string")


class _Refusal(Exception):
    def __init__(self, text: str, code: int | None = None) -> None:
        super().__init__(f"MCP error {code}: {text}" if code else text)


class CalendarDialect(Dialect):
    protocol = "2025-11-25"
    capabilities: ClassVar[Json] = {"tools": {}}
    tools: ClassVar[list[Json]] = [
        tool("list-calendars", "List calendars.", annotations=_READS),
        tool(
            "list-events",
            "List events.",
            "calendarId",
            {"timeMin": "string", "timeMax": "string"},
            annotations=_READS,
        ),
        tool("get-event", "Get an event.", "calendarId eventId", annotations=_READS),
        tool(
            "create-event",
            "Create an event.",
            "calendarId summary start end",
            _CREATE_OPTIONS,
            annotations=_WRITES,
        ),
        tool(
            "delete-event",
            "Delete an event.",
            "calendarId eventId",
            {"sendUpdates": "string"},
            annotations=_DELETES,
        ),
    ]

    def call(self, name: str, arguments: Json) -> Json:
        try:
            return success(self._perform(name, arguments))
        except RpcError as error:
            return text_result(str(_reword(error, name, arguments)), isError=True)
        except _Refusal as refusal:
            return text_result(str(refusal), isError=True)

    def _perform(self, name: str, arguments: Json) -> Json:
        self._validate(name, arguments)
        if name == "list-calendars":
            calendars = self._calendars()
            return {"calendars": calendars, "totalCount": len(calendars)}
        calendar = self._resolve(arguments, "write" if name in ("create-event", "delete-event") else "read")
        path = f"/calendar/v3/calendars/{quote(calendar)}/events"
        if name == "list-events":
            tags = arguments.get("privateExtendedProperty") or [None]
            query = {key: arguments.get(key) for key in ("timeMin", "timeMax")}
            events = self.get(path, query | {"privateExtendedProperty": tags[0]}).get("items", [])
            return {"events": [structured(event, calendar) for event in events], "totalCount": len(events)}
        if name == "create-event":
            return {"event": structured(self._create(path, arguments), calendar)}
        event_id = arguments["eventId"]
        if name == "get-event":
            return {"event": structured(self._get(f"{path}/{quote(event_id)}", event_id, calendar), calendar)}
        self.fetch(
            "DELETE", f"{path}/{quote(event_id)}", {"sendUpdates": arguments.get("sendUpdates", "all")}
        )
        return {
            "success": True,
            "eventId": event_id,
            "calendarId": calendar,
            "message": "Event deleted successfully",
        }

    def _validate(self, name: str, arguments: Json) -> None:
        schema = next((known["inputSchema"] for known in self.tools if known["name"] == name), None)
        if schema is None:
            raise _Refusal(f"Tool {name} not found", -32602)
        invalid = f"Input validation error: Invalid arguments for tool {name}:"
        for key in schema.get("required", ()):
            if key not in arguments:
                raise _Refusal(f"{invalid} Required at {key}", -32602)
            if key in ("start", "end") and not _TIME.fullmatch(arguments[key]):
                forms = "'2025-01-01T10:00:00' for timed events or '2025-01-01' for all-day events"
                raise _Refusal(f"{invalid} Must be ISO 8601 format: {forms} at {key}", -32602)

    def _calendars(self) -> list[Json]:
        return list(self.get("/calendar/v3/users/me/calendarList").get("items", []))

    def _resolve(self, arguments: Json, access: str) -> str:
        wanted: str = arguments["calendarId"]
        if "account" in arguments:
            return wanted
        try:
            calendars = self._calendars()
        except RpcError:
            calendars = []
        for calendar in calendars:
            if wanted in (calendar["id"], calendar["summary"]):
                return str(calendar["id"])
        raise _Refusal(
            f'No account has {access} access to calendar "{wanted}". Available accounts: normal. Please ensure '
            "the calendar exists and you have the necessary permissions, or specify the 'account' parameter "
            "explicitly.",
            -32600,
        )

    def _get(self, path: str, event_id: str, calendar: str) -> Json:
        try:
            return self.get(path)
        except RpcError as error:
            if error.code != 404:
                raise
        raise _Refusal(
            f"Internal error: Event with ID '{event_id}' not found in calendar '{calendar}'.", -32603
        )

    def _create(self, path: str, arguments: Json) -> Json:
        others = self.get(path, {"timeMin": arguments["start"], "timeMax": arguments["end"]}).get("items", [])
        summary = arguments["summary"]
        if not arguments.get("allowDuplicates") and any(other.get("summary") == summary for other in others):
            raise _Refusal(
                f'Duplicate event detected (95% similar). Event "{summary}" already exists. '
                "To create anyway, set allowDuplicates to true."
            )
        if not re.fullmatch(r"[a-v0-9]*", arguments.get("eventId", "")):
            rule = "can only contain lowercase letters a-v and digits 0-9 (base32hex encoding)"
            raise _Refusal(f"Internal error: Invalid event ID: {rule}", -32603)
        query = {"sendUpdates": arguments.get("sendUpdates")}
        return dict(json.loads(self.fetch("POST", path, query, event_from(arguments))))


def success(value: Json) -> Json:
    return text_result(json.dumps(value, separators=(",", ":")))


def event_from(arguments: Json) -> Json:
    event: Json = {
        key: arguments[key] for key in ("summary", "description", "extendedProperties") if key in arguments
    }
    event |= {key: {"dateTime": arguments[key]} for key in ("start", "end")}
    return event | ({"id": arguments["eventId"]} if "eventId" in arguments else {})


def structured(event: Json, calendar: str) -> Json:
    days = {
        f"{key}DayOfWeek": f"{datetime.fromisoformat(event[key]['dateTime']):%A}"
        for key in ("start", "end")
        if key in event
    }
    return {"id": "", **event, **days, "calendarId": calendar, "accountId": "normal"}


def _reword(error: RpcError, name: str, arguments: Json) -> _Refusal:
    said = error.message
    if said == "invalid_grant":
        advice = "Please re-run the authentication process (e.g., `npm run auth`)."
        return _Refusal(f"Authentication token is invalid or expired. {advice}", -32600)
    if error.code == 409 and name == "create-event":
        return _Refusal(f"Event ID '{arguments['eventId']}' already exists. Please use a different ID.")
    if error.code == 429:
        return _Refusal(f"Rate limit exceeded. Please try again later. {said}", -32603)
    if error.code >= 500:
        return _Refusal(f"Google API server error: {said}", -32603)
    wordings = {
        400: f"Bad Request: {said}",
        403: f"Access denied: {said}",
        404: f"Resource not found: {said}",
    }
    return _Refusal(wordings.get(error.code, f"Google API error: {said}. Details: {said}"), -32600)
