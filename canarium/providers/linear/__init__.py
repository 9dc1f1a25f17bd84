"""Issues and workspace todos on Linear."""

from canarium.actions.descriptors import HostActionDescriptor, specs_for
from canarium.actions.hookimpl import hookimpl
from canarium.actions.specs import ActionSpec
from canarium.config.settings import ToolSettings
from canarium.providers.linear.actions import DESCRIPTORS, FOR_CLEANUP
from canarium.providers.linear.scenario import LinearRoundTrip
from canarium.providers.linear.settings import LinearTool
from canarium.scenarios.contract import Scenario


@hookimpl
def canarium_tool_types() -> dict[str, type[ToolSettings]]:
    return {"linear": LinearTool}


@hookimpl
def canarium_action_specs() -> list[ActionSpec]:
    return specs_for(DESCRIPTORS, owner="linear", scenario=LinearRoundTrip.id)


@hookimpl
def canarium_descriptors() -> list[HostActionDescriptor]:
    return [*DESCRIPTORS, *FOR_CLEANUP]


@hookimpl
def canarium_scenarios() -> list[type[Scenario]]:
    return [LinearRoundTrip]
