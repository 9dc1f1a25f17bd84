"""Any MCP server, over stdio or streamable HTTP."""

from canarium.actions.descriptors import HostActionDescriptor, specs_for
from canarium.actions.hooks import hookimpl
from canarium.actions.specs import ActionSpec
from canarium.config import Config
from canarium.providers.mcp.calls import mapped_calls
from canarium.providers.mcp.connection import connect
from canarium.providers.mcp.settings import McpTool
from canarium.settings import ToolSettings

__all__ = ["McpTool", "connect"]


@hookimpl
def canarium_tool_types() -> dict[str, type[ToolSettings]]:
    return {"mcp": McpTool}


@hookimpl
def canarium_descriptors(config: Config | None) -> list[HostActionDescriptor]:
    return mapped_calls(config) if config else []


@hookimpl
def canarium_action_specs(config: Config | None) -> list[ActionSpec]:
    return specs_for(canarium_descriptors(config), owner="mcp")
