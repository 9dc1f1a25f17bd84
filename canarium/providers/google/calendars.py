"""What is true of Google Calendar whichever way it is reached."""

from abc import ABC, abstractmethod
from datetime import datetime

from canarium.errors import Effect, UnexpectedReply, effect_of_failure
from canarium.providers.google.models import Calendar, Event, choose
from canarium.providers.google.wire import WireEvent


class Calendars(ABC):
    def __init__(self) -> None:
        self._known: list[Calendar] = []

    def calendars(self, include: str = "") -> list[Calendar]:
        self._known = self._list_calendars(include.strip())
        return list(self._known)

    def between(self, calendar: str, start: datetime, end: datetime) -> list[Event]:
        events = self._list_events(self._resolve(calendar), start, end)
        return [plain for event in events if (plain := event.plain())]

    def create(
        self, calendar: str, event_id: str, summary: str, description: str, start: datetime, end: datetime
    ) -> Event:
        calendar_id = self._resolve(calendar, writable=True)
        created = self._insert(calendar_id, event_id, summary, description, start, end)
        if created.id != event_id or not (plain := created.plain()):
            raise UnexpectedReply(detail=repr(created))
        return plain

    def read(self, calendar: str, event_id: str) -> Event | None:
        calendar_id = self._resolve(calendar)
        event = self._get(calendar_id, event_id)
        if event is None:
            self._prove_access(calendar_id)
            return None
        if event.id != event_id:
            raise UnexpectedReply(detail=repr(event))
        return event.plain()

    def delete(self, calendar: str, event_id: str) -> None:
        calendar_id = self._resolve(calendar, writable=True)
        if not self._delete(calendar_id, event_id):
            with effect_of_failure(Effect.FINAL):
                self._prove_access(calendar_id)

    def _prove_access(self, calendar_id: str) -> None:
        # Google also says "not found" of events that the account may no longer see.
        choose(self.calendars(calendar_id), calendar_id, writable=True)

    def _resolve(self, name_or_id: str, *, writable: bool = False) -> str:
        with effect_of_failure(Effect.NONE):
            is_known = any(calendar.id == name_or_id for calendar in self._known)
            return choose(
                self._known if is_known else self.calendars(name_or_id), name_or_id, writable=writable
            ).id

    @abstractmethod
    def _list_calendars(self, include: str) -> list[Calendar]: ...

    @abstractmethod
    def _list_events(self, calendar_id: str, start: datetime, end: datetime) -> list[WireEvent]: ...

    @abstractmethod
    def _insert(
        self, calendar_id: str, event_id: str, summary: str, description: str, start: datetime, end: datetime
    ) -> WireEvent: ...

    @abstractmethod
    def _get(self, calendar_id: str, event_id: str) -> WireEvent | None:
        """None only for Google's own "not found"."""

    @abstractmethod
    def _delete(self, calendar_id: str, event_id: str) -> bool:
        """False if Google says that there was nothing to delete."""
