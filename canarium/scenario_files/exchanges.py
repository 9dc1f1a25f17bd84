"""What one YAML step sent and got. It holds the provider's text, so it is only ever shown on a terminal."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(repr=False)
class Exchange:
    step: str
    """Such as `verify` or `exercise[1]`."""
    patience: float | None = None
    """Seconds after which an HTTP request is given up, before the run's deadline."""
    request: str = ""
    """Filled in. For HTTP: the method and the path, the step's own headers, and the body."""
    url: str | None = None
    status: int | None = None
    """The HTTP status, or a command's exit code."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Looked up in lower case."""
    cookies: Mapping[str, str] = field(default_factory=dict)
    """All that the connection holds after the reply."""
    data: Any = None
    """The reply's JSON, or else its text."""
    stderr: str = ""
    """The end of a command's error output."""
    link: str | None = None
    """The next page, if a `Link` header names one."""
    is_missing: bool = False
    """The status is one that the step lists under `missing`."""
    captured: list[Mapping[str, Any]] = field(default_factory=list)
    """For a listing, the captures of each item that matched."""
    secrets: set[str] = field(default_factory=set)
    """What must be masked although no config holds it: cookies, tokens, and the captures of `login`."""
