"""Where some steps go and what they ask for, apart from the credentials that they go with."""

import json
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import parse_qsl

from canarium.digests import digest
from canarium.scenario_files.replies import shown
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.templates import is_reference, variables
from canarium.scenario_files.writes import CREDENTIAL
from canarium.scenarios.run import Run

_INCIDENTAL = ("action", "within")


def public_digest(
    run: Run, steps: Sequence[BoundStep], tools: Sequence[dict[str, Any]], *, only_sent: bool = False
) -> str:
    """The same in every run, and after a credential is renewed."""
    parts: list[object] = [_public(tool | {"url": _url_parts(str(tool.get("url", "")))}) for tool in tools]
    for bound in steps:
        keys = bound.step.sent if only_sent else bound.step.written
        written = _public({key: value for key, value in keys.items() if key not in _INCIDENTAL})
        used = variables(written)
        parts += [
            written,
            _public({name: value for name, value in bound.settings(run).items() if name in used}),
        ]
    return digest(json.dumps(parts, sort_keys=True, default=str).replace(run.tag, ""))


def credentials_of(run: Run, steps: Sequence[BoundStep]) -> Iterator[str]:
    """What `public_digest` leaves out of these steps, and all that `login` is given."""
    for bound in steps:
        written = bound.step.written
        public = set() if bound.phase == "login" else variables(_public(written))
        for name, value in bound.settings(run).items():
            if name not in public or (is_reference(name) and CREDENTIAL.search(name)):
                yield shown(value).replace(run.tag, "")
        if bound.phase == "login":
            yield json.dumps(bound.step.request, sort_keys=True, default=str)


def _url_parts(url: str) -> object:
    address, _, query = url.partition("?")
    return [address.rstrip("/"), dict(parse_qsl(query))]


def _public(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _public(child) for key, child in value.items() if not CREDENTIAL.search(key)}
    return [_public(child) for child in value] if isinstance(value, list) else value
