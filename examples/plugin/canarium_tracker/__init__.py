"""The hooks. Every `canarium` command imports this, so the HTTP client loads only when an action is called."""

from canarium import ActionSpec, HostActionDescriptor, Scenario, ToolSettings, hookimpl, specs_for
from canarium_tracker.actions import DESCRIPTORS, TrackerTool
from canarium_tracker.scenario import IssueRoundTrip


@hookimpl
def canarium_tool_types() -> dict[str, type[ToolSettings]]:
    return {"tracker": TrackerTool}


@hookimpl
def canarium_action_specs() -> list[ActionSpec]:
    return specs_for(DESCRIPTORS, owner="canarium-tracker", scenario=IssueRoundTrip.id)


@hookimpl
def canarium_descriptors() -> list[HostActionDescriptor]:
    return DESCRIPTORS


@hookimpl
def canarium_scenarios() -> list[type[Scenario]]:
    return [IssueRoundTrip]
