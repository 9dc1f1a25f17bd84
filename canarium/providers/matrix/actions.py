"""The Matrix actions."""

from contextlib import AbstractContextManager, closing
from functools import partial
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from canarium.actions.descriptors import (
    Access,
    ActionIntentContract,
    Arguments,
    HostActionDescriptor,
    Requirement,
)
from canarium.actions.session import Call
from canarium.providers.matrix.models import Account, EventId, Message, Page, Receipt
from canarium.providers.matrix.settings import MatrixTool, RoomId

if TYPE_CHECKING:
    from canarium.providers.matrix.client import MatrixClient

MAX_LISTED = 200


class InRoom(Arguments):
    room_id: RoomId = Field(description="The room's ID, such as !abc:example.org.")


class Listing(InRoom):
    start: str | None = Field(default=None, max_length=2000, description="The `next` of an earlier page.")
    direction: Literal["backwards", "forwards"] = "backwards"
    limit: int = Field(default=50, ge=1, le=MAX_LISTED)
    sender: str | None = Field(default=None, max_length=255, description="Only the messages of this user ID.")


class NewMessage(InRoom):
    body: str = Field(min_length=1, max_length=60_000, description="Plain text. It mentions nobody.")


class OneMessage(InRoom):
    event_id: EventId


def _connect(call: Call) -> AbstractContextManager["MatrixClient"]:
    from canarium.providers.matrix.client import MatrixClient

    return closing(MatrixClient(call.settings(MatrixTool), call.deadline))


def probe(call: Call) -> None:
    call.connect(_connect).user_id()


def list_chats(call: Call, _: Arguments) -> Account:
    return call.connect(_connect).account()


def list_messages(call: Call, listing: Listing) -> Page:
    forwards = listing.direction == "forwards"
    return call.connect(_connect).messages(
        listing.room_id, listing.start, forwards=forwards, limit=listing.limit, sender=listing.sender
    )


def read_message(call: Call, one: OneMessage) -> Message | None:
    return call.connect(_connect).read(one.room_id, one.event_id)


def send_message(call: Call, new: NewMessage) -> Receipt:
    # A server answers a reused transaction ID with the old receipt, and sends nothing.
    assert call.intent_id
    return call.connect(_connect).send(new.room_id, new.body, call.intent_id)


def redact_message(call: Call, one: OneMessage) -> Receipt:
    return call.connect(_connect).redact(one.room_id, one.event_id)


_descriptor = partial(
    HostActionDescriptor,
    tool_types=("matrix",),
    requirements=(
        Requirement("workspace_tool", "matrix", "A tool of this type."),
        Requirement(
            "credential_reference", "access_token", "The token of an account that has joined the room."
        ),
    ),
    probe=probe,
    setup_hint='Add a tool of type "matrix" to one of the workspace\'s profiles.',
    recovery_hint="Check the homeserver and the tool's access token.",
    documentation="docs/providers/matrix.md",
)

DESCRIPTORS = [
    _descriptor(
        id="chat.matrix.list",
        request="GET /joined_rooms",
        tool_name="matrix_list_chats",
        summary="List the Matrix rooms that the account has joined.",
        handler=list_chats,
        access=Access.READ,
    ),
    _descriptor(
        id="chat.matrix.message.list",
        request="GET /rooms/${room_id}/messages",
        tool_name="matrix_list_messages",
        summary="List one page of a Matrix room's messages, by default the newest.",
        handler=list_messages,
        arguments=Listing,
        access=Access.READ,
    ),
    _descriptor(
        id="chat.matrix.message.read",
        request="GET /rooms/${room_id}/event/${event_id}",
        tool_name="matrix_read_message",
        summary="Read a Matrix message by its event ID. Null means that the account can see no such event.",
        handler=read_message,
        arguments=OneMessage,
        access=Access.READ,
    ),
    _descriptor(
        id="chat.matrix.message.send",
        request="PUT /rooms/${room_id}/send/m.room.message",
        tool_name="matrix_send_message",
        summary="Send a text message to an unencrypted Matrix room.",
        handler=send_message,
        arguments=NewMessage,
        access=Access.WRITE,
        intent=ActionIntentContract(
            provider="matrix", recipient=lambda new: new.room_id, receipt=lambda sent: sent.event_id
        ),
    ),
    _descriptor(
        id="chat.matrix.message.redact",
        request="PUT /rooms/${room_id}/redact/${event_id}",
        tool_name="matrix_redact_message",
        summary="Redact a Matrix message.",
        handler=redact_message,
        arguments=OneMessage,
        access=Access.WRITE,
        creates=False,
    ),
]
