"""The MCP sessions that last as long as an agent's connection, since servers keep state between calls."""

import threading
from collections.abc import Container
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from canarium.clients.deadline import Deadline
from canarium.errors import TimedOut
from canarium.guard.trail import Trail

if TYPE_CHECKING:
    from canarium.clients.mcp_session import McpSession


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    session: "McpSession | None" = None
    address: object = field(default=None, repr=False)

    def empty(self) -> None:
        session, self.session = self.session, None
        if session:
            session.close()


class Servers:
    """One session for each tool, opened on first use. Can be shared between threads."""

    def __init__(self) -> None:
        self._slots: dict[str, _Slot] = {}
        self._trails: dict[str, Trail] = {}

    def trail(self, tool: str) -> Trail:
        """Where the commands sent to the tool may have left its shell."""
        return self._trails.setdefault(tool, Trail())

    def forget_trail(self, tool: str) -> None:
        self._trails.pop(tool, None)

    def session(self, tool: str, address: object, spare: "McpSession", deadline: Deadline) -> "McpSession":
        """The tool's session. `spare` is opened in its place if it has none, or one to another address."""
        slot = self._slots.setdefault(tool, _Slot())
        if not slot.lock.acquire(timeout=deadline.remaining()):
            raise TimedOut
        try:
            if slot.session is None or slot.session.is_lost or slot.address != address:
                slot.empty()
                spare.open(deadline)
                slot.session, slot.address = spare, address
            return slot.session
        finally:
            slot.lock.release()

    def keep_only(self, tools: Container[str]) -> None:
        for tool, slot in list(self._slots.items()):
            if tool not in tools:
                with slot.lock:
                    slot.empty()
                self.forget_trail(tool)

    def close(self) -> None:
        self.keep_only(())
