"""Reading the small text files that a config is made of."""

import io
import os
from pathlib import Path


def expanded(path: str | Path) -> Path:
    """With `~` spelt out. One that names no user stays, and is then a file that is missing."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - pathlib's raises for an unknown user


def read_limited(path: Path, max_bytes: int) -> str | None:
    """The file's UTF-8 text, or None if there is more of it. A device or a pipe has no size to ask for."""
    with path.open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        return None
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
