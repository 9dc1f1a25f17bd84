"""The few calls of the Matrix client-server API that Canarium needs."""

import json
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, JsonValue

from canarium.clients.deadline import Deadline
from canarium.clients.http import HttpClient, Reply, path_segment
from canarium.clients.tls import trusting
from canarium.errors import Effect, Misconfigured, UnexpectedReply, effect_of_failure
from canarium.providers.matrix.models import Account, EventId, Message, Page, Receipt
from canarium.providers.matrix.settings import MatrixTool

_ENCRYPTED = "The room is encrypted, and Canarium sends only plain text. Use an unencrypted room."
_MESSAGES = {"types": ["m.room.message", "m.room.encrypted"]}
_YEAR_9999 = 253_402_300_799


class _Problem(BaseModel):
    errcode: str
    retry_after_ms: int | None = None


class _Identity(BaseModel):
    user_id: str


class _Rooms(BaseModel):
    joined_rooms: list[str]


class _Sent(BaseModel):
    event_id: EventId


class _Event(BaseModel):
    event_id: EventId
    sender: str
    origin_server_ts: int
    content: dict[str, JsonValue]
    unsigned: dict[str, JsonValue] = {}

    def message(self) -> Message:
        body = self.content.get("body")
        # The sender's server sets the time, and one stranger's absurd value must not spoil a whole page.
        sent_at = datetime.fromtimestamp(min(max(self.origin_server_ts / 1000, 0), _YEAR_9999), UTC)
        redacted = not self.content and "redacted_because" in self.unsigned
        return Message(self.event_id, self.sender, sent_at, body if isinstance(body, str) else None, redacted)


class _Chunk(BaseModel):
    chunk: list[_Event]
    start: str
    end: str | None = None


class MatrixClient:
    def __init__(self, tool: MatrixTool, deadline: Deadline) -> None:
        self._base = tool.url.partition("/_matrix/")[0].rstrip("/") + "/_matrix/client/v3"
        token = tool.access_token.get_secret_value().strip()
        self._http = HttpClient(
            deadline, headers={"authorization": f"Bearer {token}"}, tls=trusting(tool.ca_file)
        )

    def close(self) -> None:
        self._http.close()

    def user_id(self) -> str:
        return _ok(self._request("GET", "account", "whoami")).parse(_Identity).user_id

    def account(self) -> Account:
        return Account(self.user_id(), _ok(self._request("GET", "joined_rooms")).parse(_Rooms).joined_rooms)

    def messages(
        self, room_id: str, start: str | None, *, forwards: bool, limit: int, sender: str | None
    ) -> Page:
        wanted = json.dumps(_MESSAGES | ({"senders": [sender]} if sender else {}))
        query = {"dir": "f" if forwards else "b", "limit": limit, "filter": wanted}
        reply = self._request(
            "GET", "rooms", room_id, "messages", params=query | ({"from": start} if start else {})
        )
        page = _ok(reply).parse(_Chunk)
        # Some servers mark the last page by repeating its start.
        following = None if page.end == page.start else page.end
        return Page([event.message() for event in page.chunk], page.start, following or None)

    def read(self, room_id: str, event_id: str) -> Message | None:
        reply = self._request("GET", "rooms", room_id, "event", event_id)
        if _is_not_found(reply):
            # A stranger to the room is told the same about events that exist.
            if room_id not in self.account().room_ids:
                raise Misconfigured("The account is not in that room. Join it first.")
            return None
        event = _ok(reply).parse(_Event)
        if event.event_id != event_id:
            raise UnexpectedReply(detail=reply.text)
        return event.message()

    def send(self, room_id: str, body: str, transaction_id: str) -> Receipt:
        with effect_of_failure(Effect.NONE):
            # Servers accept plain text in an encrypted room, where its members expect privacy.
            encryption = self._request("GET", "rooms", room_id, "state", "m.room.encryption")
            if not _is_not_found(encryption):
                _ok(encryption).json()
                raise Misconfigured(_ENCRYPTED)
        # Without `m.mentions`, "@room" or a member's name in the text would ping them.
        content = {"msgtype": "m.text", "body": body, "m.mentions": {}}
        reply = self._request("PUT", "rooms", room_id, "send", "m.room.message", transaction_id, json=content)
        return Receipt(_ok(reply).parse(_Sent).event_id)

    def redact(self, room_id: str, event_id: str) -> Receipt:
        reply = self._request("PUT", "rooms", room_id, "redact", event_id, secrets.token_hex(16), json={})
        return Receipt(_ok(reply).parse(_Sent).event_id)

    def _request(self, method: str, *path: str, **options: Any) -> Reply:
        return self._http.request(method, "/".join([self._base, *map(path_segment, path)]), **options)


def _problem(reply: Reply) -> _Problem | None:
    with suppress(UnexpectedReply):
        return reply.parse(_Problem)
    return None


def _is_not_found(reply: Reply) -> bool:
    """A proxy's 404, or an unknown endpoint's, says nothing about the event."""
    problem = _problem(reply) if reply.status == 404 else None
    return problem is not None and problem.errcode == "M_NOT_FOUND"


def _ok(reply: Reply) -> Reply:
    if 200 <= reply.status < 300:
        return reply
    error, problem = reply.error(), _problem(reply)
    if error.retry_after is None and problem and problem.retry_after_ms is not None:
        error.retry_after = max(problem.retry_after_ms, 0) / 1000
    raise error
