"""Access tokens, and the refresh tokens that a service rotates."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError

from canarium.clients.answers import listening
from canarium.clients.deadline import Deadline
from canarium.clients.http import HttpClient
from canarium.clients.logs import silence
from canarium.clients.statuses import error_for_status
from canarium.clients.token_file import Kept, TokenFile
from canarium.config.oauth import OAuth
from canarium.digests import digest
from canarium.errors import AuthenticationFailed, Effect, Misconfigured, UnexpectedReply, effect_of_failure
from canarium.private_files import replacing

_UNSTATED_LIFE_SECONDS = 300
_REFUSED = "The token endpoint refused the grant. Renew the tool's refresh_token or client_secret."
_UNKNOWN_CLIENT = (
    "The token endpoint refused the client. Check `client_id` and `client_secret`, "
    'or try the other `client_auth`: "basic" or "post".'
)
_TOKEN_REFUSED = (
    "The service refused a new access token. Check the `oauth` table's `scope`, and whose account it is for."
)

ResultT = TypeVar("ResultT")


class _Grant(BaseModel):
    access_token: str = Field(min_length=1)
    refresh_token: str | None = None
    expires_in: float | None = None


class Tokens:
    """One grant's tokens, shared through a file by every thread and process that uses the grant."""

    def __init__(self, settings: OAuth, state_dir: Path, http: HttpClient, deadline: Deadline) -> None:
        self._settings, self._http, self._deadline = settings, http, deadline
        self._secret = settings.client_secret.get_secret_value() if settings.client_secret else None
        self._configured = settings.refresh_token.get_secret_value() if settings.refresh_token else None
        self._identity = digest(self._secret or "", settings.scope or "", settings.audience or "")
        # Named after the configured token: a new one starts afresh, and tools that share one share its heirs.
        grant = digest(settings.token_url, settings.client_id, self._configured or self._identity)
        path = state_dir / "tokens" / f"oauth-{grant}.json"
        self._file = TokenFile(path, secret=self._configured or self._secret or "")
        self.is_fresh = False
        """Whether the last access token was fetched just now, and not read from the file."""
        self.used: set[str] = set()
        """The access tokens that `use` handed out. No config holds them, so the caller must mask them."""

    def use(self, attempt: Callable[[str], ResultT]) -> ResultT:
        """Call `attempt` with an access token. It raises `AuthenticationFailed` if the service refuses that."""
        token = None
        while True:
            with effect_of_failure(Effect.NONE):
                self.used.add(token := self.access_token(refused=token))
            try:
                return attempt(token)
            except AuthenticationFailed as error:
                # A kept token can be revoked early. The refusal was outright, so a second try repeats nothing.
                if self.is_fresh:
                    raise AuthenticationFailed(
                        _TOKEN_REFUSED, detail=error.detail, effect=error.effect, status=error.status
                    ) from None

    def access_token(self, *, refused: str | None = None) -> str:
        """A token that has not expired, other than one that the service has just `refused`."""
        # A step shows how the service answered, and the token endpoint is not the service.
        with self._file.locked(self._deadline), listening():
            kept = self._file.read()
            is_usable = kept.granted_to == self._identity and time.time() < kept.renew_at
            self.is_fresh = not is_usable or kept.access_token == refused
            return self._renew(kept.refresh_token or self._configured) if self.is_fresh else kept.access_token

    def _renew(self, refresh_token: str | None) -> str:
        # Opened first: a folder that cannot be written must be found out before the old token is spent.
        with replacing(self._file.path) as file:
            grant = self._fetch(refresh_token)
            life = _UNSTATED_LIFE_SECONDS if grant.expires_in is None else grant.expires_in
            kept = Kept(
                refresh_token=refresh_token and (grant.refresh_token or refresh_token),
                access_token=grant.access_token,
                granted_to=self._identity,
                renew_at=time.time() + life * 0.8,
            )
            file.write(self._file.sealed(kept))
        return grant.access_token

    def _fetch(self, refresh_token: str | None) -> _Grant:
        from authlib.oauth2 import ClientAuth
        from authlib.oauth2.rfc6749.parameters import prepare_token_request

        silence("authlib")
        settings = self._settings
        body = prepare_token_request(
            "refresh_token" if refresh_token else "client_credentials",
            refresh_token=refresh_token,
            scope=settings.scope,
            audience=settings.audience,
        )
        method = f"client_secret_{settings.client_auth}" if self._secret else "none"
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        client = ClientAuth(settings.client_id, self._secret, method)
        url, signed, body = client.prepare("POST", settings.token_url, headers, body)
        reply = self._http.request("POST", url, headers=signed, content=body)
        plain = (settings.client_id, self._secret or "")
        is_encoded = method == "client_secret_basic" and any(quote(text, safe="") != text for text in plain)
        is_refused = reply.status in (400, 401, 403) or (
            reply.status == 200 and b"access_token" not in reply.content
        )
        if is_encoded and is_refused and b"invalid_grant" not in reply.content:
            # The standard percent-encodes Basic credentials, but many endpoints do not decode them.
            reply = self._http.request("POST", url, headers=signed, content=body, auth=plain)
        # The reply may quote tokens that no config holds, and so no mask knows. None of it is passed on.
        detail = f"The token endpoint answered HTTP {reply.status}."
        if reply.status == 200:
            with suppress(ValidationError):
                return _Grant.model_validate_json(reply.content)
            if b'"error"' not in reply.content:
                raise UnexpectedReply("The token endpoint's reply holds no access token.", detail=detail)
        if reply.status in (200, 400, 401):
            is_client = reply.status == 401 or b"invalid_client" in reply.content
            raise AuthenticationFailed(_UNKNOWN_CLIENT if is_client else _REFUSED, detail=detail)
        if reply.status in (404, 405):
            raise Misconfigured("There is no token endpoint at `token_url`. Correct it.", detail=detail)
        raise error_for_status(reply.status, body=detail, headers=reply.headers)
