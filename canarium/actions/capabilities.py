"""How a capability stands in a workspace. A snapshot informs people: dispatch never reads one."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, Field


class State(StrEnum):
    """In order of precedence."""

    UNCONFIGURED = "unconfigured"
    DENIED_BY_POLICY = "denied_by_policy"
    UNAVAILABLE = "unavailable"
    DEGRADED = "degraded"
    NOT_ESTABLISHED = "not_established"
    READY = "ready"


@dataclass(frozen=True)
class Finding:
    """What one source (the policy, a probe, a canary) says. The reason must be safe to show."""

    state: State
    reason: str


class Need(BaseModel):
    kind: str
    name: str
    description: str


class Capability(BaseModel):
    id: str
    kind: str = Field(description="`read` or `write`.")
    owner: str
    origin: str = Field(description="The plugin that contributed it.")
    summary: str
    action_ids: list[str]
    tools: list[str] = Field(description="The workspace's tools that serve it.")
    requirements: list[Need]
    setup_hint: str
    recovery_hint: str
    documentation: str
    status: State
    reason: str
    approval_required: bool
    cop_review_required: bool
    canary_scenarios: list[str]


class Snapshot(BaseModel):
    workspace: str
    generated_at: datetime
    summary: dict[State, int]
    capabilities: list[Capability]


class Capabilities(BaseModel):
    summary: dict[State, int]
    workspaces: list[Snapshot]


def decide(findings: Iterable[Finding]) -> Finding:
    """The first state that any finding matches, with the reasons of all that match it."""
    found = list(dict.fromkeys(findings))
    state = min((finding.state for finding in found), key=list(State).index, default=State.READY)
    reasons = [finding.reason for finding in found if finding.state is state]
    return Finding(state, " ".join(reasons) or "It is enabled, and has no probe or canary.")


def tally(capabilities: Iterable[Capability]) -> dict[State, int]:
    counts = Counter(capability.status for capability in capabilities)
    return {state: counts[state] for state in State}
