"""The actions that `[tools.NAME.calls]` makes of an MCP server's tools."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict

from canarium.actions.descriptors import Arguments, HostActionDescriptor, Interface, Requirement
from canarium.actions.session import Call
from canarium.actions.tools.mcp import ToolAnswer, connect
from canarium.actions.tools.mcp_settings import MappedCall, McpTool
from canarium.config.document import Config
from canarium.errors import ConfigError, Effect, InvalidArguments, Misconfigured, ToolError, effect_of_failure
from canarium.guard.shell.limits import MAX_PATH_LENGTH

if TYPE_CHECKING:
    from canarium.clients.mcp import McpToolInfo, ToolResult

_MAX_NAME_LENGTH = 64


class CallArguments(Arguments):
    """Whatever the server takes. They reach it exactly as the guard saw them."""

    model_config = ConfigDict(extra="allow")


def mapped_calls(config: Config) -> list[HostActionDescriptor]:
    """Reads only the `calls` tables, so that no command needs the secrets of a tool that it does not use."""
    descriptors = []
    for tool, table in config.tools.items():
        calls = table.get("calls", {}) if table.get("type") == "mcp" else {}
        if not (isinstance(calls, dict) and all(isinstance(each, dict) for each in calls.values())):
            message = 'give each call a table, such as `read_file = { access = "read" }`.'
            raise ConfigError(config.problem("tools", tool, "calls", message=message))
        settings = cache(partial(config.section, McpTool, "tools", tool))
        for name in calls:
            mapping = config.section(MappedCall, "tools", tool, "calls", name)
            descriptors.append(_descriptor(config, tool, settings, _Remote(name, mapping)))
    return descriptors


@dataclass(frozen=True)
class _Remote:
    """One of a server's tools."""

    name: str
    mapping: MappedCall

    def describe(self, call: Call) -> Interface:
        listed = self._listed(call)
        return Interface(listed.description or self.name, listed.input_schema, listed.annotations)

    def probe(self, call: Call) -> None:
        self._argument_names(call)

    def handle(self, call: Call, arguments: CallArguments) -> dict[str, Any]:
        given = arguments.model_extra or {}
        if self.mapping.all_marks:
            with effect_of_failure(Effect.NONE):
                known = self._argument_names(call)
            # A server may take an unlisted alias of a marked argument, which no check would have read.
            if given.keys() - known:
                raise InvalidArguments("The call has an argument that is not in the tool's input schema.")
        try:
            answer: dict[str, Any] = _whole(
                call.connect(connect).call_tool(self.name, given, explain=_as_tool_error)
            )
        except ToolError as error:
            answer = error.result
        if answer["is_error"] and not self.mapping.return_errors:
            raise ToolError(answer)
        return answer

    def _listed(self, call: Call) -> "McpToolInfo":
        if listed := call.connect(connect).find_tool(self.name):
            return listed
        raise Misconfigured(f"The server has no call {self.name!r}. Correct the tool's `calls` table.")

    def _argument_names(self, call: Call) -> set[str]:
        properties = self._listed(call).input_schema.get("properties")
        names = set(properties) if isinstance(properties, dict) else set()
        if idle := sorted(self.mapping.all_marks.keys() - names):
            raise Misconfigured(
                f"The config marks {idle[0]!r}, which is no argument of {self.name!r}, so the mark guards nothing. "
                "The call is refused until it is corrected."
            )
        return names


def _whole(result: "ToolResult") -> ToolAnswer:
    answer = ToolAnswer(text=result.text, structured=result.structured, is_error=result.is_error)
    if len(result.texts) < len(result.content):
        answer["content"] = [
            b.model_dump(mode="json", by_alias=True, exclude_none=True) for b in result.content
        ]
    return answer


def _as_tool_error(code: int, message: str) -> ToolError | None:
    """Many servers report a tool's failure as an error of the protocol."""
    from canarium.clients.mcp_session import is_servers_own

    if not is_servers_own(code, message) or code in (408, 502, 504):  # A relayed timeout is no answer.
        return None
    return ToolError(ToolAnswer(text=message, structured=None, is_error=True))


def _descriptor(
    config: Config, tool: str, settings: Callable[[], McpTool], remote: _Remote
) -> HostActionDescriptor:
    mapping, capability = remote.mapping, f"mcp.{tool}.{remote.name}"
    tool_name = mapping.name or re.sub(r"[^A-Za-z0-9_-]", "_", f"{tool}_{remote.name}")
    if len(tool_name) > _MAX_NAME_LENGTH:
        message = f"agents' tool names have {_MAX_NAME_LENGTH} characters at most. Give it a shorter `name`."
        raise ConfigError(config.problem("tools", tool, "calls", remote.name, message=message))
    # Rules name the call as the server spells it, but an action's ID has a narrower alphabet.
    action_id = ".".join(re.findall(r"[a-z0-9][a-z0-9_-]*", capability.lower()))
    return HostActionDescriptor(
        id=capability,
        action_ids=() if action_id == capability else (action_id,),
        summary=f"Call {remote.name} on the MCP server {tool}.",
        handler=remote.handle,
        access=mapping.access,
        arguments=CallArguments,
        tool_name=tool_name,
        tool_types=("mcp",),
        tool=tool,
        marks=mapping.all_marks,
        folder=lambda arguments: _folders(settings(), mapping, arguments),
        describe=remote.describe,
        probe=remote.probe,
        requirements=(Requirement("workspace_tool", tool, "An MCP server."),),
        setup_hint=f"List the tool {tool} in one of the workspace's profiles.",
        recovery_hint="Check that the server starts, and that it has this call and its marked arguments.",
        documentation="docs/mcp-servers.md",
    )


def _folders(settings: McpTool, mapping: MappedCall, arguments: CallArguments) -> list[Path]:
    folders = [settings.folder] if settings.folder else _likely_folders(settings)
    chosen = (arguments.model_extra or {}).get(mapping.folder_argument or "")
    if chosen is None:
        return folders
    if not isinstance(chosen, str) or "\0" in chosen or len(chosen) > MAX_PATH_LENGTH:
        raise InvalidArguments("The working directory is not a path.")
    return list(dict.fromkeys(folder / _expanded(chosen) for folder in folders))


def _likely_folders(settings: McpTool) -> list[Path]:
    """No message of the protocol says, but servers use their working directory or a root on their command line."""
    words = [word.partition("=")[2] if word.startswith("-") else word for word in settings.command[1:]]
    named = (settings.cwd / _expanded(word) for word in words if word)
    return list(dict.fromkeys([settings.cwd, *filter(os.path.isdir, named)]))


def _expanded(path: str) -> str:
    return os.path.expanduser(path)  # noqa: PTH111 - pathlib's raises for "~" and an unknown user.
