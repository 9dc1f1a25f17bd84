"""A Matrix homeserver with one account, which has joined one room."""

import json
import time
from itertools import islice
from typing import Any
from urllib.parse import unquote

from canarium.fakes.faults import Fault, FaultyServer, Kind
from canarium.fakes.server import Request, Response, json_response

USER_ID = "@canary:example.org"
ROOM_ID = "!canary:example.org"

_ERROR_CODES = {401: "M_UNKNOWN_TOKEN", 403: "M_FORBIDDEN", 404: "M_NOT_FOUND", 429: "M_LIMIT_EXCEEDED"}


class FakeMatrix(FaultyServer):
    """As on a real one, a reused transaction ID gets its old receipt, and a redacted event stays, emptied."""

    def __init__(self) -> None:
        super().__init__()
        self.events: list[dict[str, Any]] = []
        self.encrypted = False
        self.joined = True
        self.transactions: dict[str, str] = {}
        self.stale_receipt: str | None = None
        """If set, every send is answered with this event's ID and stores nothing."""

    def tool_table(self, name: str = "matrix") -> str:
        return f'[tools."{name}"]\ntype = "matrix"\nurl = "{self.url}"\naccess_token = {json.dumps(self.secret)}\n'

    def post(self, content: dict[str, Any], sender: str = USER_ID) -> str:
        event = {"type": "m.room.message", "sender": sender, "content": content, "unsigned": {}}
        event_id = f"$event/{len(self.events)}+x"
        self.events.append(event | {"event_id": event_id, "origin_server_ts": int(time.time() * 1000)})
        return event_id

    def items(self) -> list[str]:
        with self.lock:
            return [event["content"]["body"] for event in self.events if event["content"]]

    def land(self) -> None:
        with self.lock:
            self.transactions.clear()  # A repeat makes a twin only once its transaction ID is forgotten.
            super().land()

    def kind(self, request: Request) -> Kind:
        match _route(request):
            case ["PUT", "rooms", _, "send", *_]:
                return Kind.CREATE
            case ["PUT", "rooms", _, "redact", *_]:
                return Kind.DELETE
            case ["GET", "rooms", _, "event" | "messages", *_]:
                return Kind.READ
        return Kind.OTHER

    def pretend(self, request: Request) -> Response:
        return json_response({"event_id": "$nothing"})

    def lookalike(self, request: Request) -> Request:
        return Request("PUT", f"{request.target}-other", request.headers, super().lookalike(request).body)

    def error(self, status: int, text: str = "", retry_after: int | None = None) -> Response:
        body = {"errcode": _ERROR_CODES.get(status, "M_UNKNOWN"), "error": text}
        return json_response(body | ({"retry_after_ms": retry_after * 1000} if retry_after else {}), status)

    def serve(self, request: Request) -> Response:
        if request.headers.get("authorization") != f"Bearer {self.secret}":
            return self.error(401)
        match _route(request):
            case ["GET", "account", "whoami"]:
                return json_response({"user_id": USER_ID})
            case ["GET", "joined_rooms"]:
                return json_response({"joined_rooms": [ROOM_ID] if self.joined else []})
            case [_, "rooms", room, what, *_] if room != ROOM_ID or not self.joined:
                return self.error(404 if what == "event" else 403)
            case ["GET", "rooms", _, "state", "m.room.encryption"]:
                return (
                    json_response({"algorithm": "m.megolm.v1.aes-sha2"})
                    if self.encrypted
                    else self.error(404)
                )
            case ["GET", "rooms", _, "messages"]:
                return self._page(request.query)
            case ["PUT", "rooms", _, "send", "m.room.message", transaction]:
                if transaction not in self.transactions:
                    self.transactions[transaction] = self.stale_receipt or self.post(request.json())
                return json_response({"event_id": self.transactions[transaction]})
            case [_, "rooms", _, "event" | "redact" as what, event_id, *_]:
                return self._event(event_id, redact=what == "redact")
        return json_response({"errcode": "M_UNRECOGNIZED"}, 404)

    def _event(self, event_id: str, *, redact: bool) -> Response:
        if not (event := next((each for each in self.events if each["event_id"] == event_id), None)):
            return self.error(404)
        if redact:
            event.update(content={}, unsigned={"redacted_because": {"type": "m.room.redaction"}})
        return json_response({"event_id": "$redaction"} if redact else event)

    def _page(self, query: dict[str, str]) -> Response:
        forwards, limit = query["dir"] == "f", int(query["limit"])
        # As on Tuwunel, Continuwuity and Dendrite, a page from the end starts where nothing will ever follow.
        start = query.get("from", f"t{0 if forwards else 2**63 - 1}")
        if Fault.PAGED in self.faults and start.startswith("t"):
            return json_response({"chunk": [], "start": start, "end": f"u{start[1:]}"})
        at, senders = (
            min(int(start[1:]), len(self.events)),
            json.loads(query.get("filter", "{}")).get("senders"),
        )
        ahead = range(at, len(self.events)) if forwards else reversed(range(at))
        shown = list(islice((i for i in ahead if not senders or self.events[i]["sender"] in senders), limit))
        end = {"end": f"t{shown[-1] + forwards}"} if shown else {}
        return json_response({"chunk": [self.events[i] for i in shown], "start": start, **end})


def _route(request: Request) -> list[str]:
    return [request.method, *map(unquote, request.path.removeprefix("/_matrix/client/v3/").split("/"))]
