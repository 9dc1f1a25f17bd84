"""Finds an archive in a reply. No check can read what is in one."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress

_STRETCH = re.compile(r"(?<![\w+/-])[\w+/-]{60,}+(?:\r?\n[\w+/-]{60,}+)*+", re.ASCII)
_SHORTEST = 130
"""A SHA-512 in hexadecimal is just below it, and a lock file has thousands of those."""
_HEAD = 600
# gzip, zip, bzip2, xz, Zstandard and 7-Zip.
_SIGNATURE = "\x1f\x8b\x08|PK\x03\x04|BZh[1-9]1AY&SY|\xfd7zXZ\0|\\(\xb5/\xfd|7z\xbc\xaf"
_RAW = re.compile(f"{_SIGNATURE}|ustar[\0 ]0")
_DECODED = re.compile(f"{_SIGNATURE}|x[\x01\x9c\xda]|.{{257}}ustar", re.DOTALL)  # Also zlib and tar.


def holds_archive(text: str) -> bool:
    """As raw bytes, in base64 or in hexadecimal."""
    stretches = (match[0] for match in _STRETCH.finditer(text) if len(match[0]) >= _SHORTEST)
    heads = (head.decode("latin-1") for stretch in stretches for head in _heads(stretch))
    return bool(_RAW.search(text)) or any(map(_DECODED.match, heads))


def _heads(stretch: str) -> Iterator[bytes]:
    head = "".join(stretch[: 2 * _HEAD].split())[:_HEAD]
    head = head[: len(head) // 4 * 4]
    yield base64.urlsafe_b64decode(head)
    with suppress(ValueError):
        yield bytes.fromhex(head)
