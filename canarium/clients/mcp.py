"""A synchronous MCP client that is bounded in time and size, never resends and leaves no process behind."""

import base64
import concurrent.futures
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import anyio
from anyio.from_thread import start_blocking_portal
from mcp import Client, types
from mcp.shared.exceptions import MCPError
from pydantic import JsonValue

from canarium.clients.deadline import Deadline
from canarium.clients.logs import silence
from canarium.clients.mcp_transports import TOO_LARGE, Http, Stdio, Transport
from canarium.clients.statuses import error_for_status
from canarium.errors import (
    ActionError,
    Effect,
    ProviderError,
    UnexpectedReply,
    Unreachable,
    effect_of_failure,
)

MAX_REPLY_BYTES = 32 * 1024 * 1024
MAX_PAGES = 1000

ResultT = TypeVar("ResultT")
PageT = TypeVar("PageT", bound=types.PaginatedResult)
Explain = Callable[[int, str], ActionError | None]
"""Names the failure behind a JSON-RPC error's code and message, for a caller that knows the server."""


@dataclass(frozen=True)
class McpToolInfo:
    name: str
    description: str
    input_schema: Mapping[str, JsonValue]
    annotations: Mapping[str, JsonValue]
    """As the protocol spells them, such as `readOnlyHint`."""

    @property
    def read_only(self) -> bool:
        return self.annotations.get("readOnlyHint") is True


@dataclass(frozen=True)
class ToolResult:
    is_error: bool
    texts: tuple[str, ...] = field(repr=False)
    structured: JsonValue = field(repr=False)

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
    """One session, made by `stdio` or `http`, opened by a `with` block and used for one call at a time.

    A timeout or a cancel ends the session, so that the server cannot act after its caller has given up.
    """

    def __init__(self, transport: Transport, deadline: Deadline, max_bytes: int) -> None:
        self._transport = transport
        self._deadline = deadline
        self._max_bytes = max_bytes
        self._open = ExitStack()
        self._client: Client | None = None
        self._tools: list[McpToolInfo] | None = None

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
        return cls(Stdio(command, env or {}, cwd, max_bytes), deadline, max_bytes)

    @classmethod
    def http(
        cls,
        url: str,
        deadline: Deadline,
        *,
        headers: Mapping[str, str] | None = None,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> Self:
        return cls(Http(url, headers or {}, max_bytes), deadline, max_bytes)

    def __enter__(self) -> Self:
        silence("mcp", "client", "httpx2", "httpcore2")
        self._deadline.remaining()
        self._portal = self._open.enter_context(start_blocking_portal(name="canarium-mcp"))
        try:
            self._closing = self._portal.call(anyio.Event)
            connected: concurrent.futures.Future[Client] = concurrent.futures.Future()
            self._session = self._portal.start_task_soon(self._hold, connected)
            self._open.callback(self._hang_up)
            with effect_of_failure(Effect.NONE):
                self._client = self._wait(connected)
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.close()
        self._client = None

    def list_tools(self) -> list[McpToolInfo]:
        """Every tool, from all pages. The server is asked once in a session."""
        if self._tools is None:
            self._tools = [
                McpToolInfo(
                    tool.name,
                    tool.description or "",
                    tool.input_schema,
                    tool.annotations.model_dump(by_alias=True, exclude_none=True) if tool.annotations else {},
                )
                for page in self._pages(lambda client, cursor: client.list_tools(cursor=cursor))
                for tool in page.tools
            ]
        return list(self._tools)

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
        result = self._request(lambda client: client.call_tool(name, dict(arguments or {})), explain)
        texts = tuple(block.text for block in result.content if isinstance(block, types.TextContent))
        return ToolResult(bool(result.is_error), texts, result.structured_content)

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

        return self._request(read, explain)

    def _pages(
        self, ask: Callable[[Client, str | None], Awaitable[PageT]], explain: Explain | None = None
    ) -> Iterator[PageT]:
        cursor, size = None, 0
        for _ in range(MAX_PAGES):
            page = self._request(partial(lambda cursor, client: ask(client, cursor), cursor), explain)
            if (size := size + len(page.model_dump_json())) > self._max_bytes:
                break
            yield page
            if not (cursor := page.next_cursor):
                return
        raise UnexpectedReply(TOO_LARGE)

    async def _hold(self, connected: "concurrent.futures.Future[Client]") -> None:
        # The SDK's task groups must be entered and left by one task.
        try:
            async with Client(self._transport.open(), cache=None, validate_tool_results=False) as client:
                if connected.set_running_or_notify_cancel():
                    connected.set_result(client)
                    await self._closing.wait()
        except Exception as error:
            if not connected.done() and connected.set_running_or_notify_cancel():
                connected.set_exception(error)

    def _hang_up(self) -> None:
        if self._client and self._deadline.left > 0:
            self._portal.call(self._closing.set)
            concurrent.futures.wait([self._session], timeout=2)
        # The portal then waits for the task, whose shielded end stops the server's processes.
        self._session.cancel()

    def _request(
        self, ask: Callable[[Client], Awaitable[ResultT]], explain: Explain | None = None
    ) -> ResultT:
        with effect_of_failure(Effect.NONE):
            self._deadline.remaining()
            if self._client is None or self._session.done():
                raise Unreachable("The session with the MCP server has ended.")
        return self._wait(self._portal.start_task_soon(ask, self._client), explain)

    def _wait(self, future: "concurrent.futures.Future[ResultT]", explain: Explain | None = None) -> ResultT:
        try:
            with self._deadline.watch(future.cancel):
                return future.result()
        except BaseException as error:
            if future.cancel():
                self._client = None
                self.close()
            if not isinstance(error, Exception):
                raise
            self._deadline.remaining()
            raise self._translate(error, explain) from None

    def _translate(self, error: BaseException, explain: Explain | None) -> ActionError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ActionError):
            return error
        if known := self._transport.explain(error):
            return known
        if not isinstance(error, MCPError):
            return UnexpectedReply(detail=repr(error))
        detail = f"MCP error {error.code}: {error.message}"
        if explain and (known := explain(error.code, error.message)):
            return known
        if error.code == types.CONNECTION_CLOSED:
            return Unreachable(detail=detail)
        if error.code in (types.PARSE_ERROR, types.INVALID_REQUEST):
            return UnexpectedReply(detail=detail)
        if 400 <= error.code < 600:
            # A status that the server relays may come from the second of a tool's several requests.
            return type(error_for_status(error.code))(detail=detail)
        rejected = error.code in (types.METHOD_NOT_FOUND, types.INVALID_PARAMS)
        return ProviderError(detail=detail, effect=Effect.FINAL if rejected else Effect.UNKNOWN)
