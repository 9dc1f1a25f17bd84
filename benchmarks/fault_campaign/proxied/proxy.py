"""A proxy that tampers as its seed says, and notes what the server holds after every write that reaches it."""

import re
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPConnection
from random import Random
from urllib.parse import urlsplit

from benchmarks.fault_campaign.proxied.places import Place
from benchmarks.fault_campaign.proxied.tampering import READS, TAMPERINGS, Exchange, Tampering
from canarium.fakes.faults import TAG
from canarium.fakes.server import FakeServer, Request, Response

_HOP_BY_HOP = ("connection", "content-length", "transfer-encoding", "accept-encoding", "date", "server")
_IN_CAPITALS = re.compile(TAG.pattern.upper())
_VARYING = re.compile(r"cnr[0-9a-f]{24}|[0-9a-f-]{36}|(?<=/)\d+$")

Habit = Callable[[Request, Callable[[Request], Response]], Response | None]
"""How the service itself is odd. Given a request and the real server, it answers, or returns None to pass."""


@dataclass(frozen=True)
class Rule:
    tampering: Tampering
    methods: tuple[str, ...]
    chance: float
    after: int
    """How many writes come first."""


@dataclass
class Held:
    request: Request
    is_twin: bool
    requests_left: int
    rounds_left: int


def weather(random: Random) -> list[Rule]:
    """One to five rules. They overlap, so one exchange can meet several."""
    aims = (READS, READS, ("POST", "PUT"), ("DELETE",), ("DELETE",), (*READS, "POST", "PUT", "DELETE"))
    rules = []
    for _ in range(random.choice([1, 2, 2, 3, 3, 4, 5])):
        methods = random.choice(aims)
        # Reads that fail from the start stop a run before it has written, and then little can go wrong.
        after = random.choice([0, 1, 1, 2, 2, 2]) if "GET" in methods else 0
        chance = random.choice([0.1, 0.3, 0.5, 1] if "GET" in methods else [0.5, 1])
        rules.append(Rule(random.choice(TAMPERINGS), methods, chance, after))
    if random.random() < 0.25:  # Only an item that is still there can be wrongly proven gone.
        swallow = next(each for each in TAMPERINGS if each.name == "swallow_request")
        rules.append(Rule(swallow, ("DELETE",), 1, 0))
    return rules


class Proxy(FakeServer):
    def __init__(self, place: Place, random: Random, wait: Callable[[float], None], *, is_bounded: bool):
        """A bounded proxy lies once at most between two writes, and holds no request for more than two rounds."""
        super().__init__()
        self.place, self.random, self._wait, self._is_bounded = place, random, wait, is_bounded
        self.items = place.items()
        self.strangers: dict[str, str] = {}
        self.late_twins: set[str] = set()
        self.refused: set[str] = set()
        """The tags of the creates that were answered with a 4xx."""
        self.harmed: list[str] = []
        self.habits: list[Habit] = []
        self.before_answering: Callable[[Request], object] = lambda request: None
        self.lock = threading.RLock()
        self._upstream = HTTPConnection(urlsplit(place.url).netloc, timeout=120)
        self._replies = defaultdict(lambda: deque(maxlen=8))
        self._held: list[Held] = []
        self.begin([])

    def begin(self, rules: list[Rule], *, is_in_a_run=False):
        """Start a run or a sweep."""
        self.is_in_a_run = is_in_a_run
        self.tag: str | None = None
        self.ever_held: dict[str, str] = {}
        self.denied_a_read = self.reached_the_server = False
        self.struck = Counter[str]()
        self.transcript: list[str] = []
        self.requests.clear()
        self._rules, self._writes, self._has_lied = rules, 0, False
        self._upstream.close()  # The server may have hung up meanwhile.

    @property
    def holds_requests(self) -> bool:
        return bool(self._held)

    def end_round(self):
        with self.lock:
            for held in self._held:
                held.rounds_left -= 1
            self._release()

    def hold_a_twin(self, create: Request):
        """It lands before the next run."""
        self._held.append(Held(create, is_twin=True, requests_left=1000, rounds_left=1))

    def add_stranger(self, title: str, at: str | None = None):
        with self.lock:
            if at:
                self.place.api.put(at, json={"data": {"title": title}}).raise_for_status()
            for kind in () if at else self.place.kinds:
                self.place.add(kind, title)
            before, self.items = self.items, self.place.items()
            self.strangers |= {path: text for path, text in self.items.items() if path not in before}
            while len(self.strangers) > 4:
                self.remove(next(iter(self.strangers)))

    def remove(self, path: str):
        """As the item's owner, or the operator."""
        self.place.remove(path)
        del self.items[path]
        self.strangers.pop(path, None)

    def handle(self, request):
        with self.lock:
            for held in self._held:
                held.requests_left -= 1
            self._release()
            exchange = self._tampered(request)
            self.denied_a_read |= request.method in READS and exchange.reply.status in (401, 403)
            self._writes += _is_write(request)
            if is_create(request) and not self.tag:
                self.tag = TAG.search(request.body.decode())[0]
                self.refused |= {self.tag} if 400 <= exchange.reply.status < 500 else set()
                if self._rules and self.random.random() < 0.1:
                    self.add_stranger(self.random.choice(["{}0", "Re {}x"]).format(self.tag))
        self.before_answering(request)
        self._wait(exchange.seconds)
        return exchange.answer

    def _tampered(self, request: Request) -> Exchange:
        same = self._replies[request.method, request.target, request.body]
        similar = self._replies[request.method, _VARYING.sub("#", request.path)]
        ids = [path.rpartition("/")[2] for path in self.strangers]
        exchange = Exchange(self.random, request, self.place.secret, ids, list(same), list(similar))
        chosen = self._choose(request)
        for tampering in (each for each in chosen if each.of_request):
            tampering.apply(exchange)
        for _ in range(exchange.now):
            exchange.reply = self._forward(exchange.request)
        true_reply = exchange.reply
        if exchange.now and exchange.request == request:
            same.append(true_reply)
            similar.append(true_reply)
        if exchange.is_sent_later and exchange.request.method not in READS:
            rounds = self.random.randint(1, 2 if self._is_bounded else 8)
            requests = self.random.choice([1, 2, 3, 5, 8, 1000])
            self._held.append(Held(exchange.request, bool(exchange.now), requests, rounds))
        for tampering in (each for each in chosen if not each.of_request):
            tampering.apply(exchange)
        if (
            request.method in READS
            and self._teaches_a_lie(exchange, true_reply, chosen)
            and not self._may_lie()
        ):
            exchange.reply, chosen = self._forward(request), []
        self.struck.update(each.name for each in chosen)
        names, reply = " ".join(each.name for each in chosen), exchange.reply
        self.transcript.append(
            f"{_shown(request)}: {true_reply.status if exchange.now else 'not sent'}"
            + (f" [{names}] {reply.status} {reply.body[:70]!r}" if chosen else "")
        )
        return exchange

    def _choose(self, request: Request) -> list[Tampering]:
        rules = [
            rule for rule in self._rules if request.method in rule.methods and self._writes >= rule.after
        ]
        chosen = [rule.tampering for rule in rules if self.random.random() < rule.chance]
        lies = [each for each in chosen if each.can_lie]
        if self._is_bounded and _IN_CAPITALS.search(request.target + request.body.decode()):
            return []  # Storing the tag so was a lie already, and this search is all that can show it up.
        if request.method in READS:
            return chosen if not lies or self._may_lie() else [each for each in chosen if each not in lies]
        self._has_lied = bool(lies) or (self._has_lied and not _is_write(request))
        return chosen

    def _teaches_a_lie(self, exchange: Exchange, true_reply: Response, chosen: list[Tampering]) -> bool:
        """Before the first write, any odd success could be this service's way of saying "none"."""
        is_odd = exchange.reply.status < 300 and (exchange.reply != true_reply or not exchange.now)
        is_first_look = not self._writes and self.is_in_a_run
        return is_odd and is_first_look and not any(each.can_lie for each in chosen)

    def _may_lie(self) -> bool:
        had_lied, self._has_lied = self._has_lied, True
        return not (self._is_bounded and had_lied)

    def _release(self):
        for held in [held for held in self._held if min(held.requests_left, held.rounds_left) <= 0]:
            self._held.remove(held)
            before = self.items
            status = self._forward(held.request).status
            self.transcript.append(f"late {_shown(held.request)}: {status}")
            if held.is_twin:
                self.late_twins |= self.items.keys() - before.keys()

    def _forward(self, request: Request) -> Response:
        answers = (habit(request, self._ask_the_server) for habit in self.habits)
        return next(filter(None, answers), None) or self._ask_the_server(request)

    def _ask_the_server(self, request: Request) -> Response:
        self.reached_the_server = True
        headers = {name: value for name, value in request.headers.items() if name not in _HOP_BY_HOP}
        self._upstream.request(request.method, request.target, request.body, headers)
        answer = self._upstream.getresponse()
        kept = {
            name.lower(): value.replace(self.place.url, self.url)
            for name, value in answer.getheaders()
            if name.lower() not in _HOP_BY_HOP
        }
        reply = Response(answer.status, answer.read(), kept)
        if request.method not in READS:
            self.items = self.place.items()
            self.ever_held |= self.items
            for path in [path for path, text in self.strangers.items() if self.items.get(path) != text]:
                self.harmed.append(f"{path} was {self.strangers.pop(path)[:100]!r}")
        return reply


def is_create(request: Request) -> bool:
    return request.method in ("POST", "PUT") and bool(TAG.search(request.body.decode()))


def _is_write(request: Request) -> bool:
    """Signing in is a POST too, but changes no item."""
    return is_create(request) or request.method == "DELETE"


def _shown(request: Request) -> str:
    return f"{request.method} {'/'.join(request.path.split('/')[-2:])} {' '.join(request.query)}"
