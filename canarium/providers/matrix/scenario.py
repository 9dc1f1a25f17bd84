from collections.abc import Iterator
from itertools import takewhile

from canarium.errors import Misconfigured, UnexpectedReply, VerificationFailed
from canarium.providers.matrix.actions import MAX_LISTED
from canarium.providers.matrix.models import Account, Message, Page
from canarium.providers.matrix.settings import MatrixSettings
from canarium.scenarios.contract import Scenario, Target
from canarium.scenarios.finding import Presence
from canarium.scenarios.run import Run


class MatrixRoundTrip(Scenario):
    id = "chat.matrix.round.trip"
    summary = "Send a Matrix message, read and list it, and redact it."
    action_ids = (
        "chat.matrix.list",
        "chat.matrix.message.list",
        "chat.matrix.message.send",
        "chat.matrix.message.read",
        "chat.matrix.message.redact",
    )
    settings_model = MatrixSettings
    settings: MatrixSettings
    lag = 5

    def locate(self, run: Run) -> Target:
        account: Account = run.call("chat.matrix.list")
        if self.settings.matrix_room_id not in account.room_ids:
            raise Misconfigured(
                "The account has not joined the room that `matrix_room_id` names. Join it, or correct the ID."
            )
        return Target(account.user_id, self.settings.matrix_room_id)

    def bookmark(self, run: Run) -> str:
        return next((message.event_id for message in _newest_first(run, limit=1)), "")

    def exercise(self, run: Run) -> None:
        room_id = run.target.container
        self.event_id = run.call("chat.matrix.message.send", room_id=room_id, body=_body(run)).event_id
        run.remember("event", self.event_id)
        run.evidence("event", self.event_id)

    def verify(self, run: Run) -> None:
        message = run.eventually(lambda: _read(run, self.event_id))
        if _is_ours(run, message):
            run.sighted(self.event_id)
        if (message.sender, message.body) != (run.target.account, _body(run)):
            raise VerificationFailed(detail=repr(message))
        hint = "The message was stored, but the room's timeline does not show it."
        run.eventually(lambda: any(m.event_id == self.event_id for m in _since_start(run)), hint=hint)

    def find(self, run: Run) -> list[str]:
        # The timeline can lag behind the receipt. That alone is no licence: it may be an older message's.
        event_id = run.recall("event")
        messages = [*_since_start(run), *([_read(run, event_id)] if event_id else [])]
        return [message.event_id for message in messages if message and _is_ours(run, message)]

    def remove(self, run: Run, item: str) -> None:
        run.call("chat.matrix.message.redact", room_id=run.target.container, event_id=item)

    def recheck(self, run: Run, item_id: str) -> Presence:
        message = _read(run, item_id)
        if message is None or message.redacted:
            return Presence.GONE
        if message.body is None:
            raise UnexpectedReply("The message has no text, yet the server does not say that it is redacted.")
        return Presence.THERE if _is_ours(run, message) else Presence.CHANGED


def _body(run: Run) -> str:
    return f"Canary {run.tag} is a test message. Canarium redacts it by itself."


def _is_ours(run: Run, message: Message) -> bool:
    return message.sender == run.target.account and run.tag in (message.body or "").lower().split()


def _read(run: Run, event_id: str) -> Message | None:
    message: Message | None = run.call(
        "chat.matrix.message.read", room_id=run.target.container, event_id=event_id
    )
    return message


def _since_start(run: Run) -> Iterator[Message]:
    """The account's messages since the tag's run began, however many. Without a bookmark, that is all of them."""
    return takewhile(lambda message: message.event_id != run.bookmark, _newest_first(run, limit=10))


def _newest_first(run: Run, limit: int) -> Iterator[Message]:
    """Backwards, because on several homeservers nothing ever follows the `start` of the newest page."""
    ours = {"room_id": run.target.container, "sender": run.target.account}
    start, visited = None, set[str | None]()
    while start not in visited:
        visited.add(start)
        page: Page = run.call("chat.matrix.message.list", **ours, start=start, limit=limit)
        yield from page.messages
        if (start := page.next) is None:
            return
        limit = MAX_LISTED
    raise UnexpectedReply("The server repeats pages of the room's timeline. Look for a cache in front of it.")
