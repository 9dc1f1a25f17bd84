"""The faults that any service can have, and an HTTP fake that has them all."""

import base64
import gzip
import re
import threading
from collections.abc import Callable, Collection
from dataclasses import replace
from enum import StrEnum, auto
from typing import Protocol

from canarium.fakes.server import FakeServer, Request, Response, Silence

TAG = re.compile(r"cnr[0-9a-f]{24}")
LOGIN_PAGE = Response(200, b"<html><body><form>Sign in</form></body></html>", {"Content-Type": "text/html"})
READS_FOR_SLOW_DELETE = 16

_CUT_SHORT = gzip.compress(b"[]")[:-8]
_VARYING = re.compile(rb"[\w$%.-]*\d[\w$%.-]*")


class Fault(StrEnum):
    OUTAGE = auto()
    """Every request gets a 503."""
    REFUSE_WRITE = auto()
    """The write gets a 401."""
    REDIRECT_WRITE = auto()
    """The write gets a 307."""
    STORE_BUT_401 = auto()
    STORE_BUT_403 = auto()
    STORE_BUT_409 = auto()
    """And the item shows only after `land`, as behind a listing that lags."""
    STORE_BUT_429 = auto()
    """Likewise."""
    LATE_TWIN = auto()
    """The write is stored, and stored again by `land`."""
    RESPELL_TAG = auto()
    """The tag is stored in upper case."""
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
    SLOW_DELETE = auto()
    """The delete gets a 202 and takes many reads to be done. A repeat gets a 409."""
    REPLICA = auto()
    """Reads are answered as they were after an earlier run's delete."""
    STALE_ONCE = auto()
    """So is the first read after each delete."""
    ABSENCE_401 = auto()
    """From the first delete on, reads get this answer."""
    ABSENCE_500 = auto()
    ABSENCE_LOGIN_PAGE = auto()
    ABSENCE_ERROR_TEXT = auto()
    """These come under a 200."""
    ABSENCE_ERROR_OBJECT = auto()
    ABSENCE_EMPTY_BODY = auto()
    ABSENCE_CUT_SHORT = auto()
    ECHO_CREDENTIAL = auto()
    """The write gets an error that quotes the credential."""


class Kind(StrEnum):
    CREATE = auto()
    DELETE = auto()
    READ = auto()
    OTHER = auto()
    """Signing in, an update, or anything else that no shared fault aims at."""


def strikes_once(faults: set[str], fault: Fault) -> bool:
    present = fault in faults
    faults.discard(fault)
    return present


def respelt(content: bytes) -> bytes:
    return re.sub(TAG.pattern.encode(), lambda tag: tag[0].upper(), content)


class FaultyService(Protocol):
    """What the shared fault tests need of a fake, whatever its protocol.

    With a further attribute, `can_have`, it lists the faults that it implements, and others' tests are skipped.
    """

    faults: set[str]
    secret: str
    """The password or token that it accepts."""
    on_request: Callable[[Kind], None]
    """Called when a request has taken effect and before it is answered."""

    def items(self) -> list[str]:
        """Some text of every item that it holds, with the item's tag if it has one."""

    def land(self) -> None:
        """Store the writes that a fault held back."""


class FaultyServer(FakeServer):
    """Subclass it with `kind`, `serve`, `items` and the few methods that the faults need."""

    secret = "marked-secret-7Qz+/=&x"
    can_have: Collection[str] = frozenset(Fault)

    def __init__(self) -> None:
        super().__init__()
        self.faults: set[str] = set()
        self.on_request: Callable[[Kind], None] = lambda kind: None
        self.lock = threading.RLock()
        self._held: list[Request] = []
        self._has_deleted = False
        self._is_first_read = False
        self._slow_deletes: list[Request] = []
        self._reads_left = 0
        self._without_item: dict[bytes, Response] = {}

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

    def replayed(self, request: Request, earlier: Response) -> Response:
        """An earlier answer, as the answer to this request."""
        return earlier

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

    def _create(self, request: Request) -> Response | Silence:
        faults, self._has_deleted = self.faults, False
        if Fault.REFUSE_WRITE in faults:
            return self.error(401)
        if Fault.REDIRECT_WRITE in faults:
            return Response(307, b"", {"Location": f"/moved{request.path}"})
        for fault, status in ((Fault.STORE_BUT_409, 409), (Fault.STORE_BUT_429, 429)):
            if fault in faults:
                self._held.append(request)
                return self.error(status)
        if Fault.LATE_TWIN in faults:
            self._held.append(request)
        if Fault.RESPELL_TAG in faults:
            request = replace(request, body=respelt(request.body))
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
            Fault.STORE_BUT_401: self.error(401),
            Fault.STORE_BUT_403: self.error(403),
        }
        return next((other for fault, other in instead.items() if fault in faults), answer)

    def _delete(self, request: Request) -> Response | Silence:
        if strikes_once(self.faults, Fault.DELETE_503_ONCE):
            return self.error(503)
        if strikes_once(self.faults, Fault.DELETE_429_ONCE):
            return self.error(429, retry_after=1)
        if Fault.SLOW_DELETE in self.faults:
            if any((slow.target, slow.body) == (request.target, request.body) for slow in self._slow_deletes):
                return self.error(409)
            self._slow_deletes.append(request)
            self._reads_left = READS_FOR_SLOW_DELETE
            return replace(self.pretend(request), status=202)
        self._has_deleted = self._is_first_read = True
        answer = self.pretend(request) if Fault.IGNORE_DELETE in self.faults else self.serve(request)
        return Silence.DROP if strikes_once(self.faults, Fault.DROP_AFTER_DELETE) else answer

    def _read(self, request: Request) -> Response:
        self._reads_left -= 1
        while self._slow_deletes and self._reads_left < 0:
            self.serve(self._slow_deletes.pop(0))
        is_first, self._is_first_read = self._is_first_read, False
        asked = _VARYING.sub(b"#", f"{request.method} {request.target} ".encode() + request.body)
        if asked in self._without_item and (
            Fault.REPLICA in self.faults or (is_first and Fault.STALE_ONCE in self.faults)
        ):
            return self.replayed(request, self._without_item[asked])
        if self._has_deleted and (answer := self._instead_of_absence()):
            return answer
        answer = self.serve(request)
        if self._has_deleted and not self.faults:
            self._without_item[asked] = answer
        return answer

    def _instead_of_absence(self) -> Response | None:
        as_json = {"Content-Type": "application/json"}
        instead: dict[str, Response] = {
            Fault.ABSENCE_401: self.error(401),
            Fault.ABSENCE_500: self.error(500),
            Fault.ABSENCE_LOGIN_PAGE: LOGIN_PAGE,
            Fault.ABSENCE_ERROR_TEXT: Response(
                200, b"Error: session expired", {"Content-Type": "text/plain"}
            ),
            Fault.ABSENCE_ERROR_OBJECT: Response(200, b'{"error": "session expired"}', as_json),
            Fault.ABSENCE_EMPTY_BODY: Response(200),
            Fault.ABSENCE_CUT_SHORT: Response(200, _CUT_SHORT, as_json | {"Content-Encoding": "gzip"}),
        }
        return next((other for fault, other in instead.items() if fault in self.faults), None)
