"""CalDAV in which presence is a parsed event, and absence a 404 from a calendar that can be listed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urljoin
from xml.sax.saxutils import escape

import icalendar
from caldav.davclient import DAVClient
from caldav.lib.error import DAVError

from canarium.clients.deadline import Deadline
from canarium.clients.http import path_segment
from canarium.clients.logs import silence
from canarium.errors import (
    ActionError,
    Effect,
    Misconfigured,
    PermissionDenied,
    ProviderError,
    UnexpectedReply,
    effect_of_failure,
)
from canarium.providers.caldav.models import Account, Calendar, Event
from canarium.providers.caldav.settings import CalDavTool
from canarium.providers.caldav.transport import Transport

_DAV = "{DAV:}"
_CALDAV = "{urn:ietf:params:xml:ns:caldav}"
_CALENDAR = f"{_CALDAV}calendar"
_NEXTCLOUD_TRASH_BIN = "{http://nextcloud.com/ns}trash-bin"
_FOLD = re.compile(r"\r?\n[ \t]")
_NO_CALDAV = "There is no CalDAV service at `url`, nor at its host's /.well-known/caldav. Correct `url`."
_CUT_SHORT = "The server gave only part of a listing. Use a calendar with fewer events."
_QUERY = """<?xml version="1.0" encoding="utf-8"?>
<C:calendar-query xmlns:D="DAV:" xmlns:C="urn:ietf:params:xml:ns:caldav">
<D:prop><C:calendar-data/></D:prop>
<C:filter><C:comp-filter name="VCALENDAR"><C:comp-filter name="{}">{}</C:comp-filter></C:comp-filter></C:filter>
</C:calendar-query>"""


class CalDavClient:
    component = "VEVENT"
    """The kind of object that it finds."""

    def __init__(self, tool: CalDavTool, deadline: Deadline) -> None:
        silence("caldav")
        self._url = tool.url
        self._transport = Transport(tool, deadline)
        self._dav = DAVClient(url=tool.url, enable_rfc6764=False, require_tls=False, rate_limit_handle=False)
        self._dav.session.close()
        self._dav.session = self._transport  # type: ignore[assignment]

    def close(self) -> None:
        self._transport.close()

    @cached_property
    def account(self) -> Account:
        calendars, trash_bin = [], None
        with effect_of_failure(Effect.NONE):
            principal = self._principal()
            home = self._follow(principal, f"{_CALDAV}calendar-home-set")
            wanted = (
                f"{_DAV}resourcetype",
                f"{_DAV}displayname",
                f"{_CALDAV}supported-calendar-component-set",
            )
            for url, found in self._properties(home, *wanted, depth=1).items():
                url = url.rstrip("/") + "/"
                if _is_a(_CALENDAR, found):
                    kinds = [component.get("name") for component in found.get(wanted[2], ())]
                    name = getattr(found.get(wanted[1]), "text", None) or unquote(url.split("/")[-2])
                    calendars.append(
                        Calendar(url, name, not kinds or "VEVENT" in kinds, not kinds or "VTODO" in kinds)
                    )
                elif _is_a(_NEXTCLOUD_TRASH_BIN, found):
                    trash_bin = f"{url}objects/"
        return Account(principal, calendars, trash_bin)

    def between(self, calendar: str, start: datetime, end: datetime) -> list[Event]:
        first, last = (f"{moment.astimezone(UTC):%Y%m%dT%H%M%SZ}" for moment in (start, end))
        return self._query(self._folder(calendar), f'<C:time-range start="{first}" end="{last}"/>')

    def create(self, calendar: str, event: Event) -> Event:
        return replace(event, url=self._add(calendar, _component(event)))

    def find(self, calendar: str, uid: str) -> list[Event]:
        """The objects with this UID. An empty list is proof of absence."""
        url = self._usual_url(calendar, uid)
        reply = self._transport.send("GET", url)
        if reply.status not in (404, 410):
            return self._parse(reply.ok().content, url)[:1] or self._refuse(reply.text)

        # A missing calendar answers 404 too, and a server may file an object under a name of its own.
        folder = self._folder(calendar)
        listing = self._properties(folder, f"{_DAV}resourcetype", depth=1)
        if not any(_is_a(_CALENDAR, found) for found in listing.values()) or unquote(url) in map(
            unquote, listing
        ):
            self._refuse(repr(list(listing)))
        if len(listing) == 1:
            return []
        try:
            match = f'<C:prop-filter name="UID"><C:text-match>{escape(uid)}</C:text-match></C:prop-filter>'
            events = self._query(folder, match)
        except (ProviderError, PermissionDenied):  # iCloud refuses queries by UID.
            events = self._query(folder, "")
        return list({event.url: event for event in events if event.uid == uid}.values())

    def trashed(self, uid: str) -> list[Event]:
        """The objects with this UID in the account's trash bin, if it has one."""
        if not self.account.trash_bin:
            return []
        # The bin ignores a query's filter, and may hold thousands of events.
        events = self._query(self.account.trash_bin, "", containing=uid if uid.isalnum() else "")
        return list({event.url: event for event in events if event.uid == uid}.values())

    def delete(self, calendar: str, uid: str, *, permanently: bool) -> None:
        with effect_of_failure(Effect.NONE):
            events = self.find(calendar, uid)
        self._delete(events)
        if permanently:
            with effect_of_failure(Effect.UNKNOWN):
                self._delete(self.trashed(uid))

    def _add(self, calendar: str, component: icalendar.Component) -> str:
        """Store a new object, and return its URL."""
        document = icalendar.Calendar()
        document.add("prodid", "-//Canarium//EN")
        document.add("version", "2.0")
        document.add_component(component)
        self._put(url := self._usual_url(calendar, str(component["uid"])), document, {"If-None-Match": "*"})
        return url

    def _put(self, url: str, document: icalendar.Component, condition: dict[str, str]) -> None:
        headers = {"Content-Type": "text/calendar; charset=utf-8", **condition}
        reply = self._transport.send("PUT", url, document.to_ical(), headers).ok()
        if b"<html" in reply.content[:1000].lower() and reply.status == 200:
            raise UnexpectedReply(detail=reply.text)

    def _delete(self, events: list[Event]) -> None:
        for event in events:
            reply = self._transport.send("DELETE", event.url)
            if reply.status not in (404, 410):
                reply.ok()

    def _principal(self) -> str:
        """Fastmail and Davis refuse their own published address, and only the well-known one leads on."""
        failures: list[ActionError] = []
        for url in (self._url, urljoin(self._url, "/.well-known/caldav")):
            try:
                return self._follow(url, f"{_DAV}current-user-principal")
            except (ProviderError, UnexpectedReply) as error:
                if isinstance(error, ProviderError) and error.status not in (404, 405, 501):
                    raise
                failures.append(error)
        odd = (failure for failure in failures if isinstance(failure, UnexpectedReply))
        raise next(odd, Misconfigured(_NO_CALDAV, detail=failures[0].detail))

    def _folder(self, calendar: str) -> str:
        return self.account.calendar(calendar).id

    def _usual_url(self, calendar: str, uid: str) -> str:
        return self._folder(calendar) + path_segment(f"{uid}.ics")

    def _follow(self, url: str, name: str) -> str:
        """Where a property points. A URL that names the calendar itself may lack these, and stands in."""
        for found in self._properties(url, name, depth=0).values():
            if name in found and (href := found[name].findtext(f"{_DAV}href")):
                return urljoin(self._transport.last_url, str(href).strip())
        return self._transport.last_url

    def _properties(self, url: str, *names: str, depth: int) -> dict[str, dict[str, Any]]:
        with _parsing():
            tree = self._dav.propfind(url, list(names), depth).tree
        return _resources(self._transport.last_url, tree) or self._refuse("an empty multistatus")

    def _query(self, folder: str, condition: str, containing: str = "") -> list[Event]:
        with _parsing():
            query = _QUERY.format(self.component, condition)
            resources = _resources(folder, self._dav.report(folder, query, depth=1).tree)
        data = {
            url: getattr(found.get(f"{_CALDAV}calendar-data"), "text", None)
            for url, found in resources.items()
        }
        wanted = {url: text for url, text in data.items() if text and containing in _FOLD.sub("", text)}
        return [event for url, text in wanted.items() for event in self._parse(text.encode(), url)]

    def _parse(self, data: bytes, url: str) -> list[Event]:
        try:
            return [self._read(each, url) for each in icalendar.Calendar.from_ical(data).walk(self.component)]
        except (ValueError, AttributeError):
            raise UnexpectedReply(detail=data.decode(errors="replace")) from None

    def _read(self, component: Any, url: str) -> Event:
        return Event(
            uid=str(component.get("uid", "")),
            summary=str(component.get("summary", "")),
            description=str(component.get("description", "")),
            start=component.start if "dtstart" in component else None,
            end=component.end if "dtstart" in component else None,
            url=url,
        )

    @staticmethod
    def _refuse(detail: str) -> Any:
        raise UnexpectedReply(detail=detail)


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except (DAVError, SyntaxError, AssertionError) as error:  # lxml's errors are SyntaxErrors.
        raise UnexpectedReply(detail=repr(error)) from None


def _resources(base: str, tree: Any) -> dict[str, dict[str, Any]]:
    """Each resource's URL, and those of its properties that the server could give."""
    if tree is None or tree.tag != f"{_DAV}multistatus":
        raise UnexpectedReply(detail="not a multistatus")
    if any(" 507" in (status.text or "") for status in tree.iterfind(f"{_DAV}response/{_DAV}status")):
        raise UnexpectedReply(_CUT_SHORT)
    return {
        urljoin(base, (response.findtext(f"{_DAV}href") or "").strip()): {
            element.tag: element
            for group in response.iterfind(f"{_DAV}propstat")
            if " 200" in (group.findtext(f"{_DAV}status") or "")
            for element in group.iterfind(f"{_DAV}prop/*")
        }
        for response in tree.iterfind(f"{_DAV}response")
    }


def _is_a(kind: str, properties: dict[str, Any]) -> bool:
    return any(given.tag == kind for given in properties.get(f"{_DAV}resourcetype", ()))


def _component(event: Event) -> icalendar.Event:
    component = icalendar.Event()
    times = {"dtstamp": datetime.now(UTC), "dtstart": event.start, "dtend": event.end}
    for name, moment in times.items():
        component.add(name, moment.astimezone(UTC) if isinstance(moment, datetime) else moment)
    texts = {"uid": event.uid, "summary": event.summary, "description": event.description}
    for name, text in texts.items():
        if text:
            component.add(name, text)
    return component
