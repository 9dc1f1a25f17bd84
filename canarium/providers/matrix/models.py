"""What the Matrix actions return."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import Field

EventId = Annotated[str, Field(pattern=r"^\$[!-~]{1,254}$")]


@dataclass(frozen=True)
class Account:
    user_id: str
    room_ids: list[str]


@dataclass(frozen=True)
class Message:
    event_id: str
    sender: str
    sent_at: datetime
    body: str | None
    """None if it is redacted or encrypted."""
    redacted: bool


@dataclass(frozen=True)
class Page:
    """An empty page is not the last one unless `next` is None."""

    messages: list[Message]
    start: str
    next: str | None


@dataclass(frozen=True)
class Receipt:
    event_id: str
