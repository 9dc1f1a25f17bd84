"""The file in which one grant's tokens are kept.

It is encrypted with the grant's configured secret, since an agent's tools can often read the state folder.
"""

import base64
import hmac
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken
from filelock import FileLock
from pydantic import BaseModel, ValidationError

from canarium.clients.deadline import Deadline
from canarium.errors import Misconfigured
from canarium.private_files import write_private


class Kept(BaseModel):
    refresh_token: str | None = None
    access_token: str = ""
    granted_to: str = ""
    """A digest of the settings that the access token was granted to."""
    renew_at: float = 0


class _Sealed(BaseModel):
    sealed: str = ""


class TokenFile:
    def __init__(self, path: Path, *, secret: str) -> None:
        self.path = path
        key = hmac.digest(secret.encode(errors="surrogatepass"), b"canarium token file", "sha256")
        self._cipher = Fernet(base64.urlsafe_b64encode(key))

    def read(self) -> Kept:
        """Empty if the file is missing or damaged."""
        with suppress(FileNotFoundError, ValidationError, InvalidToken):
            content = self.path.read_bytes()
            if sealed := _Sealed.model_validate_json(content).sealed:
                return Kept.model_validate_json(self._cipher.decrypt(sealed.encode()))
            kept = Kept.model_validate_json(content)  # As 0.1.0 wrote it.
            write_private(self.path, self.sealed(kept))
            return kept
        return Kept()

    def sealed(self, kept: Kept) -> str:
        return _Sealed(
            sealed=self._cipher.encrypt(kept.model_dump_json().encode()).decode()
        ).model_dump_json()

    @contextmanager
    def locked(self, deadline: Deadline) -> Iterator[None]:
        """Two refreshes with one rotating token would get the whole grant revoked."""
        try:
            for folder in (self.path.parent.parent, self.path.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = FileLock(self.path.with_suffix(".lock"), mode=0o600)
            # `remaining` raises when the time is up or the run is cancelled.
            with lock.acquire(poll_interval=0.02, cancel_check=lambda: not deadline.remaining()):
                yield
        except OSError as error:
            hint = "The OAuth token cannot be kept. Check the state folder's permissions and free space."
            raise Misconfigured(hint, detail=repr(error)) from None
