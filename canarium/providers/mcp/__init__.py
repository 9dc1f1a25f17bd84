"""Any MCP server, over stdio or streamable HTTP."""

from canarium.actions.hooks import hookimpl
from canarium.providers.mcp.connection import connect
from canarium.providers.mcp.settings import McpTool
from canarium.settings import ToolSettings

__all__ = ["McpTool", "connect"]


@hookimpl
def canarium_tool_types() -> dict[str, type[ToolSettings]]:
    return {"mcp": McpTool}
