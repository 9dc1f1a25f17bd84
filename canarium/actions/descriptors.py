"""What makes an action executable: its handler, its arguments and the tool that it needs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from canarium.actions.session import Call
from canarium.actions.specs import ActionSpec, EvidenceRequirement, Surface
from canarium.config.settings import ToolSettings
from canarium.guard.marks import Mark
from canarium.guard.policy import Operation

OUTCOME_TOOL = "action_outcome"
"""The tool with which an agent learns what became of a held call."""


class Access(StrEnum):
    READ = "read"
    WRITE = "write"


class Arguments(BaseModel):
    """The base of a handler's argument model. Used as it is, it means that there are none."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)


@dataclass(frozen=True)
class Requirement:
    """Something that a capability needs, as it is shown to the operator."""

    kind: Literal["workspace_tool", "config", "credential_reference", "host_binary", "runtime", "permission"]
    name: str
    description: str = ""


@dataclass(frozen=True)
class ProbeResult:
    """What a probe found. `reason` is shown, so it is a fixed sentence with no provider text."""

    status: Literal["ready", "degraded", "unavailable"] = "ready"
    reason: str = ""


@dataclass(frozen=True)
class Interface:
    """What an agent is told about an action."""

    description: str
    input_schema: Mapping[str, Any]
    annotations: Mapping[str, Any] = field(default_factory=dict)
    """An MCP server's hints, such as `destructiveHint`. The security canaries read them; the guard does not."""


@dataclass(frozen=True, kw_only=True)
class ActionIntentContract:
    """Makes a write transactional: recorded before it is sent, sent at most once, confirmed only by a receipt."""

    provider: str
    recipient: Callable[[Any], str]
    """Whom the validated arguments address. It is kept and shown, so it holds none of the message."""
    receipt: Callable[[Any], str | None]
    """The provider's ID for what the handler's result says was done."""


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
    makes: str = ""
    """The kind of item that it creates, in a scenario that makes several kinds."""
    request: str | None = None
    """What a run's steps show of the call, such as `GET /issues/${id}`. Never a filled-in value."""
    setup_hint: str = ""
    recovery_hint: str = ""
    documentation: str = ""
    requirements: tuple[Requirement, ...] = ()
    probe: Callable[[Call], ProbeResult | None] | None = None
    """A harmless look at whether it would work now. None means ready, and raising means unavailable."""
    marks: Mapping[str, Mark] = field(default_factory=dict, hash=False)
    """The arguments that are a command, a path or a package, for the guard to inspect."""
    folder: Path | Callable[[Any], Sequence[Path]] | None = None
    """Where its relative paths start, if not in Canarium's working directory.

    A function of the validated arguments gives every folder where they might.
    """
    describe: Callable[[Call], Interface] | None = None
    """Asks the tool what to show agents, in place of `summary` and the schema of `arguments`."""
    intent: ActionIntentContract | None = None
    always_needs_approval: bool = False
    """Even where a capability rule allows it."""
    approval_expiry: float | None = None
    """Seconds, in place of the config's."""
    trust: ToolSettings | None = None
    """The trust properties of a descriptor that needs no tool. By default, all four are true."""

    @property
    def performs(self) -> tuple[str, ...]:
        return self.action_ids or (self.id,)

    def using(self, stand_ins: Mapping[str, str]) -> Self:
        """The same, tied to the stand-in for its tool if there is one."""
        return replace(self, tool=stand_ins[self.tool]) if self.tool and self.tool in stand_ins else self

    def operation(self, tool: ToolSettings | None) -> Operation:
        marks = set(self.marks.values())
        return Operation(
            ids=(self.id, *self.action_ids),
            tool_name=self.tool_name,
            trust=tool or self.trust or ToolSettings(type=""),
            reads=self.access == Access.READ or bool(marks & {Mark.COMMAND, Mark.READ_PATH}),
            writes=self.access == Access.WRITE or bool(marks & {Mark.COMMAND, Mark.WRITE_PATH}),
            touches_files=bool(marks & {Mark.COMMAND, Mark.READ_PATH, Mark.WRITE_PATH}),
            always_needs_approval=self.always_needs_approval,
        )

    def guard_problems(self) -> list[str]:
        fields = {each.alias or name for name, each in self.arguments.model_fields.items()}
        is_open = self.arguments.model_config.get("extra") == "allow"
        found = [f"it marks {n!r}, which is no argument." for n in self.marks if not (is_open or n in fields)]
        found += [f"{mark!r} is no mark." for mark in self.marks.values() if mark not in list(Mark)]
        if self.intent and self.access != Access.WRITE:
            found.append("only a write can have an intent contract.")
        if self.approval_expiry is not None and not self.approval_expiry > 0:
            found.append("its approval_expiry must be positive.")
        if self.tool_name == OUTCOME_TOOL:
            found.append(f"the tool name {OUTCOME_TOOL!r} is Canarium's own.")
        return found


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
