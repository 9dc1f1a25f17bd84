"""What `run --verbose` shows of a step, and what it must hide."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from canarium.guard.masking import MASK, mask_reply
from canarium.scenario_files.exchanges import Exchange
from canarium.scenario_files.replies import scalars, shown
from canarium.scenario_files.writes import is_credential

_TELLING_HEADERS = ("content-type", "location", "link", "retry-after")
_MAX_ITEMS = 10


def transcript(exchange: Exchange, headers: Mapping[str, str], *, is_login: bool) -> Iterator[str]:
    """Lines for what was sent (`>`), what came back (`<`), a command's errors (`!`) and what was captured (`=`)."""
    names = dict.fromkeys([*_TELLING_HEADERS, *map(str.lower, headers.values())])
    lines = [("> ", exchange.request)]
    lines += [("< ", f"{name}: {exchange.headers[name]}") for name in names if name in exchange.headers]
    if exchange.data not in (None, ""):
        lines.append(("< ", reply_text(exchange, is_login=is_login)))
    if exchange.status:  # A command that succeeds may still chatter.
        lines.append(("! ", exchange.stderr.rstrip()))
    for captured in exchange.captured[:_MAX_ITEMS]:
        for name, value in captured.items():
            lines.append(("= ", f"{name} = {MASK if is_login or is_credential(name) else shown(value)}"))
    secrets = exchange.secrets | credentials_in(
        {"": exchange.data} if isinstance(exchange.data, dict) else {}
    )
    for mark, text in lines:
        if text:
            yield f"  {mark}{mask_reply(text, secrets)}".replace("\n", "\n    ")


def reply_text(exchange: Exchange, *, is_login: bool) -> str:
    has_signed_in = is_login and (exchange.status or 0) < 400
    return shown(_blanked(exchange.data) if has_signed_in else exchange.data)


def credentials_in(values: Mapping[str, Any], *, all_are: bool = False) -> set[str]:
    """All the values, or those under a name that people give to credentials, at any depth."""
    found = set()
    for name, value in values.items():
        if all_are or is_credential(name):
            # Masking every "1" would hide nothing and make the rest unreadable.
            texts = (shown(v) for v in scalars(value) if not isinstance(v, bool | None))
            found |= {text for text in texts if len(text) >= 4}
        elif isinstance(value, dict):
            found |= credentials_in(value)
    return found


def _blanked(data: Any) -> Any:
    """A login's reply without its values, any of which may be a credential."""
    if isinstance(data, dict):
        return {key: _blanked(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_blanked(value) for value in data]
    if isinstance(data, str) and re.match(r"\s*<", data):
        data = re.sub(r"""((?:value|content)=)("[^"]*"|'[^']*')""", rf"\1{MASK}", data)
        return re.sub(r"[\w+=.-]{20,}", MASK, data)
    return MASK if isinstance(data, str) and data else data
