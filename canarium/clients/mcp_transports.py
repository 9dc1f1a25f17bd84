"""The two ways to reach an MCP server. Each knows more about a failure than the SDK passes on."""

import os
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from canarium.clients import mcp_keeper
from canarium.clients.process_tree import keeper_command
from canarium.clients.statuses import error_for_status
from canarium.errors import ActionError, Effect, Misconfigured, UnexpectedReply, Unreachable
from canarium.ports import is_loopback

TOO_LARGE = "The reply is larger than Canarium accepts."


class Transport(Protocol):
    def open(self) -> AbstractAsyncContextManager[Any]: ...

    def explain(self, error: BaseException) -> ActionError | None:
        """Why the latest request failed, if the cause lies below the protocol."""


@dataclass(repr=False)
class Stdio:
    command: Sequence[str]
    env: Mapping[str, str]
    cwd: Path | None
    max_bytes: int
    _log: int | None = field(default=None, init=False)
    _last_words: bytes = field(default=b"", init=False)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        python, *keeper = keeper_command(mcp_keeper.__name__, str(os.getpid()), str(self.max_bytes))
        parameters = StdioServerParameters(
            command=python, args=[*keeper, *self.command], env=dict(self.env), cwd=self.cwd
        )
        with tempfile.TemporaryFile("w+") as log:
            self._log = log.fileno()
            try:
                async with stdio_client(parameters, errlog=log) as streams:
                    yield streams
            finally:
                self._last_words, self._log = self._report(), None

    def _report(self) -> bytes:
        return self._last_words if self._log is None else os.pread(self._log, 8192, 0)

    def explain(self, error: BaseException) -> ActionError | None:
        reason, _, stderr = self._report().decode(errors="replace").partition("\n")
        if reason == mcp_keeper.TOO_LARGE:
            return UnexpectedReply(TOO_LARGE)
        if reason == mcp_keeper.ENDED:
            hint = "The MCP server exited. Check its command and env; `canarium run --verbose` shows its last words."
            return Unreachable(hint, detail=stderr)
        if reason == mcp_keeper.NOT_STARTED or isinstance(error, OSError):
            hint = "The MCP server's command cannot be started. Check that it is installed and on the PATH."
            return Misconfigured(hint, detail=stderr or repr(error), effect=Effect.NONE)
        return None


@dataclass(repr=False)
class Http:
    url: str
    headers: Mapping[str, str]
    max_bytes: int
    _refusal: ActionError | None = field(default=None, init=False)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        # Replies are counted as they arrive, so they must not be compressed.
        headers = {"user-agent": "canarium"} | {name.lower(): value for name, value in self.headers.items()}
        # A transport of our own is how the environment's proxy is left out, and its certificates are not.
        direct = httpx2.AsyncHTTPTransport() if is_loopback(httpx2.URL(self.url).host) else None
        async with (
            httpx2.AsyncClient(
                transport=direct,
                headers=headers | {"accept-encoding": "identity"},
                timeout=None,
                event_hooks={"request": [self._forget], "response": [self._inspect]},
            ) as client,
            streamable_http_client(
                self.url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    async def _forget(self, request: httpx2.Request) -> None:
        if request.method == "POST":
            self._refusal = None

    async def _inspect(self, response: httpx2.Response) -> None:
        if response.headers.get("content-encoding", "identity") != "identity":
            raise httpx2.DecodingError("the reply is compressed", request=response.request)
        if isinstance(response.stream, httpx2.AsyncByteStream):
            response.stream = _Bounded(response.stream, self.max_bytes)
        if response.request.method == "POST" and not response.is_success:
            self._refusal = error_for_status(
                response.status_code,
                retry_after=response.headers.get("retry-after"),
                body=(await response.aread()).decode(errors="replace"),
            )

    def explain(self, error: BaseException) -> ActionError | None:
        cause = error if isinstance(error, httpx2.HTTPError) else error.__cause__ or error
        if isinstance(cause, _TooLarge):
            return UnexpectedReply(TOO_LARGE)
        if isinstance(cause, httpx2.InvalidURL | httpx2.LocalProtocolError | UnicodeError):
            hint = "The address or a header holds characters that HTTP does not allow."
            return Misconfigured(hint, effect=Effect.NONE)
        if isinstance(cause, httpx2.DecodingError):
            return UnexpectedReply(detail=repr(cause))
        if isinstance(cause, httpx2.HTTPError):
            # A failed GET is the SDK resuming a reply, so its request did arrive.
            unsent = isinstance(cause, httpx2.ConnectError) and cause.request.method == "POST"
            return Unreachable(detail=repr(cause), effect=Effect.NONE if unsent else Effect.UNKNOWN)
        return self._refusal


class _TooLarge(httpx2.ReadError):
    pass


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, max_bytes: int) -> None:
        self._stream = stream
        self._left = max_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._left -= len(chunk)
            if self._left < 0:
                raise _TooLarge(TOO_LARGE)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
