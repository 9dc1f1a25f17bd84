"""Quick questions to Prefect, each with a deadline.

Prefect's own client takes over a second to import and minutes to give up, which a report cannot afford.
"""

import json
import ssl
import uuid
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, TypeAdapter

from canarium.clients.deadline import Deadline
from canarium.clients.sockets import bounded
from canarium.clients.statuses import error_for_status
from canarium.errors import CanariumError, TimedOut
from canarium.flows.endpoint import Endpoint

PAGE = 200

T = TypeVar("T")


class PrefectUnavailable(CanariumError):
    """Prefect did not answer, or refused. The message holds nothing of its reply."""

    def __init__(
        self, endpoint: Endpoint, why: str, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(f"Prefect at {endpoint.address} {why}.")
        self.status, self.retry_after = status, retry_after


def refusal(endpoint: Endpoint, reply: httpx.Response) -> PrefectUnavailable:
    status = reply.status_code
    why = "limits our rate of requests (429)" if status == 429 else f"answered {status}"
    if status in (401, 403):
        why = "refused the credentials; check PREFECT_API_KEY or PREFECT_API_AUTH_STRING"
    asked = error_for_status(status, headers=reply.headers).retry_after
    return PrefectUnavailable(endpoint, why, status, asked)


class State(BaseModel):
    type: str
    name: str | None = None
    message: str | None = None


class FlowRun(BaseModel):
    id: str
    state: State | None = None
    tags: list[str] = []
    auto_scheduled: bool = False

    @property
    def state_type(self) -> str:
        return self.state.type if self.state else "PENDING"


class _Csrf(BaseModel):
    token: str


class PrefectApi:
    """Safe to share between threads."""

    def __init__(self, endpoint: Endpoint, seconds: float = 15) -> None:
        self.endpoint = endpoint
        self._seconds = seconds
        self._csrf: dict[str, str] = {}

    def flow_runs(self, *, limit: int = PAGE, **criteria: object) -> list[FlowRun]:
        """The newest that match."""
        query = {"flow_runs": criteria, "limit": limit, "sort": "EXPECTED_START_TIME_DESC"}
        return self.ask(list[FlowRun], "POST", "/flow_runs/filter", query)

    def flow_run(self, flow_run_id: str) -> FlowRun:
        return self.ask(FlowRun, "GET", f"/flow_runs/{flow_run_id}")

    def check(self) -> None:
        """Raise unless the server answers and accepts our credentials."""
        self.flow_runs(limit=1, id={"any_": [str(uuid.UUID(int=0))]})

    def ask(self, kind: type[T], method: str, path: str, body: object = None) -> T:
        return self._parse(kind, self.send(method, path, body))

    def send(self, method: str, path: str, body: object = None) -> httpx.Response:
        try:
            deadline = Deadline(self._seconds)
            with bounded(deadline), httpx.Client(**self._options) as client:
                reply = client.request(method, path, json=body, headers=self._csrf)
                if reply.status_code == 403 and "CSRF" in reply.text:
                    us = str(uuid.uuid4())
                    token = self._parse(_Csrf, client.get("/csrf-token", params={"client": us})).token
                    self._csrf = {"Prefect-Csrf-Token": token, "Prefect-Csrf-Client": us}
                    reply = client.request(method, path, json=body, headers=self._csrf)
                for pause in (0.2, 0.5, 1):
                    if reply.status_code == 503:  # Its database was locked, and nothing was changed.
                        deadline.sleep(pause)
                        reply = client.request(method, path, json=body, headers=self._csrf)
        except (httpx.HTTPError, httpx.InvalidURL, TimedOut, OSError, ValueError):
            raise PrefectUnavailable(self.endpoint, "is unreachable") from None
        return self._ok(reply)

    def _ok(self, reply: httpx.Response) -> httpx.Response:
        if not reply.is_success:
            raise refusal(self.endpoint, reply)
        return reply

    def _parse(self, kind: type[T], reply: httpx.Response) -> T:
        with suppress(ValueError):
            return TypeAdapter(kind).validate_json(self._ok(reply).content)
        raise PrefectUnavailable(
            self.endpoint, "did not answer as its API does; the address usually ends in /api"
        )

    @cached_property
    def _options(self) -> dict[str, Any]:
        settings = self.endpoint.settings
        headers = json.loads(settings.get("PREFECT_CLIENT_CUSTOM_HEADERS", "{}"))
        login = settings.get("PREFECT_API_AUTH_STRING")
        if not login and (key := settings.get("PREFECT_API_KEY")):
            headers["Authorization"] = f"Bearer {key}"
        return {
            "base_url": self.endpoint.api_url,
            "headers": headers,
            "auth": login.partition(":")[::2] if login else None,
            "verify": self._tls(),
            "timeout": self._seconds,
            # A proxy must not be handed the password of a server on this machine.
            "trust_env": self.endpoint.home is None,
        }

    def _tls(self) -> ssl.SSLContext:
        settings = self.endpoint.settings
        if not self.endpoint.api_url.lower().startswith("https:"):
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Spares loading the trusted roots.
        if TypeAdapter(bool).validate_python(settings.get("PREFECT_API_TLS_INSECURE_SKIP_VERIFY", False)):
            return httpx.create_ssl_context(verify=False)
        if roots := settings.get("PREFECT_API_SSL_CERT_FILE"):
            return ssl.create_default_context(cafile=roots)
        return httpx.create_ssl_context()
