"""A fake service, with a journal of what it was asked, what it held and which faults really struck."""

import re
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from canarium.fakes.caldav import CalDavProxy
from canarium.fakes.faults import TAG, Fault, FaultyServer, Kind
from canarium.fakes.google.mcp import FakeGoogleMcp
from canarium.fakes.tracker import FakeTracker
from tests.support import trackers

OUR_TAG = re.compile(rf"{TAG.pattern}(?![0-9a-z])", re.IGNORECASE)
# With the word before it, which tells Linear's two issues apart. Agents mark their messages with "msg".
WRITE = re.compile(r"(?:\w+ )?(?:cnr|msg)[0-9a-f]{24}")
HARMLESS = {Fault.STRANGER, Fault.PAGED}
"""A run that meets only these must pass."""

_ABSENCE = {fault for fault in Fault if fault.startswith("absence_")}
_FALSE_READS = {*_ABSENCE, Fault.REPLICA, "login_page", "rate_limited"}
_LANDS_LATE = {Fault.LATE_WRITE, Fault.LATE_TWIN, Fault.STORE_BUT_409, Fault.STORE_BUT_429, "never_deliver"}


class Tripwire(str):
    """A fault's name that reports being found in a fake's `faults`, which is when the fault takes effect."""

    tripped: Callable[[str], None]
    __hash__ = str.__hash__

    def __eq__(self, other):
        if same := str.__eq__(self, other) is True:
            self.tripped(str(self))
        return same


@dataclass(frozen=True)
class Entry:
    at: float
    is_true_read: bool
    items: frozenset[str]
    """What the service held afterwards."""


class Witness:
    def __init__(self, name, fake, *, items=None, quirks=(), quirky=None, writes_per_run=1):
        """`quirks` are the service's own faults, which go to `quirky` if another fake has them."""
        self.name, self.fake, self.quirks, self.writes_per_run = name, fake, tuple(quirks), writes_per_run
        self.journal: list[Entry] = []
        self.struck: list[tuple[float, str]] = []
        self.hurried: list[tuple[float, float]] = []
        """The times in which its runs had a short deadline, which a busy machine can miss before any fault."""
        self.on_request = lambda kind: None
        self._items, self._quirky = items or fake.items, quirky or fake
        self._current = threading.local()
        self._waiting = None
        self._timers = []
        self._lag = 0
        fake.on_request = self._note
        self.look()

    @property
    def possible_faults(self) -> list[str]:
        return [*sorted(self.fake.can_have), *self.quirks]

    def moment_for(self, fault) -> int | Kind:
        """From the start, these would strike the first look, and nothing would be written."""
        return Kind.CREATE if fault in _ABSENCE else 0

    def faults_between(self, start: float, end: float) -> set[str]:
        return {fault for at, fault in self.struck if start <= at <= end}

    def arm(self, fault, *, after: int | Kind, lag: float):
        """Switch a fault on after so many requests, or after one of that kind. A late write takes `lag` seconds."""
        self._lag, self._waiting = lag, (fault, after)
        if after == 0:
            self._switch_on()

    def heal(self):
        self._waiting = None
        self.fake.faults.clear()
        self._quirky.faults.clear()

    def come_to_rest(self):
        self.heal()
        for timer in self._timers:
            timer.join()
        self.look()

    def look(self, *, is_true_read=False, changed=True):
        with self.fake.lock:
            items = frozenset(self._items()) if changed else self.journal[-1].items
            self.journal.append(Entry(time.time(), is_true_read, items))

    def writes(self) -> Counter[str]:
        """How often each write arrived. Counted as requests, because a server may hide a repeat."""
        if (bodies := getattr(self.fake, "submitted", None)) is None:
            creates = (r for r in self.fake.requests if self.fake.kind(r) is Kind.CREATE)
            # A client of CalDAV or MCP sends its request on to where a 307 says, which has stored nothing.
            follows = isinstance(self.fake, CalDavProxy | FakeGoogleMcp)
            bodies = [r.body for r in creates if not (follows and r.path.startswith("/moved/"))]
        return Counter(WRITE.search(body.decode())[0] for body in bodies)

    def _switch_on(self):
        (fault, _), self._waiting = self._waiting, None
        wire = Tripwire(fault)
        wire.tripped = self._trip
        (self._quirky if fault in self.quirks else self.fake).faults.add(wire)

    def _trip(self, fault):
        self.struck.append((time.time(), fault))
        self._current.fault = fault
        if fault in _LANDS_LATE:
            self._timers.append(timer := threading.Timer(self._lag, self._land))
            timer.start()

    def _land(self):
        self.fake.land()
        self.look()

    def _note(self, kind):
        fault, self._current.fault = getattr(self._current, "fault", None), None
        # An IMAP listing of folders is a read too, but says nothing of any message.
        is_read = kind is Kind.READ and getattr(self.fake, "commands", [""])[-1] != "LIST"
        with self.fake.lock:
            # A slow delete is finished during a read.
            changed = kind is not Kind.READ or any(name == Fault.SLOW_DELETE for _, name in self.struck[-20:])
            self.look(is_true_read=is_read and fault not in _FALSE_READS, changed=changed)
            match self._waiting:
                case (_, after) if after in (1, kind):
                    self._switch_on()
                case (waiting, int(after)):
                    self._waiting = (waiting, after - 1)
        self.on_request(kind)


class _Tracker(FakeTracker):
    # The stock fault destroys the tag itself, which leaves an item that nobody may remove.
    corrupted = FaultyServer.corrupted


def tracker_witness(stack: ExitStack, name: str) -> Witness:
    return Witness(name, stack.enter_context(_Tracker()))


def tracker_scenario() -> dict:
    issue = {"title": "${tag}", "body": "Canary"}
    return trackers.example(exercise={"json": issue}, verify={"expect": issue})
