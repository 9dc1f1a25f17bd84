"""Which values in a tool's table, and in other settings, are secrets."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import parse_qsl, unquote, urlsplit

from canarium.config.settings import ToolSettings, secrets_in

_SECRET_NAME = re.compile(
    r"key|token|secret|pass|pwd|auth|cookie|credential|session|\bpin\b|_pin|_pat\b", re.I
)
# A word, a number, a date or a version, a media type, or the address of a host.
_PLAIN = re.compile(
    r"[A-Za-z]{0,12}|v?[\d.-]{1,10}|(application|text)/[a-z.+-]+(, ?[a-z/.+*-]+)*|https?://[\w.:-]+/?"
)


def secrets_of(tool: ToolSettings, referenced: Collection[str]) -> Iterator[str]:
    """What its model declares secret, and what its addresses and its command carry.

    `env` and `headers` mix secrets with settings such as `DEBUG = "1"`. Taking those for secrets would garble
    every message, and refuse every call, that has a 1 in it.
    """
    for field, value in tool:
        if field in ("env", "headers") and isinstance(value, Mapping):
            named = [(name, text) for name in value for text in secrets_in(value[name])]
            found = [text for name, text in named if _SECRET_NAME.search(name) or not _is_plain(text)]
        elif field == "command" and isinstance(value, tuple):
            found = [text for text in referenced if any(text in w for w in value) and not _is_plain(text)]
        else:
            found = list(secrets_in(value))
        yield from found
        for address in [str(value)] if field == "url" else found:
            yield from _in_address(address)


def secrets_among(settings: Iterable[tuple[str, str]]) -> list[str]:
    """The values that are named as secrets, less any such as "postgres" that ordinary calls would mention."""
    return [text for name, text in settings if _SECRET_NAME.search(name) and not _is_plain(text)]


def _is_plain(text: str) -> bool:
    folder = os.path.dirname(text)  # noqa: PTH120 - pathlib's would be "." for any word.
    is_path = text.startswith(("./", "~/")) or os.path.exists(text if folder == "/" else folder)  # noqa: PTH110
    return is_path or bool(_PLAIN.fullmatch(text))


def _in_address(text: str) -> Iterator[str]:
    with suppress(ValueError):
        if (parts := urlsplit(text)).netloc:
            carried = [unquote(parts.password or ""), *(value for _, value in parse_qsl(parts.query))]
            yield from (value for value in carried if len(value) >= 8)
