"""Hide the configured secrets in text that is about to be shown."""

import base64
import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, quote_plus

from canarium.errors import ActionError

MASK = "***"

_ESCAPE = re.compile(r"[\\%&]")
_END = 50_000
_ESCAPED_LETTER = re.compile(r"(%|\\u00)[3-7][1-9]")
_PART = 12
"""So many characters of a secret in a row are no coincidence."""
_WORD = re.compile(rf"[\w-]{{{_PART},}}")
_LONGEST_SPELLING = 5000
# Tokens that were fetched at run time are in no config, but give themselves away by their place.
_CREDENTIAL = re.compile(
    r"""(?i)(\b(?:basic|bearer)\s+|(?:access_token|refresh_token|client_secret)\\?["']?\s*[:=]\s*\\?["']?)[^\s"'&<\\]+"""
)


def mask(text: str, secrets: Iterable[str]) -> str:
    return _hide(text, _spellings(secrets))


def mask_reply(text: str, secrets: Iterable[str]) -> str:
    """For a service's own words, which may hold a secret that is cut short or damaged."""
    spellings = _spellings(secrets)
    text = _hide(text, spellings)
    for word in sorted(words_from(spellings, _ends(text)), key=len, reverse=True):
        text = text.replace(word, MASK)
    return text


def mask_fully(text: str, secrets: Iterable[str]) -> str:
    """Like `mask_reply`, and besides whatever stands where a token does."""
    return _CREDENTIAL.sub(rf"\1{MASK}", mask_reply(text, secrets))


def words_from(spellings: Iterable[str], text: str) -> list[str]:
    """The words of `text` that hold a part of one of these."""
    # Each part holds one of these short pieces, and there are far fewer of them to look for.
    short = (s for s in spellings if len(s) < _LONGEST_SPELLING and any(half in text for half in _halves(s)))
    # A plain word is more likely part of a host's or a folder's name.
    parts = {part for s in short for part in _parts(s) if not re.fullmatch(r"[A-Z]?[a-z_-]+", part)}
    parts = {part for part in parts if part in text}
    return [word for word in set(_WORD.findall(text) if parts else ()) if not parts.isdisjoint(_parts(word))]


@contextmanager
def masking(secrets: Iterable[str]) -> Iterator[None]:
    """Keep tokens that are in no config out of this block's errors. `secrets` may grow meanwhile."""
    try:
        yield
    except ActionError as error:
        error.detail = mask_reply(error.detail, secrets)
        raise


def mask_within(value: Any, masked: Callable[[str], str]) -> Any:
    """A copy of a JSON value with each of its strings masked."""
    if isinstance(value, dict):
        return {masked(key): mask_within(item, masked) for key, item in value.items()}
    if isinstance(value, list):
        return [mask_within(item, masked) for item in value]
    return masked(value) if isinstance(value, str) else value


def _spellings(secrets: Iterable[str]) -> set[str]:
    return {spelling for secret in secrets if secret for spelling in spellings_of(secret)}


def _hide(text: str, spellings: set[str]) -> str:
    if _ESCAPE.search(text):
        spellings = spellings | {found for plain in spellings for found in _escaped(plain, text)}
    for spelling in sorted(spellings, key=len, reverse=True):
        text = text.replace(spelling, MASK)
    return text


def _escaped(plain: str, text: str) -> list[str]:
    """Its occurrences with any of its characters escaped for JSON, a URL or HTML, once or several times over."""
    if len(plain) >= _LONGEST_SPELLING:
        return []
    # The pattern is slow to compile and to run, so it is used only where it might match.
    if max(re.split(r"[^A-Za-z0-9]", plain), key=len) not in text:
        text = _ends(text)  # Hardly anything escapes letters too.
        if not _ESCAPED_LETTER.search(text):
            return []
    return re.findall("".join(map(_any_spelling, plain)), text)


def _any_spelling(sign: str) -> str:
    units = sign.encode("utf-16-be", "replace").hex(" ", 2).split()
    forms = [
        "".join(f"%(?:25)*{byte:02x}" for byte in sign.encode(errors="replace")),
        "".join(rf"\\{{1,8}}u{unit}" for unit in units),
        f"&#(?:x0*{ord(sign):x}|0*{ord(sign)});",
        re.escape(html.escape(sign)) if sign in '&<>"' else "(?!)",
    ]
    plain = r"\\{1,8}+" if sign == "\\" else rf"\\{{0,7}}{re.escape(sign)}"
    return f"(?:(?i:{'|'.join(forms)})|{plain})"


def _ends(text: str) -> str:
    """Of a long text, only these are ever shown on a terminal."""
    return text if len(text) <= 2 * _END else f"{text[:_END]} {text[-_END:]}"


def _parts(text: str) -> Iterator[str]:
    return (text[start : start + _PART] for start in range(len(text) - _PART + 1))


def _halves(text: str) -> Iterator[str]:
    half = _PART // 2
    return (text[start : start + half] for start in range(0, len(text) - half + 1, half))


def spellings_of(secret: str) -> Iterator[str]:
    """The forms in which a secret turns up in URLs, pages, JSON and base64."""
    # A header's value such as "Bearer abc" is often echoed without its scheme.
    for text in {secret, *(word for word in secret.split()[-1:] if len(word) >= 8)}:
        raw = text.encode(errors="replace")
        yield from (text, quote(raw, safe=""), quote(raw), quote_plus(raw), html.escape(text))
        yield from (json.dumps(text)[1:-1], repr(text)[1:-1], repr(raw)[2:-1])
        if len(raw) >= 8:
            yield base64.b64encode(raw).decode().rstrip("=")
        # Inside a longer base64 string the secret can start at any of three offsets.
        for offset in range(3):
            whole_groups = raw[offset:][: (len(raw) - offset) // 3 * 3]
            if len(whole_groups) >= 6:
                yield base64.b64encode(whole_groups).decode()
