"""The table of drills, and one playing of a drill on a site of its own."""

import json
import os
import resource
import ssl
import subprocess
from collections.abc import Callable, Collection
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import trustme

from benchmarks.fault_campaign.counts import Count
from benchmarks.fault_campaign.proxied.places import Servers
from benchmarks.fault_campaign.proxied.proxy import Habit, Rule, weather
from benchmarks.fault_campaign.proxied.site import Site
from benchmarks.fault_campaign.proxied.tampering import TAMPERINGS
from canarium.evidence.runs import RunRecord
from canarium.evidence.store import utc_now
from canarium.fakes.server import FakeServer, Request, Response

BY_ID, BY_LISTING, BY_NAME = "kinto.by.id", "kinto.by.listing", "kinto.by.name"
TWO_KINDS, CALENDAR = "gitea.two.kinds", "calendar.round.trip"

LIES = frozenset(each.name for each in TAMPERINGS if each.can_lie)
"""A drill in which the service lies spares these, since the proxy's lie would be the second."""
LATE = frozenset({"delay_request", "duplicate_request_later"})
"""One that moves the canary spares these, since nobody looks for a twin where the canary no longer is."""
RECEIVER = frozenset({"receiver outages"})
MEMORY_CAP = 1 << 30

_AUTHORITY = trustme.CA()  # One for all, since a process reads SSL_CERT_FILE once.


@dataclass(frozen=True)
class Drill:
    name: str
    play: Callable[["Episode"], None]
    scenarios: tuple[str, ...]
    spares: frozenset[str]
    is_long: bool


DRILLS: list[Drill] = []


def drill(*scenarios: str, each: Collection = (), spares=frozenset(), is_long=False):
    """It is played on any one of `scenarios`. Each of `each` makes a drill of its own, and is its argument."""

    def register(play):
        plays = {f"{play.__name__}: {way}": lambda e, way=way: play(e, way) for way in each}
        for name, bound in (plays or {play.__name__: play}).items():
            DRILLS.append(Drill(name, bound, scenarios or (BY_ID, BY_LISTING), spares, is_long))

    return register


class Episode(Site):
    """If it is stormy, the proxy tampers with its runs and sweeps as well. All the usual counts hold either way."""

    def __init__(
        self, stack: ExitStack, folder: Path, servers: Servers, scenario_id, seed, spares, *, is_stormy
    ):
        super().__init__(stack, folder, scenario_id, servers.place_for(scenario_id), seed)
        self.stack, self.servers = stack, servers
        self._spares, self._is_stormy = spares, is_stormy
        self.is_disturbed = False
        """Whether anything but the drill has gone wrong, after which no particular result is owed."""
        self.idle_habits: set[Habit] = set()
        self.harness.advance(days=-7)  # So that a real process, on the real clock, can follow.

    @property
    def tool(self) -> dict:
        return self.harness.document["tools"]["service"]

    @property
    def kinds(self) -> list[str]:
        """Of the notices that have been acknowledged."""
        return [notice["title"].split()[-1] for notice in self.receiver.acknowledged]

    def expect(self, is_met, text: str, count=Count.WRONG):
        if not (is_met or self.is_disturbed):
            self.find(count, "expected", text)

    def runs_to(self, *outcomes: str, saying="", **how) -> RunRecord:
        """Make a run, which must end in one of these outcomes or errors, with this in its hint."""
        run = self.run(self._weather(), **how)
        self.is_disturbed |= bool(self.proxy.struck)
        is_right = {run.outcome, run.error_class} & set(outcomes) and saying in (run.hint or "")
        self.expect(is_right, f"{outcomes} {saying}, and got {run.outcome}, {run.error_class}: {run.hint}")
        return run

    def sweeps_to(self, still_open: int):
        left = self.sweep(self._weather()).still_open
        self.is_disturbed |= bool(self.proxy.struck)
        self.expect(len(left) == still_open, f"{still_open} open leftovers, and got {[e.hint for e in left]}")

    def recovers(self):
        """With the service mended, nothing may stay on it or on record."""
        for _ in range(2):
            self.runs_to("passed")
            self.harness.advance(hours=2)
        self.sweeps_to(0)
        self.expect(not self.items, "every item to be removed")

    @contextmanager
    def habit(self, habit: Habit):
        def noted(request, server):
            if answer := habit(request, server):
                self.idle_habits.discard(habit)
            return answer

        self.idle_habits.add(habit)
        self.proxy.habits.insert(0, noted)
        yield
        self.proxy.habits.remove(noted)

    @contextmanager
    def undisturbed(self):
        was_stormy, self._is_stormy = self._is_stormy, False
        yield
        self._is_stormy = was_stormy

    def always(self, habit: Habit):
        self.stack.enter_context(self.habit(habit))

    def leave_an_item(self):
        with self.habit(ignores_deletes):
            self.runs_to("cleanup_failed")

    def set_environment(self, **variables: str):
        self.stack.enter_context(patch.dict(os.environ, variables))

    def command(self, *arguments: str, started=lambda process: None) -> subprocess.CompletedProcess:
        """The real command, with a gigabyte of memory."""
        self.harness.advance(seconds=(utc_now() - self.harness.now()).total_seconds())
        with self.harness.start(*arguments) as process:
            resource.prlimit(process.pid, resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
            started(process)
            try:
                output = "".join(process.communicate(timeout=300))
            finally:
                process.kill()
        self.leaks.search(f"the output of {arguments[0]}", output.encode())
        if "Traceback" in output or "MemoryError" in output:
            self.find(Count.IRREGULARITIES, arguments[0], f"printed {output[-300:]}")
        return subprocess.CompletedProcess(arguments, process.returncode, output)

    def in_a_process(self, started=lambda process: None) -> dict:
        """Options for `runs_to`. The process would wait out pauses, so nothing more is done to it."""

        def perform():
            self.command("run", "--direct", started=started)
            if self.harness.runs()[0].outcome is None:
                self.harness.sweep()
            return self.harness.runs()[0]

        self._is_stormy = False
        return {"perform": perform}

    @cached_property
    def authority(self) -> trustme.CA:
        """A private one, whose certificate is in ca.pem."""
        _AUTHORITY.cert_pem.write_to_path(self.harness.folder / "ca.pem")
        return _AUTHORITY

    def put_behind_tls(self, fake: FakeServer):
        context, accept = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), fake._server.get_request
        self.authority.issue_cert("127.0.0.1").configure_cert(context)

        def accept_with_tls():
            connection, address = accept()
            return context.wrap_socket(connection, server_side=True), address

        fake._server.get_request = accept_with_tls

    def _weather(self) -> list[Rule]:
        if not (self._is_stormy and self.runs):
            return []
        if not self._spares >= RECEIVER and self.random.random() < 0.15:
            self.receiver.state, self.is_disturbed = self.random.choice(["up", "down", "mute"]), True
        return [rule for rule in weather(self.random) if rule.tampering.name not in self._spares]


def is_listing(request: Request) -> bool:
    return request.method == "GET" and request.path.endswith("/records")


def ignores_deletes(request, server):
    return Response(204) if request.method == "DELETE" else None


def rewriting(change: Callable[[dict], object], when=is_listing) -> Habit:
    """`change` gets the JSON of each successful reply."""

    def habit(request, server):
        if not when(request) or (reply := server(request)).status != 200:
            return None
        return replace(reply, body=json.dumps(change(json.loads(reply.body))).encode())

    return habit
