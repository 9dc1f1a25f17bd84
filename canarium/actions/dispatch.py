"""The one path by which any action is called, by a canary or by an agent."""

import traceback
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from canarium.actions.catalog import Catalog
from canarium.actions.descriptors import Access, HostActionDescriptor
from canarium.actions.session import Call, Session
from canarium.actions.toolbox import Toolbox
from canarium.config import Config
from canarium.errors import ActionError, InternalError, InvalidArguments

AroundWrite = Callable[[HostActionDescriptor], AbstractContextManager[object]]


@dataclass(frozen=True, kw_only=True)
class Caller:
    """On whose behalf a call is made."""

    profiles: tuple[str, ...]
    standing_approval: frozenset[str] = frozenset()
    """The descriptors that the operator approved in advance, by selecting a scenario."""
    tag: str | None = None
    """The tag of the canary run that is calling."""


@dataclass(frozen=True)
class Dispatcher:
    config: Config
    catalog: Catalog
    tools: Toolbox

    def authorize(self, caller: Caller, descriptor_id: str, tool: str | None = None) -> None:
        """Raise if this call would be denied whatever its arguments."""
        self.tools.choose(self._descriptor(descriptor_id), caller.profiles, tool)

    def call(
        self,
        caller: Caller,
        session: Session,
        descriptor_id: str,
        arguments: Mapping[str, object],
        *,
        tool: str | None = None,
        around_write: AroundWrite = nullcontext,
    ) -> object:
        """Perform one action. `around_write` is entered at the last moment before a write's handler runs."""
        descriptor = self._descriptor(descriptor_id)
        tool = self.tools.choose(descriptor, caller.profiles, tool)
        parsed = _parse(descriptor, arguments)
        call = Call(session, tool, self.tools[tool] if tool else None, self.config.state_dir)
        session.deadline.remaining()
        with around_write(descriptor) if descriptor.access == Access.WRITE else nullcontext():
            return _handle(descriptor, call, parsed)

    def _descriptor(self, descriptor_id: str) -> HostActionDescriptor:
        if descriptor_id not in self.catalog.descriptors:
            raise InvalidArguments("There is no such action.", detail=descriptor_id)
        return self.catalog.descriptors[descriptor_id]


def _parse(descriptor: HostActionDescriptor, arguments: Mapping[str, object]) -> BaseModel:
    try:
        return descriptor.arguments.model_validate(arguments)
    except ValidationError as error:
        raise InvalidArguments(detail=str(error)) from None


def _handle(descriptor: HostActionDescriptor, call: Call, arguments: BaseModel) -> object:
    try:
        with call.session.sockets.until(call.deadline):
            return descriptor.handler(call, arguments)
    except ActionError:
        raise
    except Exception:
        # A library's exception may quote a URL or a reply, so it goes no further than `detail`.
        raise InternalError(detail=traceback.format_exc()) from None
