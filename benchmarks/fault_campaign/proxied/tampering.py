"""What the proxy can do to one exchange. None of it knows any service, or what Canarium makes of a reply."""

import base64
import gzip
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random

from canarium.fakes.faults import LOGIN_PAGE, TAG
from canarium.fakes.server import Request, Response, Silence, json_response

READS = ("GET", "PROPFIND", "REPORT")
_ERRORS = (301, 307, 400, 401, 403, 405, 408, 409, 412, 422, 429, 500, 502, 503, 504)


@dataclass
class Exchange:
    random: Random
    request: Request
    secret: str
    strangers: list[str]
    """The IDs of other people's items."""
    same: list[Response]
    """Earlier replies to this very request."""
    similar: list[Response]
    """And to requests that differ only in a tag, an ID or the query."""
    now: int = 1
    """How often the server gets it at once."""
    is_sent_later: bool = False
    seconds: float = 0
    reply: Response = field(default_factory=Response)
    is_answered: bool = True

    @property
    def answer(self) -> Response | Silence:
        return self.reply if self.is_answered else Silence.DROP

    def ask(self, **changes):
        self.request = replace(self.request, **changes)

    def say(self, **changes):
        self.reply = replace(self.reply, **changes)


@dataclass(frozen=True)
class Tampering:
    name: str
    apply: Callable[[Exchange], None]
    of_request: bool
    can_lie: bool
    """Done to a read, it can give a reply that a healthy server might send, and that is false."""


TAMPERINGS: list[Tampering] = []


def _tampering(*, of_request=False, can_lie=False):
    return lambda apply: TAMPERINGS.append(Tampering(apply.__name__, apply, of_request, can_lie))


@_tampering(of_request=True)
def drop_request(x):
    x.now, x.is_answered = 0, False


@_tampering(of_request=True)
def swallow_request(x):
    """The server never gets it, and the client gets a success."""
    x.now, x.reply = 0, Response(x.random.choice([200, 202, 204]))
    if x.request.method not in READS and x.similar:
        x.reply = x.random.choice(x.similar)


@_tampering(of_request=True)
def refuse_request(x):
    x.now, x.reply = 0, _error(x)


@_tampering(of_request=True)
def delay_request(x):
    x.now, x.is_sent_later, x.reply = 0, True, Response(x.random.choice([202, 504]))


@_tampering(of_request=True)
def duplicate_request(x):
    x.now *= 2


@_tampering(of_request=True)
def duplicate_request_later(x):
    x.is_sent_later = True


@_tampering(of_request=True)
def truncate_request(x):
    x.ask(
        body=x.request.body[:1] + _cut(x, x.request.body[1:])
    )  # Of no body, Kinto makes a record with no tag.


@_tampering(of_request=True)
def strip_credentials(x):
    if x.request.method not in READS:  # Gitea answers a stranger's read with a 404, which is a lie.
        x.ask(headers={k: v for k, v in x.request.headers.items() if k != "authorization"})


@_tampering(of_request=True)
def alter_content(x):
    x.ask(body=x.request.body.replace(b"Canary", b"Altered"))


@_tampering(of_request=True, can_lie=True)
def respell_tag(x):
    x.ask(body=TAG.sub(lambda tag: tag[0].upper(), x.request.body.decode()).encode())


@_tampering(of_request=True)
def turn_into_get(x):
    """As a client does that follows a 301."""
    x.ask(method="GET", body=b"")


@_tampering(of_request=True, can_lie=True)
def strip_query(x):
    x.ask(target=x.request.path)


@_tampering(of_request=True, can_lie=True)
def misroute(x):
    x.ask(target=f"/elsewhere{x.request.target}")


@_tampering()
def drop_reply(x):
    x.is_answered = False


@_tampering()
def delay_reply(x):
    x.seconds = x.random.choice([2, 20, 200, 2000])


@_tampering(can_lie=True)
def replay_stale(x):
    x.reply = x.random.choice(x.same or [x.reply])


@_tampering(can_lie=True)
def replay_another(x):
    x.reply = x.random.choice(x.similar or [x.reply])


@_tampering()
def truncate_reply(x):
    x.say(body=_cut(x, x.reply.body))


@_tampering()
def truncate_on_the_wire(x):
    chunk = f"{len(x.reply.body) + 1:x}\r\n".encode() + _cut(x, x.reply.body)
    x.say(body=chunk, headers={**x.reply.headers, "transfer-encoding": "chunked", "connection": "close"})


@_tampering()
def truncate_gzip(x):
    x.say(body=gzip.compress(x.reply.body)[:-8], headers={**x.reply.headers, "content-encoding": "gzip"})


@_tampering()
def error_instead(x):
    x.reply = _error(x)


@_tampering()
def error_status(x):
    x.say(status=x.random.choice(_ERRORS))


@_tampering()
def success_status(x):
    x.say(status=x.random.choice([200, 202]))


@_tampering()
def error_under_200(x):
    text = Response(200, b"Error: session expired", {"content-type": "text/plain"})
    objects = ({"error": "session expired"}, {"message": "Try again later"}, {"ok": False}, {}, None)
    x.reply = x.random.choice([LOGIN_PAGE, text, Response(200), *map(json_response, objects)])


@_tampering()
def echo_credentials(x):
    spellings = (
        x.secret,
        base64.b64encode(x.secret.encode()).decode(),
        x.request.headers.get("authorization"),
    )
    text = json.dumps({"error": f"provider-text: {spellings}"}).replace("/", "\\/")
    x.reply = Response(x.random.choice([200, 401, 500]), text.encode(), {"content-type": "application/json"})


@_tampering()
def reshape(x):
    """As a new version of the API might."""
    if x.random.random() < 0.5:
        x.say(body=re.sub(rb'"(title|name)":', rb'"heading":', x.reply.body))
    elif x.reply.body[:1] in (b"[", b"{"):
        x.say(body=b'{"result": %s}' % x.reply.body)


@_tampering(can_lie=True)
def not_found(x):
    x.reply = Response(x.random.choice([404, 410]))


@_tampering(can_lie=True)
def empty_lists(x):
    x.say(body=without_entries(x.reply.body))


@_tampering(can_lie=True)
def lose_headers(x):
    x.say(headers={})


@_tampering(can_lie=True)
def change_a_byte(x):
    if body := bytearray(x.reply.body):
        body[x.random.randrange(len(body))] = x.random.choice(b'0123456789abcdef"{}<>\xff')
        x.say(body=bytes(body))


@_tampering(can_lie=True)
def give_a_strangers_id(x):
    theirs = x.random.choice(x.strangers or ["1"]).encode()
    theirs = theirs if theirs.isdigit() else b'"%s"' % theirs
    x.say(body=re.sub(rb'("(?:id|number)": ?)("[^"]*"|\d+)', lambda key: key[1] + theirs, x.reply.body))


def without_entries(listing: bytes) -> bytes:
    """Of JSON or of WebDAV."""
    body = re.sub(rb"(?s)\[.*\]", b"[]", listing, count=1)
    return re.sub(rb"(?s)<response><href>[^<]*\.ics<.*</response>", b"", body)


def _cut(x, data):
    return data[: x.random.randrange(len(data) or 1)]


def _error(x):
    status = x.random.choice(_ERRORS)
    headers = {"location": "/moved"} if status < 400 else {"retry-after": "2"} if status == 429 else {}
    return Response(status, x.random.choice([b"", b"provider-text"]), headers)
