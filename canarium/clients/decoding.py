"""From the bytes of a reply to its text and its values, within limits."""

import json
import zlib
from contextlib import suppress
from typing import Any

from canarium.errors import UnexpectedReply

MAX_REPLY_BYTES = 32 * 1024 * 1024
MAX_VALUES = 2_000_000
"""Three bytes of JSON can take a hundred of memory, so a reply's size alone is no limit."""

TOO_LARGE = "The reply is larger than Canarium accepts. Ask the service for less."
TOO_MANY = f"The reply holds more than {MAX_VALUES:,} values. Ask the service for less."

_UNREADABLE = {"br": "Brotli", "zstd": "Zstandard", "compress": "LZW"} | {
    name: name for name in ("bzip2", "lz4", "lzma", "snappy", "xz")
}
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_GZIP_START = b"\x1f"
_MAX_STREAMS = 100
_MAX_STRAY_BYTES = 1024
"""A script may print a line break or a warning after its compressed output."""


def decompressed(content: bytes, encoding: str, max_bytes: int) -> bytes:
    """`encoding` is the `Content-Encoding` header. Servers put other things there, such as `UTF-8`."""
    codings = encoding.lower().replace("x-", "").replace(",", " ").split()[:4]
    for coding in reversed(codings) if content else ():
        if coding in ("gzip", "deflate"):
            # Some servers mean by "deflate" a stream without the header that the standard asks for.
            is_bare = coding == "deflate" and content[:1] != _GZIP_START and int.from_bytes(content[:2]) % 31
            content = _inflated(content, -zlib.MAX_WBITS if is_bare else _GZIP_OR_ZLIB, max_bytes)
        elif coding in _UNREADABLE:
            raise UnexpectedReply(
                f"The reply is compressed with {_UNREADABLE[coding]}, which Canarium did not ask for and "
                "cannot read. Make the service, or the proxy before it, honour `Accept-Encoding: gzip`."
            )
    return content


def _inflated(content: bytes, framing: int, max_bytes: int) -> bytes:
    """Not with the `gzip` module, which takes many seconds over padding or over a million empty streams."""
    inflated = bytearray()
    for _ in range(_MAX_STREAMS):
        stream = zlib.decompressobj(framing)
        try:
            inflated += stream.decompress(content, max_bytes + 1 - len(inflated))
        except zlib.error:
            break
        if len(inflated) > max_bytes:
            raise UnexpectedReply(TOO_LARGE)
        if not stream.eof:
            break
        content = stream.unused_data
        if len(content) <= _MAX_STRAY_BYTES and _GZIP_START not in content:
            return bytes(inflated)
    raise UnexpectedReply(
        "The reply is compressed, but is cut short or damaged. Look for a proxy that alters replies."
    )


def text_of(content: bytes, charset: str | None) -> str:
    encodings = [*filter(None, [charset]), json.detect_encoding(content)]
    # Servlet containers declare ISO-8859-1 for whatever they send, and real ISO-8859-1 is rarely valid UTF-8.
    # UTF-16 with its zeros, and ISO-2022 with its escapes, can be.
    is_plain = b"\0" not in content[:4] and b"\x1b" not in content
    for encoding in ["utf-8", *encodings] if is_plain else encodings:
        with suppress(LookupError, ValueError):
            return content.decode(encoding).removeprefix("\ufeff")
    return content.decode("utf-8-sig", "replace")


def check_count(text: str, *marks: str) -> None:
    """Refuse text that these marks divide into too many values. Counting is far cheaper than reading."""
    if len(text) > MAX_VALUES and sum(map(text.count, marks)) > MAX_VALUES:
        raise UnexpectedReply(TOO_MANY)


def from_json(text: str) -> Any:
    if text.lstrip().startswith(("[", "{")):
        check_count(text, ",", "[", "{")
    return json.loads(text)


def decoded(text: str) -> Any:
    """JSON if it is JSON, otherwise the text without its last line break."""
    try:
        return from_json(text)
    except (ValueError, RecursionError):
        return text.removesuffix("\n").removesuffix("\r")
