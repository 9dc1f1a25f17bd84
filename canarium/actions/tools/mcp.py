from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from canarium.actions.session import Call
from canarium.actions.tools.mcp_settings import McpTool

if TYPE_CHECKING:
    from canarium.clients.mcp import McpClient

_LOST = "The session with the server is over, and any state in it is lost. The next call starts a new one."


class ToolAnswer(dict[str, Any]):
    """A mapped call's result: `text`, `structured`, `is_error` and, unless it is all text, its `content` blocks."""


@contextmanager
def connect(call: Call) -> Iterator["McpClient"]:
    """The factory for `call.connect`, which keeps one MCP session per tool."""
    from canarium.clients.mcp import McpClient

    tool, servers = call.settings(McpTool), call.session.servers
    if tool.url:
        client = McpClient.http(tool.url, call.deadline, headers=_revealed(tool.headers), tls=tool.tls())
    else:
        client = McpClient.stdio(tool.command, call.deadline, env=_revealed(tool.env), cwd=tool.cwd)
    if servers is None:
        with client:
            yield client
        return
    session = servers.session(str(call.tool_id), tool.address, client.session, call.deadline)
    yield McpClient(session, call.deadline)
    if session.is_lost:
        call.session.remarks.append(_LOST)
        servers.forget_trail(str(call.tool_id))


def _revealed(secrets: Mapping[str, SecretStr]) -> dict[str, str]:
    return {name: secret.get_secret_value() for name, secret in secrets.items()}
