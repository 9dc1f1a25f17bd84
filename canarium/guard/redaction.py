"""Finds secrets and personal data in text, and replaces them with labels that cannot be reversed.

Every pattern starts at a boundary and is bounded or possessive, so time grows in step with the text.
"""

import re
from collections.abc import Iterable, Mapping

from pydantic import JsonValue

from canarium.guard.masking import spellings_of
from canarium.guard.payloads import parts_of

MAX_DEPTH = 64
# A shorter configured secret is matched as a whole word, since it turns up by chance inside others.
_DISTINCTIVE_LENGTH = 8

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    # Only what looks like a key's body goes, so that a bare header cannot hide prose from the reviewer.
    r"(?:\s|\\[nr]|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,80}|[A-Za-z0-9+/=]{16,}+"
    r"|[A-Za-z0-9+/=]{1,15}+(?=(?:\s|\\[nr]){0,4}(?:-----END|=)))*+"
    r"(?:-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----)?"
)
_TOKEN = re.compile(
    r"(?:(?<![\w-])|(?<=\\[nrt]))(?:"
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b|gh[pousr]_\w{20,}+|github_pat_\w{20,}+|glpat-[\w-]{20,}+"
    r"|(?:xox[a-z]|xapp)-[\w%-]{10,}+|sk-(?=[\w-]{0,60}[A-Z\d])[\w-]{20,}+|[sr]k_(?:live|test)_\w{16,}+"
    r"|whsec_\w{20,}+|AIza[\w-]{30,}+|ya29\.[\w.-]{20,}+|GOCSPX-[\w-]{20,}+|1//0[\w-]{30,}+"
    r"|lin_(?:api|oauth)_\w{20,}+|syt_\w{20,}+|(?:npm|hf|pn[ub])_[A-Za-z0-9]{30,}+|pypi-AgE[\w-]{30,}+"
    r"|SG\.[\w-]{16,}+\.[\w-]{16,}+|AGE-SECRET-KEY-1\w{20,}+|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+)",
    re.A,
)
_NAME = (
    r"(?:pass(?:word|wd|phrase)|secret|(?:api|access|secret|private|signing|account)[ _-]?key|token"
    r"|credentials?|authorization|cookie|(?<=[_-])(?:pass|pwd))"
)
_SECRET_KEY = re.compile(rf"{_NAME}$", re.I)
_PAGING = r"(?<!page)(?<!page_)(?<!next_)(?<!sync)(?<!sync_)"
_LABELLED = [
    re.compile(pattern, re.I)
    for pattern in (
        r"(?P<label>\b(?:bearer|(?<=authorization: )(?:basic|token)) ++)(?P<value>(?:[\w.~+/=-]){12,}+)",
        r"(?P<label>://[^\s:/@]{0,256}+:)(?P<value>[^\s/@]{1,256}+)(?=@)",
        r"(?P<label>(?<!\S)(?:-u|--user) ['\"]?[\w.@-]{1,64}+:)(?P<value>(?!\d++\s)[^\s'\"]++)",
        rf"(?P<label>{_PAGING}{_NAME}\\?['\"]?[ \t]{{0,8}}(?:=>|[:=])[ \t]{{0,8}}\\?(?P<q>['\"]))"
        r"(?P<value>(?:(?!\\?(?P=q))[^\n])++)",
        rf"(?P<label>(?:{_PAGING}{_NAME}[ \t]{{0,8}}[:=]|--(?:password|token|api-key) |password is )"
        r"[ \t]{0,8}+)(?P<value>[^\s'\"&;,|]++)",
    )
]
_PLACEHOLDER = re.compile(r"[$<{\[(%=]|[*x.]+$|(?:true|false|null|none|bearer|basic)$|[a-z_.]+[(\[]", re.I)
# A variable or a type, which source code puts where a config has the secret itself. Real ones nearly all have a digit.
_NAME_IN_CODE = re.compile(
    rf"(?:[A-Za-z_]++\??\.#?)++[A-Za-z_]*(?i:{_NAME})|[A-Za-z]*(?:Token|Credentials?|piKey)|SecretStr"
)
_CARD = re.compile(r"(?<![\w.])(?=([2-6]\d{12,18}|[2-6]\d{3}(?:[ -]\d{3,6}){2,4})(?!\w))")
_PERSONAL = {
    "email": re.compile(r"(?<![\w.%+-])[\w.%+-]++@[\w-]++(?:\.[\w-]++)++(?<!\d)"),
    "ssn": re.compile(r"(?<![\w-])(?!000|666|9)\d{3}([- ])\d\d\1\d{4}(?![\w-])"),
    "phone": re.compile(
        r"(?<![\w+])(?:\+\d(?:[ .()-]{0,2}\d){7,14}|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"
        r"|0\d{2,4} \d{3,4} ?\d{3,4})(?!\w)"
    ),
}
_CREDENTIAL = "[redacted:credential]"


class TooDeep(ValueError):
    """The payload is nested more deeply than `MAX_DEPTH`."""


def without_tokens(text: str) -> str:
    """Only those with a well-known prefix, so that our own words about a `token` key stay."""
    return _TOKEN.sub(_CREDENTIAL, text)


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        forms = {form for secret in secrets if secret.strip() for form in spellings_of(secret.strip())}
        patterns = [
            re.escape(form) if len(form) >= _DISTINCTIVE_LENGTH else rf"(?<!\w){re.escape(form)}(?!\w)"
            for form in sorted(forms, key=len, reverse=True)
        ]
        self._configured = re.compile("|".join(patterns) or "(?!)")

    def redact(self, payload: object, *, only_configured: bool = False, _depth: int = 0) -> JsonValue:
        """A copy with keys and values redacted. Raises `TooDeep`."""
        if _depth > MAX_DEPTH:
            raise TooDeep

        def inner(value: object) -> JsonValue:
            return self.redact(value, only_configured=only_configured, _depth=_depth + 1)

        if isinstance(payload, Mapping):
            copy: dict[str, JsonValue] = {}
            for key, value in payload.items():
                name = str(inner(key))
                while name in copy:  # Two keys may redact to one, and neither value may drop from view.
                    name += f"#{len(copy)}"
                copy[name] = (
                    _CREDENTIAL if not only_configured and _named_secret(key, value) else inner(value)
                )
            return copy
        if isinstance(payload, list | tuple):
            return [inner(item) for item in payload]
        if payload is None or isinstance(payload, bool):
            return payload
        text = self._configured.sub(_CREDENTIAL, str(payload))
        text = text if only_configured else _without_patterns(text)
        return payload if isinstance(payload, int | float) and text == str(payload) else text

    def contains_secret(self, payload: object) -> bool:
        """Whether it holds a key or credential. Personal data does not count; too deep a payload does."""
        for value, depth in parts_of(payload):
            if depth > MAX_DEPTH:
                return True
            if isinstance(value, Mapping):
                if any(_named_secret(key, item) and _is_opaque(str(item)) for key, item in value.items()):
                    return True
            elif not isinstance(value, list | tuple) and self._in_text(str(value)):
                return True
        return False

    def contains_configured(self, payload: object) -> bool:
        scalars = (value for value, _ in parts_of(payload) if isinstance(value, str | int | float))
        return any(self._configured.search(str(value)) for value in scalars if not isinstance(value, bool))

    def _in_text(self, text: str) -> bool:
        if any(pattern.search(text) for pattern in (self._configured, _PRIVATE_KEY, _TOKEN)):
            return True
        return any(_is_opaque(match["value"]) for pattern in _LABELLED for match in pattern.finditer(text))


def _named_secret(key: object, value: object) -> bool:
    name = str(key)[-64:]
    paging = re.search(r"(page|next|sync)_?token$", name, re.I)
    return (
        isinstance(value, str | int)
        and not isinstance(value, bool)
        and bool(_SECRET_KEY.search(name))
        and not paging
    )


def _is_opaque(value: str) -> bool:
    """Tells `password: hunter2x` from `password: required` and `password=$PASSWORD`."""
    value = re.sub(r"^(?:bearer|basic) ", "", value.lstrip("`").rstrip("):"), flags=re.I)
    if len(value) < 6 or _PLACEHOLDER.match(value) or _NAME_IN_CODE.fullmatch(value):
        return False
    return not re.fullmatch(r"[A-Za-z][a-z_. -]{0,18}[.!?]?", value)


def _without_patterns(text: str) -> str:
    text = _TOKEN.sub(_CREDENTIAL, _PRIVATE_KEY.sub("[redacted:private-key]", text))
    for pattern in _LABELLED:
        # A command substitution stays: it is no secret, and the reviewer needs to see it.
        text = pattern.sub(
            lambda m: m[0] if re.match(r"\$\(|`|\[redacted", m["value"]) else m["label"] + _CREDENTIAL, text
        )
    text = _without_cards(text)
    for label, pattern in _PERSONAL.items():
        text = pattern.sub(f"[redacted:{label}]", text)
    return text


def _without_cards(text: str) -> str:
    pieces, done = [], 0
    for match in _CARD.finditer(text):
        if match.start() < done:
            continue
        # An expiry date or a security code may follow the number as one more group.
        groups = re.split(r"[ -]", match[1])
        for count in range(len(groups), 0, -1):
            if _passes_luhn("".join(groups[:count])):
                pieces += [text[done : match.start()], "[redacted:card]"]
                done = match.start() + len(" ".join(groups[:count]))
                break
    return "".join(pieces) + text[done:]


def _passes_luhn(digits: str) -> bool:
    if not 13 <= len(digits) <= 19:
        return False
    return (
        sum(sum(divmod(int(digit) * (1 + i % 2), 10)) for i, digit in enumerate(reversed(digits))) % 10 == 0
    )
