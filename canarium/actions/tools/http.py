"""Requests to an `http` tool: under its URL, with its credentials, and never to another origin."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, Self
from urllib.parse import parse_qsl, quote, urlencode

import httpx

from canarium.actions.session import Call
from canarium.actions.tools.http_settings import Aws, HttpTool
from canarium.clients.http import HttpClient, Reply
from canarium.clients.logs import silence
from canarium.errors import ActionError, Effect, UnexpectedReply, effect_of_failure
from canarium.guard.masking import mask_reply


class HttpToolClient:
    """In a handler, `call.connect(HttpToolClient)` gives the one for the call's tool."""

    def __init__(self, call: Call) -> None:
        silence("httpx", "httpcore")
        tool = call.settings(HttpTool)
        self._base = httpx.URL(tool.url)
        self._tool = tool
        self._http = HttpClient(
            call.deadline, tls=tool.tls(), auth=_signature(tool.aws) if tool.aws else None
        )
        self._headers = {
            name.lower(): value.get_secret_value().strip() for name, value in tool.headers.items()
        }
        self._access_token = ""
        self._tokens = None
        if tool.token:
            self._headers["authorization"] = f"Bearer {tool.token.get_secret_value().strip()}"
        elif tool.password is not None:
            pair = f"{tool.username}:{tool.password.get_secret_value()}"
            self._headers["authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        elif tool.oauth:
            from canarium.clients.oauth import Tokens

            self._tokens = Tokens(tool.oauth, call.state_dir, self._http, call.deadline)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    @property
    def content_type(self) -> str | None:
        return self._headers.get("content-type")

    @property
    def cookies(self) -> dict[str, str]:
        return self._http.cookies

    @property
    def secrets(self) -> list[str]:
        """The access token and the cookies, which are in no config and so are masked nowhere else."""
        return [self._access_token, *(value for value in self.cookies.values() if len(value) >= 8)]

    def url(self, path: str, query: Sequence[tuple[str, str]] = (), *, under: str | None = None) -> str:
        """The tool's URL, or the link `under`, with an escaped `path` and `query` added to its own."""
        path, _, inline = path.partition("?")
        base, _, own = (self.follow(under, self.url("")) if under else str(self._base)).partition("?")
        base = base.partition("#")[0]
        if path not in ("", "/") or (under and path):
            base = f"{base.rstrip('/')}/{path.removeprefix('/')}"
        parameters = [own if under else "", inline, urlencode(query, quote_via=quote, errors="surrogatepass")]
        return self._with_own_query(base, "&".join(filter(None, parameters)))

    def follow(self, link: str, start: str) -> str:
        """The URL of a link in the reply from `start`, such as its next page."""
        try:
            url = httpx.URL(start).join(link)
        except (httpx.InvalidURL, ValueError):
            raise UnexpectedReply(
                "A link in the reply is not a URL.", detail=link, effect=Effect.NONE
            ) from None
        if (url.scheme, self._base.scheme, url.host) == ("http", "https", self._base.host):
            # Behind a proxy that ends TLS, a service names itself as it sees itself.
            url = url.copy_with(scheme="https", port=self._base.port)
        return self._with_own_query(str(url.copy_with(query=None, fragment=None)), url.query.decode())

    def request(
        self, method: str, url: str, *, headers: Mapping[str, str] | None = None, **options: Any
    ) -> Reply:
        """Send one request, to a path under the tool's URL or to what `url` or `follow` returned.

        Any status is returned; see `Reply.ok`. A success that the tool's `error_when` marks is raised.
        """
        reply = self.send(method, url, headers=headers, **options)
        if error := self.error_in(reply):
            raise self.masked(error)
        return reply

    def error_in(self, reply: Reply) -> ActionError | None:
        if error := 200 <= reply.status < 300 and self._tool.error_in(reply.data):
            error.status = reply.status
        return error or None

    def send(
        self, method: str, url: str, *, headers: Mapping[str, str] | None = None, **options: Any
    ) -> Reply:
        """As `request`, without asking `error_when`."""
        target = httpx.URL(url if url.startswith(("http://", "https://")) else self.url(url))
        if (target.scheme, target.netloc, target.userinfo) != (self._base.scheme, self._base.netloc, b""):
            hint = "The address is on another origin than the tool's, so nothing was sent to it."
            raise UnexpectedReply(hint, detail=url, effect=Effect.NONE)
        if params := options.pop("params", None):
            target = target.copy_merge_params(params)
        own = {name.lower(): value for name, value in (headers or {}).items()}

        def send(refused: str | None = None) -> Reply:
            if self._tokens:
                with effect_of_failure(Effect.NONE):
                    self._access_token = self._tokens.access_token(refused=refused)
                self._headers["authorization"] = f"Bearer {self._access_token}"
            return self._http.request(method, target, headers=self._headers | own, **options)

        reply = send()
        if reply.status == 401 and self._tokens and not self._tokens.is_fresh:
            # A kept token can be revoked early. The request was refused outright, so this repeats nothing.
            reply = send(refused=self._access_token)
        return reply

    def masked(self, error: ActionError) -> ActionError:
        error.detail = mask_reply(error.detail, self.secrets)
        return error

    def _with_own_query(self, address: str, query: str) -> str:
        given = {name for name, _ in parse_qsl(query, keep_blank_values=True)}
        own = [
            pair
            for pair in self._base.query.decode().split("&")
            if not any(name in given for name, _ in parse_qsl(pair, keep_blank_values=True))
        ]
        query = "&".join(filter(None, [*own, query]))
        return f"{address}?{query}" if query else address


def _signature(aws: Aws) -> httpx.Auth:
    from canarium.clients.aws import AwsSignature

    key_id, secret = aws.access_key_id.get_secret_value(), aws.secret_access_key.get_secret_value()
    token = aws.session_token.get_secret_value() if aws.session_token else None
    return AwsSignature(key_id, secret, token, service=aws.service, region=aws.region)
