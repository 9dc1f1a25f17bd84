"""What agents are told about actions, including those that only their tool can describe."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from canarium.actions.descriptors import HostActionDescriptor, Interface
from canarium.actions.dispatch import Dispatcher
from canarium.actions.servers import Servers
from canarium.actions.session import Call, Session
from canarium.clients.deadline import Deadline
from canarium.errors import ActionError, ConfigError, InternalError, TimedOut

DESCRIBE_SECONDS = 20

_BAD_TABLE = "Its table is wrong, or lacks a secret on this machine. Run `canarium check`."


class Interfaces:
    """Keeps a tool's answers until the config changes. A tool that gives none is asked again next time."""

    def __init__(self, servers: Servers, deadline: Deadline | None = None) -> None:
        """`deadline` is for a caller that can wait longer than an agent would."""
        self._servers, self._deadline = servers, deadline
        self._lock = threading.Lock()
        self._dispatcher: Dispatcher | None = None
        self._described: dict[str, Interface] = {}
        self._troubles: dict[str, str] = {}

    def of(
        self, dispatcher: Dispatcher, usable: Sequence[tuple[HostActionDescriptor, Sequence[str]]]
    ) -> dict[str, Interface]:
        """By descriptor ID. Each descriptor comes with the tools that serve it."""
        with self._lock:
            if dispatcher is not self._dispatcher:
                self._dispatcher, self._described = dispatcher, {}
            by_tool: dict[str | None, list[HostActionDescriptor]] = {}
            for descriptor, tools in usable:
                if descriptor.describe and descriptor.id not in self._described:
                    by_tool.setdefault(tools[0] if tools else None, []).append(descriptor)
            with ThreadPoolExecutor(8, "canarium-describe") as pool:
                for found in pool.map(partial(self._ask, dispatcher), by_tool, by_tool.values()):
                    self._described |= found
            return {
                each.id: self._described.get(each.id)
                or Interface(each.summary, each.arguments.model_json_schema())
                for each, _ in usable
            }

    def trouble(self, descriptor: HostActionDescriptor) -> str:
        """Why `of` gave a stand-in for the tool's own words, as a hint. Empty if it did not."""
        if not descriptor.describe or descriptor.id in self._described:
            return ""
        return self._troubles.get(descriptor.id, TimedOut.hint)

    def _ask(
        self, dispatcher: Dispatcher, tool: str | None, descriptors: list[HostActionDescriptor]
    ) -> dict[str, Interface]:
        found, config = {}, dispatcher.config
        deadline = (self._deadline or Deadline(DESCRIBE_SECONDS)).within(config.guard.call_timeout)
        # One tool that is down must not empty the list. A call to it will say what is wrong.
        with suppress(TimedOut), Session(deadline, self._servers) as session, session.sockets.until(deadline):
            for descriptor in descriptors:
                try:
                    assert descriptor.describe
                    call = Call(session, tool, dispatcher.tools[tool] if tool else None, config.state_dir)
                    found[descriptor.id] = descriptor.describe(call)
                except ActionError as error:
                    self._troubles[descriptor.id] = error.hint
                except Exception as error:  # Its own text may quote the config or a reply.
                    is_config = isinstance(error, ConfigError)
                    self._troubles[descriptor.id] = _BAD_TABLE if is_config else InternalError.hint
        return found
