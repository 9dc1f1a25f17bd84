"""An HTTP client that is bounded in time and size, follows no redirect and never resends."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from functools import cached_property
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
from cachetools.func import lru_cache
from pydantic import BaseModel, JsonValue, ValidationError

from canarium.clients.answers import note_answer
from canarium.clients.deadline import Deadline
from canarium.clients.decoding import (
    MAX_REPLY_BYTES,
    TOO_LARGE,
    check_count,
    decoded,
    decompressed,
    from_json,
    text_of,
)
from canarium.clients.proxies import proxy_for, unusable_proxy
from canarium.clients.sockets import Sockets
from canarium.clients.statuses import error_for_status, require_origin, unsendable
from canarium.errors import (
    ActionError,
    Effect,
    InvalidArguments,
    TimedOut,
    UnexpectedReply,
    Unreachable,
)

_HEADERS = {"user-agent": "canarium", "accept-encoding": "gzip"}


ModelT = TypeVar("ModelT", bound=BaseModel)


@dataclass(frozen=True)
class Reply:
    status: int
    headers: httpx.Headers
    content: bytes

    @cached_property
    def text(self) -> str:
        label = Message()
        label["content-type"] = self.headers.get("content-type", "")
        return text_of(self.content, label.get_content_charset())

    @cached_property
    def data(self) -> Any:
        """Its JSON, whatever its media type says, or else its text."""
        return decoded(self.text)

    def error(self) -> ActionError:
        """The error to raise when this status is not one that the caller expects."""
        return error_for_status(self.status, body=self.text, headers=self.headers)

    def ok(self) -> Self:
        if not 200 <= self.status < 300:
            raise self.error()
        return self

    def json(self) -> JsonValue:
        try:
            value: JsonValue = from_json(self.text)
        except (ValueError, RecursionError):
            raise UnexpectedReply(detail=self.text) from None
        return value

    def parse(self, model: type[ModelT]) -> ModelT:
        try:
            check_count(self.text, ",", "[", "{")
            return model.model_validate_json(self.text)
        except ValidationError:
            raise UnexpectedReply(detail=self.text) from None


class HttpClient:
    """One connection pool. Close it, or use it in a `with` block."""

    def __init__(
        self,
        deadline: Deadline,
        *,
        headers: Mapping[str, str] | None = None,
        auth: httpx.Auth | tuple[str, str] | None = None,
        tls: ssl.SSLContext | None = None,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> None:
        self._deadline = deadline
        self._max_bytes = max_bytes
        self._sockets = Sockets()
        self._headers = _HEADERS | {k.lower(): v for k, v in (headers or {}).items()}
        self._auth = auth
        self._tls = tls
        self._pools: dict[tuple[str, bytes], httpx.Client] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    @property
    def cookies(self) -> dict[str, str]:
        """What the servers have set, and later requests will carry."""
        return {c.name: c.value or "" for pool in self._pools.values() for c in pool.cookies.jar}

    def request(
        self, method: str, url: str | httpx.URL, *, within: float | None = None, **options: Any
    ) -> Reply:
        """Send one request, with httpx's keyword options. Any status is returned; see `Reply.ok`."""
        deadline = self._deadline if within is None else self._deadline.within(within)
        if self._sockets.were_cut:  # By an earlier request's `within`.
            self._sockets = Sockets()
        with self._sockets.until(deadline):
            try:
                # A cache's answer says nothing of the service. A POST may be a read; S3 would store a PUT's header.
                if method.upper() != "PUT" and "cache-control" not in self._headers:
                    options["headers"] = headers = httpx.Headers(options.get("headers"))
                    headers.setdefault("cache-control", "no-cache")
                pool = self._pool(url := httpx.URL(url))
                with pool.stream(method, url, timeout=deadline.remaining(), **options) as response:
                    note_answer(response.status_code, response.headers)
                    require_origin(response.headers)
                    return Reply(response.status_code, response.headers, self._read(response))
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                raise Unreachable(detail=repr(error), effect=Effect.NONE) from None
            except httpx.TimeoutException:
                raise TimedOut from None
            except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, UnicodeError):
                raise unsendable() from None
            except httpx.HTTPError as error:
                raise Unreachable(detail=repr(error)) from None

    def _pool(self, url: httpx.URL) -> httpx.Client:
        if (origin := (url.scheme, url.netloc)) not in self._pools:
            tls = self._tls or _default_tls(is_https=url.scheme == "https")
            try:
                transport = httpx.HTTPTransport(verify=tls, proxy=proxy_for(str(url)))
            except (ImportError, ValueError, httpx.InvalidURL):
                raise unusable_proxy() from None
            self._pools[origin] = httpx.Client(headers=self._headers, auth=self._auth, transport=transport)
        return self._pools[origin]

    def _read(self, response: httpx.Response) -> bytes:
        # Raw, since httpx would inflate without limit, and take a stream that is cut short for a whole one.
        content = bytearray()
        for chunk in response.iter_raw():
            content += chunk
            if len(content) > self._max_bytes:
                raise UnexpectedReply(TOO_LARGE)
        try:
            return decompressed(bytes(content), response.headers.get("content-encoding", ""), self._max_bytes)
        except UnexpectedReply:
            if response.is_success:
                raise
            return b""  # The status says more than the reason why its body is unreadable.


def path_segment(value: str) -> str:
    """Escape text for one segment of a URL's path, refusing what would name another resource."""
    if value in ("", ".", ".."):
        raise InvalidArguments("An empty value, '.' or '..' cannot be part of a URL's path.")
    return quote(value, safe="")


@lru_cache  # Not functools': runs start together, and would each do the work.
def _default_tls(*, is_https: bool) -> ssl.SSLContext:
    # Loading the trusted roots takes longer than a whole local round trip, so plain HTTP gets a context that
    # trusts nothing.
    return httpx.create_ssl_context() if is_https else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
