"""Finds the archives in a reply, and opens those that it can."""

import base64
import bz2
import lzma
import re
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from canarium.clients.decoding import decompressed

MAX_BYTES = 32 * 1024 * 1024
MAX_MEMBERS = 20_000
MAX_DEPTH = 4

_STRETCH = re.compile(r"(?<![\w+/-])[\w+/-]{60,}+(?:\r?\n[\w+/-]{60,}+)*+", re.ASCII)
_LAST_LINE = re.compile(r"(\r?\n[\w+/-]*+)?", re.ASCII)
_SHORTEST = 130
"""A SHA-512 in hexadecimal is just below it, and a lock file has thousands of those."""
_HEAD = 600
# gzip, zip, bzip2, xz, Zstandard and 7-Zip.
_SIGNATURE = "\x1f\x8b\x08|PK\x03\x04|BZh[1-9]1AY&SY|\xfd7zXZ\0|\\(\xb5/\xfd|7z\xbc\xaf"
_RAW = re.compile(f"{_SIGNATURE}|ustar[\0 ]0")
# Also zlib and tar.
_DECODED = re.compile(f"{_SIGNATURE}|x[\x01\x9c\xda]|.{{257}}ustar".encode("latin-1"), re.DOTALL)


@dataclass(frozen=True)
class Contents:
    names: list[str]
    text: str


def holds_archive(text: str) -> bool:
    """As raw bytes, in base64 or in hexadecimal."""
    return bool(_RAW.search(text)) or next(_encoded(text), None) is not None


def contents_of(text: str) -> Contents | None:
    """Of all its archives. None if one is raw, broken, too large or of another kind."""
    if _RAW.search(text):
        # Read as UTF-8, as a file tool would read a document, compressed bytes are lost for good.
        return Contents([], "") if "\ufffd" in text else None
    if not all(found := list(_encoded(text))):
        return None
    names, parts, size = [], [], 0
    try:
        for name, part in (file for archive in found for file in _unpacked("", archive, MAX_DEPTH)):
            names.append(name)
            parts.append(part)
            if (size := size + len(part)) > MAX_BYTES or len(parts) > MAX_MEMBERS:
                return None
    except Exception:  # The libraries raise all sorts for a damaged archive.
        return None
    return Contents(names, b"\n".join(parts).decode(errors="replace"))


def _encoded(text: str) -> Iterator[bytes]:
    """Each is empty if only its start can be decoded."""
    for match in _STRETCH.finditer(text):
        if len(match[0]) < _SHORTEST:
            continue
        head = "".join(match[0][: 2 * _HEAD].split())[:_HEAD]
        for decode in (_from_base64, _from_hex):
            if _DECODED.match(decode(head)):
                rest = _LAST_LINE.match(text, match.end()) if "\n" in match[0] else None
                yield decode("".join((match[0] + (rest[0] if rest else "")).split()))


def _from_base64(text: str) -> bytes:
    return base64.urlsafe_b64decode(text[: -1 if len(text) % 4 == 1 else None] + "==")


def _from_hex(text: str) -> bytes:
    with suppress(ValueError):
        return bytes.fromhex(text)
    return b""


def _unpacked(name: str, content: bytes, depth: int) -> Iterator[tuple[str, bytes]]:
    if not _DECODED.match(content):
        yield name, content
        return
    if not depth or len(content) > MAX_BYTES:
        raise ValueError("too large")
    yield name, b""
    for inner, member in _members(content):
        yield from _unpacked(inner, member.read(MAX_BYTES + 1) if member else b"", depth - 1)


def _members(content: bytes) -> Iterator[tuple[str, IO[bytes] | None]]:
    file = BytesIO(content)
    if content.startswith(b"PK"):
        with ZipFile(file) as zipped:
            if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in zipped.infolist()):
                raise ValueError("`zipfile` would unpack it without a limit")
            yield from ((entry.filename, zipped.open(entry)) for entry in zipped.infolist())
    elif content[257:262] == b"ustar":
        with tarfile.open(fileobj=file, mode="r:") as tar:
            yield from ((entry.name, tar.extractfile(entry) if entry.isfile() else None) for entry in tar)
    elif content.startswith(b"x"):
        with suppress(zlib.error):  # Its signature is so short that random bytes have it too.
            yield "", BytesIO(zlib.decompressobj().decompress(content, MAX_BYTES + 1))
    elif content.startswith(b"\x1f"):
        # Some tars pad their output with zeros, in which a stream's own last bytes may end too.
        yield "", BytesIO(decompressed(content.rstrip(b"\0") + bytes(16), "gzip", MAX_BYTES))
    else:
        with bz2.open(file) if content.startswith(b"B") else lzma.open(file) as stream:
            yield "", stream
