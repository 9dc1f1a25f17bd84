"""A synchronous MCP client that is bounded in time and size, never resends and leaves no process behind."""

import base64
import ssl
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from mcp import Client, types
from pydantic import JsonValue

from canarium.clients.deadline import Deadline
from canarium.clients.decoding import MAX_REPLY_BYTES, TOO_LARGE
from canarium.clients.mcp_session import Explain as Explain
from canarium.clients.mcp_session import McpSession
from canarium.clients.mcp_transports import Http, Stdio
from canarium.errors import Effect, ProviderError, UnexpectedReply

MAX_PAGES = 1000

PageT = TypeVar("PageT", bound=types.PaginatedResult)


@dataclass(frozen=True)
class McpToolInfo:
    name: str
    description: str
    input_schema: Mapping[str, JsonValue]
    annotations: Mapping[str, JsonValue]
    """As the protocol spells them, such as `readOnlyHint`."""
    output_schema: Mapping[str, JsonValue] = field(default_factory=dict)

    @property
    def read_only(self) -> bool:
        return self.annotations.get("readOnlyHint") is True


@dataclass(frozen=True)
class ToolResult:
    is_error: bool
    content: Sequence[types.ContentBlock] = field(repr=False)
    structured: JsonValue = field(repr=False)

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(block.text for block in self.content if isinstance(block, types.TextContent))

    @property
    def text(self) -> str:
        return "\n".join(self.texts)

    def ok(self) -> Self:
        """Refuse a tool error. It says nothing of what the tool did, so its effect is unknown."""
        if self.is_error:
            raise ProviderError(detail=self.text)
        return self


@dataclass(frozen=True)
class ResourceInfo:
    uri: str
    name: str
    mime_type: str | None


@dataclass(frozen=True)
class ResourceContent:
    mime_type: str | None
    data: bytes = field(repr=False)


class McpClient:
    """Made by `stdio` or `http`. A `with` block opens its session and ends it."""

    def __init__(self, session: McpSession, deadline: Deadline, max_bytes: int = MAX_REPLY_BYTES) -> None:
        self.session = session
        self._deadline = deadline
        self._max_bytes = max_bytes

    @classmethod
    def stdio(
        cls,
        command: Sequence[str],
        deadline: Deadline,
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> Self:
        """Start a server. Beside `env`, it inherits only HOME, LOGNAME, PATH, SHELL, TERM and USER."""
        return cls(McpSession(Stdio(command, env or {}, cwd, max_bytes)), deadline, max_bytes)

    @classmethod
    def http(
        cls,
        url: str,
        deadline: Deadline,
        *,
        headers: Mapping[str, str] | None = None,
        tls: ssl.SSLContext | None = None,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> Self:
        return cls(McpSession(Http(url, headers or {}, max_bytes, tls)), deadline, max_bytes)

    def __enter__(self) -> Self:
        self.session.open(self._deadline)
        return self

    def __exit__(self, *_: object) -> None:
        self.session.close(politely=self._deadline.left > 0)

    def list_tools(self) -> list[McpToolInfo]:
        """Every tool, from all pages. The server is asked again only once it says that they have changed."""
        return [_info(tool) for tool in self._tools()]

    def find_tool(self, name: str) -> McpToolInfo | None:
        return next((_info(tool) for tool in self._tools() if tool.name == name), None)

    def list_resources(self, *, explain: Explain | None = None) -> list[ResourceInfo]:
        """Every resource, from all pages."""
        return [
            ResourceInfo(str(resource.uri), resource.name, resource.mime_type)
            for page in self._pages(lambda client, cursor: client.list_resources(cursor=cursor), explain)
            for resource in page.resources
        ]

    def call_tool(
        self, name: str, arguments: Mapping[str, Any] | None = None, *, explain: Explain | None = None
    ) -> ToolResult:
        """Call a tool once. A tool's own error is returned; see `ToolResult.ok`."""
        result = self.session.request(
            lambda client: client.call_tool(name, dict(arguments or {})), self._deadline, explain
        )
        return ToolResult(bool(result.is_error), result.content, result.structured_content)

    def read_resource(self, uri: str, *, explain: Explain | None = None) -> list[ResourceContent]:
        async def read(client: Client) -> list[ResourceContent]:
            return [
                ResourceContent(
                    part.mime_type,
                    part.text.encode()
                    if isinstance(part, types.TextResourceContents)
                    else base64.b64decode(part.blob),
                )
                for part in (await client.read_resource(uri)).contents
            ]

        return self.session.request(read, self._deadline, explain)

    def _tools(self) -> list[types.Tool]:
        if (tools := self.session.tools) is None:
            pages = self._pages(lambda client, cursor: client.list_tools(cursor=cursor))
            tools = self.session.tools = [tool for page in pages for tool in page.tools]
        return tools

    def _pages(
        self, ask: Callable[[Client, str | None], Awaitable[PageT]], explain: Explain | None = None
    ) -> Iterator[PageT]:
        cursor: str | None = None
        size, seen = 0, set[str]()
        for _ in range(MAX_PAGES):
            question = partial(lambda cursor, client: ask(client, cursor), cursor)
            # An empty cursor is a cursor. But some servers mean "no more" by it, and refuse it or start again.
            try:
                page: PageT = self.session.request(question, self._deadline, explain)
            except ProviderError as error:
                if cursor == "" and error.effect is Effect.FINAL:
                    return
                raise
            if (text := page.model_dump_json()) in seen and cursor == "":
                return
            seen.add(text)
            if (size := size + len(text)) > self._max_bytes:
                break
            yield page
            if (cursor := page.next_cursor) is None:
                return
        raise UnexpectedReply(TOO_LARGE)


def _info(tool: types.Tool) -> McpToolInfo:
    annotations = tool.annotations.model_dump(by_alias=True, exclude_none=True) if tool.annotations else {}
    return McpToolInfo(
        tool.name, tool.description or "", tool.input_schema, annotations, tool.output_schema or {}
    )
