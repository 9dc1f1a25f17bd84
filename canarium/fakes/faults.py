"""The faults that any service can have, and an HTTP fake that has them all."""

import base64
import re
import threading
from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum, auto
from typing import Protocol

from canarium.fakes.server import FakeServer, Request, Response, Silence

TAG = re.compile(r"cnr[0-9a-f]{24}")
LOGIN_PAGE = Response(200, b"<html><body><form>Sign in</form></body></html>", {"Content-Type": "text/html"})


class Fault(StrEnum):
    OUTAGE = auto()
    """Every request gets a 503."""
    REFUSE_WRITE = auto()
    """The write gets a 401."""
    DROP_AFTER_WRITE = auto()
    ERROR_AFTER_WRITE = auto()
    HANG_AFTER_WRITE = auto()
    DRIP_AFTER_WRITE = auto()
    LATE_WRITE = auto()
    """The write is not answered, and is stored only by `land`."""
    IGNORE_WRITE = auto()
    CORRUPT_WRITE = auto()
    STRANGER = auto()
    """Someone else makes an item like each that is written, with a 0 after the tag."""
    PAGED = auto()
    """Listings put an empty page first, where the protocol has pages."""
    IGNORE_DELETE = auto()
    DROP_AFTER_DELETE = auto()
    """Once."""
    DELETE_503_ONCE = auto()
    DELETE_429_ONCE = auto()
    ABSENCE_401 = auto()
    """From the first delete on, reads get this answer."""
    ABSENCE_500 = auto()
    ABSENCE_LOGIN_PAGE = auto()
    ECHO_CREDENTIAL = auto()
    """The write gets an error that quotes the credential."""


class Kind(StrEnum):
    CREATE = auto()
    DELETE = auto()
    READ = auto()
    OTHER = auto()
    """Signing in, an update, or anything else that no shared fault aims at."""


class FaultyService(Protocol):
    """What the shared fault tests need of a fake, whatever its protocol."""

    faults: set[str]
    secret: str
    """The password or token that it accepts."""
    on_request: Callable[[Kind], None]
    """Called when a request has taken effect and before it is answered."""

    def items(self) -> list[str]:
        """Some text of every item that it holds, with the item's tag if it has one."""

    def land(self) -> None:
        """Store the writes that `LATE_WRITE` held back."""


class FaultyServer(FakeServer):
    """Subclass it with `kind`, `serve`, `items` and the few methods that the faults need."""

    secret = "marked-secret-7Qz+/=&x"

    def __init__(self) -> None:
        super().__init__()
        self.faults: set[str] = set()
        self.on_request: Callable[[Kind], None] = lambda kind: None
        self.lock = threading.RLock()
        self._held: list[Request] = []
        self._has_deleted = False

    def kind(self, request: Request) -> Kind:
        raise NotImplementedError

    def serve(self, request: Request) -> Response:
        """Answer as the healthy service does. Called under `lock`."""
        raise NotImplementedError

    def items(self) -> list[str]:
        raise NotImplementedError

    def pretend(self, request: Request) -> Response:
        """Answer a create or a delete with success, and change nothing."""
        raise NotImplementedError

    def corrupted(self, request: Request) -> Request:
        return replace(request, body=request.body.replace(b"Canary", b"Altered"))

    def lookalike(self, request: Request) -> Request:
        body = TAG.sub(r"\g<0>0", request.body.decode()).encode()
        return replace(request, target=TAG.sub(r"\g<0>0", request.target), body=body)

    def error(self, status: int, text: str = "", retry_after: int | None = None) -> Response:
        """An error in the service's own style."""
        return Response(
            status, text.encode(), {} if retry_after is None else {"Retry-After": str(retry_after)}
        )

    def land(self) -> None:
        with self.lock:
            while self._held:
                self.serve(self._held.pop(0))

    def handle(self, request: Request) -> Response | Silence:
        if Fault.OUTAGE in self.faults:
            return self.error(503)
        with self.lock:
            kind = self.kind(request)
            answers = {Kind.CREATE: self._create, Kind.DELETE: self._delete, Kind.READ: self._read}
            answer = answers.get(kind, self.serve)(request)
        self.on_request(kind)
        return answer

    def _once(self, fault: Fault) -> bool:
        present = fault in self.faults
        self.faults.discard(fault)
        return present

    def _create(self, request: Request) -> Response | Silence:
        faults, self._has_deleted = self.faults, False
        if Fault.REFUSE_WRITE in faults:
            return self.error(401)
        if Fault.ECHO_CREDENTIAL in faults:
            echo = f"{self.secret} {base64.b64encode(self.secret.encode()).decode()} {dict(request.headers)}"
            return self.error(500, f"provider-text: bad credential {echo}")
        if Fault.LATE_WRITE in faults:
            self._held.append(request)
            return Silence.DROP
        if Fault.IGNORE_WRITE in faults:
            return self.pretend(request)
        if Fault.STRANGER in faults:
            self.serve(self.lookalike(request))
        answer = self.serve(self.corrupted(request) if Fault.CORRUPT_WRITE in faults else request)
        instead: dict[str, Response | Silence] = {
            Fault.DROP_AFTER_WRITE: Silence.DROP,
            Fault.HANG_AFTER_WRITE: Silence.HANG,
            Fault.DRIP_AFTER_WRITE: Silence.DRIP,
            Fault.ERROR_AFTER_WRITE: self.error(500),
        }
        return next((other for fault, other in instead.items() if fault in faults), answer)

    def _delete(self, request: Request) -> Response | Silence:
        if self._once(Fault.DELETE_503_ONCE):
            return self.error(503)
        if self._once(Fault.DELETE_429_ONCE):
            return self.error(429, retry_after=1)
        self._has_deleted = True
        answer = self.pretend(request) if Fault.IGNORE_DELETE in self.faults else self.serve(request)
        return Silence.DROP if self._once(Fault.DROP_AFTER_DELETE) else answer

    def _read(self, request: Request) -> Response:
        instead: dict[str, Response] = {
            Fault.ABSENCE_401: self.error(401),
            Fault.ABSENCE_500: self.error(500),
            Fault.ABSENCE_LOGIN_PAGE: LOGIN_PAGE,
        }
        answers = (other for fault, other in instead.items() if self._has_deleted and fault in self.faults)
        return next(answers, None) or self.serve(request)
