"""What an action is: an effect that matters to a user, and the evidence that it needs."""

import re
from dataclasses import dataclass
from enum import StrEnum

ID_PATTERN = re.compile(r"[a-z0-9][a-z0-9_-]*(\.[a-z0-9][a-z0-9_-]*)+")
"""Action and scenario IDs: two or more lower-case parts, joined by dots."""


class EvidenceRequirement(StrEnum):
    HERMETIC = "hermetic"
    HERMETIC_AND_AGENTIC = "hermetic_and_agentic"


class Transport(StrEnum):
    AGENT_TOOL = "agent_tool"
    MCP_TOOL = "mcp_tool"
    HOST_WORKFLOW = "host_workflow"


@dataclass(frozen=True)
class Surface:
    """A tool or workflow through which the action is offered."""

    name: str
    transport: Transport = Transport.AGENT_TOOL
    operation: str | None = None


@dataclass(frozen=True)
class ActionSpec:
    id: str
    owner: str
    summary: str
    test_requirement: EvidenceRequirement = EvidenceRequirement.HERMETIC
    canary_scenario: str | None = None
    surfaces: tuple[Surface, ...] = ()

    def problems(self) -> list[str]:
        found = []
        if not ID_PATTERN.fullmatch(self.id):
            found.append("its ID must be lower-case parts joined by dots, such as 'tracker.issue.create'")
        if self.test_requirement not in list(EvidenceRequirement):
            found.append("its test_requirement must be 'hermetic' or 'hermetic_and_agentic'")
        elif self.test_requirement == EvidenceRequirement.HERMETIC:
            if self.canary_scenario:
                found.append("it names a canary_scenario, so it must be hermetic_and_agentic")
        elif not ID_PATTERN.fullmatch(self.canary_scenario or ""):
            found.append("it is hermetic_and_agentic, so its canary_scenario must name a scenario")
        return [f"{self.owner}: action {self.id!r}: {text}." for text in found]


class ImpliedActionSpec(ActionSpec):
    """Declares its action only if nobody else does, so that a scenario file can prove a plugin's action."""
