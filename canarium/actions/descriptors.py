"""What makes an action executable: its handler, its arguments and the tool that it needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict

from canarium.actions.session import Call
from canarium.actions.specs import ActionSpec, EvidenceRequirement, Surface


class Access(StrEnum):
    READ = "read"
    WRITE = "write"


class Arguments(BaseModel):
    """The base of a handler's argument model. Used as it is, it means that there are none."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)


@dataclass(frozen=True, kw_only=True)
class HostActionDescriptor:
    """Binds a handler to a capability.

    The handler gets a `Call` and an instance of `arguments`, returns Pydantic models or plain values, and
    raises an `ActionError` on failure. A write handler sends its write once.
    """

    id: str
    """The capability's ID: what `run.call` and policy rules name."""
    summary: str
    handler: Callable[[Call, Any], object]
    access: Access
    arguments: type[BaseModel] = Arguments
    action_ids: tuple[str, ...] = ()
    """The actions that a successful call performs. By default, the one with the same ID."""
    tool_name: str | None = None
    """The name under which agents see it. Without one, only scenarios can call it."""
    tool_types: tuple[str, ...] = ()
    """The `type` of the `[tools.NAME]` tables that it works with. Empty if it needs no tool."""
    tool: str | None = None
    """The one configured tool that it always uses, if it is tied to one."""
    creates: bool = True
    """False for a write that only changes or removes something that is already there."""
    setup_hint: str = ""
    recovery_hint: str = ""
    documentation: str = ""

    @property
    def performs(self) -> tuple[str, ...]:
        return self.action_ids or (self.id,)


def specs_for(
    descriptors: Iterable[HostActionDescriptor], *, owner: str, scenario: str | None = None
) -> list[ActionSpec]:
    """An `ActionSpec` for each action of these descriptors, all proven by `scenario` if one is named."""
    return [
        ActionSpec(
            id=action_id,
            owner=owner,
            summary=descriptor.summary,
            test_requirement=(
                EvidenceRequirement.HERMETIC_AND_AGENTIC if scenario else EvidenceRequirement.HERMETIC
            ),
            canary_scenario=scenario,
            surfaces=(Surface(descriptor.tool_name),) if descriptor.tool_name else (),
        )
        for descriptor in descriptors
        for action_id in descriptor.performs
    ]
