"""Any HTTP API, for the steps of YAML scenarios and for plugins' handlers."""

from canarium.actions.hooks import hookimpl
from canarium.providers.http.settings import HttpTool
from canarium.settings import ToolSettings


@hookimpl
def canarium_tool_types() -> dict[str, type[ToolSettings]]:
    return {"http": HttpTool}
