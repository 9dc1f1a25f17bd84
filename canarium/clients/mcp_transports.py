"""The two ways to reach an MCP server. Each knows more about a failure than the SDK passes on."""

import os
import ssl
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import httpx2
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from canarium.clients import mcp_keeper
from canarium.clients.decoding import MAX_VALUES, TOO_LARGE
from canarium.clients.process_tree import keeper_command
from canarium.clients.proxies import proxy_for, unusable_proxy
from canarium.clients.statuses import error_for_status, unsendable
from canarium.errors import ActionError, Effect, Misconfigured, UnexpectedReply, Unreachable

# The SDK sends each message in its sender's context, which keeps the refusals of parallel calls apart.
_refusals: ContextVar[list[ActionError]] = ContextVar("canarium_mcp_refusals")


@contextmanager
def raising_refusals() -> Iterator[None]:
    """If the block's last request was refused with an HTTP status, fail with that: the SDK drops the status."""
    _refusals.set(refusals := list[ActionError]())
    try:
        yield
    except Exception:
        if refusals:
            raise refusals[-1] from None
        raise


class Transport(Protocol):
    is_legacy: bool
    """The session starts with `initialize`, without first asking which versions the server speaks."""

    def may_be_older(self, error: ActionError) -> bool:
        """Whether this failure to connect is how a server of an older protocol reacts to the current one."""

    def open(self) -> AbstractAsyncContextManager[Any]: ...

    def explain(self, error: BaseException) -> ActionError | None:
        """Why the latest request failed, if the cause lies below the protocol."""

    def has_ended(self) -> bool:
        """Whether the server is known to have exited, or to have forgotten the session."""


@dataclass(repr=False)
class Stdio:
    command: Sequence[str]
    env: Mapping[str, str]
    cwd: Path | None
    max_bytes: int
    is_legacy: bool = False
    _log: int | None = field(default=None, init=False)
    _last_words: bytes = field(default=b"", init=False)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        python, *keeper = keeper_command(mcp_keeper.__name__, str(os.getpid()), str(self.max_bytes))
        parameters = StdioServerParameters(
            command=python, args=[*keeper, *self.command], env=dict(self.env), cwd=self.cwd
        )
        with tempfile.TemporaryFile("w+") as log:
            self._log, self._last_words = log.fileno(), b""
            try:
                async with stdio_client(parameters, errlog=log) as streams:
                    yield streams
            finally:
                self._last_words, self._log = self._report(), None

    def may_be_older(self, error: ActionError) -> bool:
        # The Rust SDK, and the Python SDK up to 1.9.3, exit on any first request but `initialize`.
        return isinstance(error, Unreachable)

    def has_ended(self) -> bool:
        return bool(self._report())

    def _report(self) -> bytes:
        return self._last_words if self._log is None else os.pread(self._log, 8192, 0)

    def explain(self, error: BaseException) -> ActionError | None:
        reason, _, stderr = self._report().decode(errors="replace").partition("\n")
        if reason == mcp_keeper.TOO_LARGE:
            return UnexpectedReply(TOO_LARGE)
        if reason == mcp_keeper.ENDED:
            hint = "The MCP server exited. Check its command and env; `canarium run --verbose` shows what it printed."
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
    tls: ssl.SSLContext | None = None
    is_legacy: bool = False
    """Here that also means the transport of 2024, in which all replies come over one stream of events."""
    _is_forgotten: bool = field(default=False, init=False)
    _events: httpx2.Response | None = field(default=None, init=False)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        if self.is_legacy:
            async with sse_client(
                self.url, httpx_client_factory=self._client, max_sse_event_size=self.max_bytes
            ) as streams:
                yield streams
            return
        async with (
            self._client() as client,
            streamable_http_client(
                self.url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    def _client(self, *_: Any, **__: Any) -> httpx2.AsyncClient:
        try:
            transport = httpx2.AsyncHTTPTransport(verify=self.tls or True, proxy=proxy_for(self.url))
        except (ImportError, ValueError, httpx2.InvalidURL):
            raise unusable_proxy() from None
        headers = {"user-agent": "canarium"} | {name.lower(): value for name, value in self.headers.items()}
        return httpx2.AsyncClient(
            transport=transport,
            # Replies are counted as they arrive, so they must not be compressed.
            headers=headers | {"accept-encoding": "identity"},
            timeout=None,
            event_hooks={"request": [self._forget], "response": [self._inspect]},
        )

    def may_be_older(self, error: ActionError) -> bool:
        return error.status in (400, 404, 405)

    def has_ended(self) -> bool:
        return self._is_forgotten

    async def _forget(self, request: httpx2.Request) -> None:
        if request.method == "POST":
            _refusals.get([]).clear()

    async def _inspect(self, response: httpx2.Response) -> None:
        if response.headers.get("content-encoding", "identity") != "identity":
            raise httpx2.DecodingError("the reply is compressed", request=response.request)
        if self.is_legacy and response.request.method == "GET" and response.is_success:
            self._events = response  # It lasts as long as the session, so each event is bounded instead.
        elif isinstance(response.stream, httpx2.AsyncByteStream):
            response.stream = _Bounded(response.stream, self.max_bytes)
        if response.status_code == 200 and "event-stream" not in response.headers.get("content-type", ""):
            response.headers["content-type"] = "application/json"  # The SDK reads JSON under no other label.
        if (response.request.method == "POST" or self.is_legacy) and not response.is_success:
            status, body = response.status_code, (await response.aread()).decode(errors="replace")
            refusal = error_for_status(status, body=body, headers=response.headers)
            # The protocol says 404 for a session that is gone. Many servers say 400.
            is_gone = status == 404 or (status == 400 and "session" in body.lower())
            if is_gone and "mcp-session-id" in response.request.headers:
                self._is_forgotten = True
                hint = "The MCP server refused the call: it has restarted, or let the session expire."
                refusal = Unreachable(hint, detail=refusal.detail, effect=Effect.FINAL, status=status)
            _refusals.get([]).append(refusal)
            if self._events:  # Or the call would wait on that stream for an answer that is not coming.
                self._is_forgotten = True
                await self._events.aclose()

    def explain(self, error: BaseException) -> ActionError | None:
        cause = error if isinstance(error, httpx2.HTTPError) else error.__cause__ or error
        if isinstance(cause, _TooLarge):
            return UnexpectedReply(TOO_LARGE)
        if isinstance(cause, httpx2.InvalidURL | httpx2.LocalProtocolError | UnicodeError):
            return unsendable()
        if isinstance(cause, httpx2.DecodingError):
            hint = "The reply is compressed, which Canarium did not ask for. Look for a proxy that alters replies."
            return UnexpectedReply(hint, detail=repr(cause))
        if isinstance(cause, httpx2.HTTPError):
            # A failed GET is the SDK resuming a reply, so its request did arrive.
            unsent = isinstance(cause, httpx2.ConnectError) and cause.request.method == "POST"
            return Unreachable(detail=repr(cause), effect=Effect.NONE if unsent else Effect.UNKNOWN)
        return None


class _TooLarge(httpx2.ReadError):
    pass


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, max_bytes: int) -> None:
        self._stream = stream
        self._left = max_bytes
        self._values_left = MAX_VALUES

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._left -= len(chunk)
            self._values_left -= sum(map(chunk.count, b",[{"))
            if min(self._left, self._values_left) < 0:
                raise _TooLarge(TOO_LARGE)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
