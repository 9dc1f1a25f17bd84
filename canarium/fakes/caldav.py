"""A proxy that gives a real CalDAV server switchable faults and other servers' quirks."""

import re
from contextlib import closing
from enum import StrEnum, auto
from xml.sax.saxutils import escape

import httpx

from canarium.fakes.faults import FaultyServer, Kind
from canarium.fakes.server import Request, Response

USERNAME = "canary"

_FORWARDED = ("authorization", "content-type", "depth", "if-none-match")


class CalDavFault(StrEnum):
    REFUSE_UID_QUERY = auto()
    REFUSE_DELETED_UID = auto()
    RENAME_OBJECTS = auto()
    EMPTY_MULTISTATUS = auto()
    """Once the event is stored, it gets a 404 and every listing is empty."""


class CalDavProxy(FaultyServer):
    def __init__(self, upstream: str, home: str = f"/{USERNAME}/") -> None:
        super().__init__()
        self._home = home
        self._upstream = httpx.Client(base_url=upstream, trust_env=False, timeout=60, verify=False)
        self._calendars: list[str] = []
        self._deleted: set[str] = set()
        self._has_stored = False

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        with self.lock, closing(self._upstream):
            for path in self._calendars:
                self._as_owner("DELETE", path)

    def tool_table(self) -> str:
        """The `[tools.caldav]` table for this server."""
        return (
            f'[tools.caldav]\ntype = "caldav"\nurl = "{self.url}/"\n'
            f'username = "{USERNAME}"\npassword = "{self.secret}"\n'
        )

    def add_calendar(self, name: str | None, component: str = "VEVENT") -> None:
        """Make a calendar, which goes again when the proxy stops."""
        path = f"{self._home}c{len(self._calendars)}/"
        named = f"<D:displayname>{escape(name)}</D:displayname>" if name else ""
        body = (
            f'<C:mkcalendar xmlns:D="DAV:" xmlns:C="urn:ietf:params:xml:ns:caldav"><D:set><D:prop>{named}'
            f'<C:supported-calendar-component-set><C:comp name="{component}"/></C:supported-calendar-component-set>'
            "</D:prop></D:set></C:mkcalendar>"
        )
        self._as_owner("MKCALENDAR", path, body).raise_for_status()
        self._calendars.append(path)

    def items(self) -> list[str]:
        listings = (self._as_owner("PROPFIND", path).raise_for_status().text for path in self._calendars)
        return sorted(name for listing in listings for name in re.findall(r"href>([^<]*\.ics)<", listing))

    def kind(self, request: Request) -> Kind:
        return {"PUT": Kind.CREATE, "DELETE": Kind.DELETE}.get(request.method, Kind.READ)

    def pretend(self, request: Request) -> Response:
        return Response(201 if request.method == "PUT" else 204)

    def serve(self, request: Request) -> Response:
        method, target, faults = request.method, request.target, self.faults
        if CalDavFault.REFUSE_UID_QUERY in faults and method == "REPORT" and b'"UID"' in request.body:
            return Response(412)
        if CalDavFault.REFUSE_DELETED_UID in faults and method == "PUT" and target in self._deleted:
            return Response(400)
        if (
            CalDavFault.EMPTY_MULTISTATUS in faults
            and self._has_stored
            and target.startswith(tuple(self._calendars))
        ):
            return Response(404) if method == "GET" else Response(207, b'<multistatus xmlns="DAV:"/>')
        if CalDavFault.RENAME_OBJECTS in faults and method == "PUT":
            target = target.replace(".ics", "-moved.ics")
        self._has_stored |= method == "PUT"
        if method == "DELETE":
            self._deleted.add(target)
        headers = {name: value for name, value in request.headers.items() if name in _FORWARDED}
        answer = self._upstream.request(method, target, content=request.body, headers=headers)
        kept = {
            k: v for k, v in answer.headers.items() if k in ("content-type", "location", "www-authenticate")
        }
        return Response(answer.status_code, answer.content, kept)

    def _as_owner(self, method: str, path: str, body: str = "") -> httpx.Response:
        headers = {"Depth": "infinity" if method == "DELETE" else "1", "Content-Type": "text/xml"}
        return self._upstream.request(
            method, path, content=body, headers=headers, auth=(USERNAME, self.secret)
        )
