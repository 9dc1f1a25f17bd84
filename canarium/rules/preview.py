"""Fill a preview template from an action's arguments."""

import re
from collections.abc import Container, Mapping, Sequence
from string import Formatter
from typing import Any

MAX_WIDTH = 10_000

_ONLY_PLAIN_NAMES = re.compile(r"(?:[^{}]++|\{\w+\})*+")


class _Redacted:
    def __repr__(self) -> str:
        return "[redacted]"


class _Filler(Formatter):
    def __init__(self, visible: Container[str]) -> None:
        self._visible = visible

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if "._" in re.sub(r"\[[^\]]*\]", "[]", field_name):
            raise ValueError("private attribute")
        name = re.split(r"[.\[]", field_name)[0]
        if name in kwargs and name not in self._visible:
            return _Redacted(), name
        return super().get_field(field_name, args, kwargs)

    def format_field(self, value: Any, format_spec: str) -> Any:
        if any(int(digits) > MAX_WIDTH for digits in re.findall(r"\d+", format_spec)):
            raise ValueError("too wide")
        return repr(value) if isinstance(value, _Redacted) else format(value, format_spec)


def fill(template: str, args: Mapping[str, object], visible: Container[str]) -> str | None:
    """The preview, with arguments that are not `visible` redacted; the template itself if it does not fit."""
    if not template:
        return None
    try:
        if visible is args and _ONLY_PLAIN_NAMES.fullmatch(template):
            filled = template.format_map(args)
        else:
            filled = _Filler(visible).vformat(template, (), args)
        filled.encode()  # A lone surrogate could be neither printed nor stored.
    except (LookupError, AttributeError, TypeError, ValueError, OverflowError, RecursionError):
        return template
    return filled
