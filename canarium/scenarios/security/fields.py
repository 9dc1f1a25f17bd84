"""The places in an input schema where a caller can put free text."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

_MAX_DEPTH, _MAX_PARTS = 12, 5000
_FIXED_FORMATS = {"uuid", "date", "date-time", "time", "duration", "email"}


@dataclass(frozen=True)
class TextField:
    argument: str
    """The top-level argument that it is, or is inside of."""
    name: str
    description: str = ""
    format: str = ""
    is_required: bool = True
    is_nested: bool = False

    @property
    def words(self) -> list[str]:
        return words_of(self.name) or [""]


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def text_fields(schema: Mapping[str, Any]) -> list[TextField] | None:
    """None if the schema takes arguments that it does not list."""
    if "properties" not in schema and schema.get("additionalProperties") is not False:
        schema = {"additionalProperties": True, **schema}
    # A schema that refers to itself twice has more parts than could ever be walked.
    parts = islice(_parts(schema, schema, TextField("", ""), 0), _MAX_PARTS)
    fields = [field for field, part in parts if field.argument and _is_text(part)]
    return list(dict.fromkeys(fields)) if fields or not schema.get("additionalProperties") else None


def _parts(
    part: Any, root: Mapping[str, Any], field: TextField, depth: int
) -> Iterator[tuple[TextField, Mapping[str, Any]]]:
    part = {} if part is True else part
    if not isinstance(part, Mapping) or depth > _MAX_DEPTH:
        return
    described = f"{field.description} {part.get('description') or ''}".strip()
    field = replace(field, description=described, format=str(part.get("format", field.format)))
    yield field, part
    same = [_referred(part.get("$ref"), root), part.get("items")]
    same += [
        each for key in ("anyOf", "oneOf", "allOf") if isinstance(part.get(key), list) for each in part[key]
    ]
    for each in same:
        yield from _parts(each, root, field, depth + 1)
    properties, required = part.get("properties"), part.get("required")
    for name, each in properties.items() if isinstance(properties, Mapping) else ():
        is_required = isinstance(required, list) and name in required
        inner = TextField(
            field.argument or name, name, is_required=is_required, is_nested=bool(field.argument)
        )
        yield from _parts(each, root, inner, depth + 1)


def _referred(reference: object, root: Any) -> Any:
    if not (isinstance(reference, str) and reference.startswith("#/")):
        return None
    for key in reference[2:].split("/"):
        root = root.get(key) if isinstance(root, Mapping) else None
    return root


def _is_text(part: Mapping[str, Any]) -> bool:
    if part.keys() & {"enum", "const", "$ref", "anyOf", "oneOf", "allOf", "properties", "items"}:
        return False
    kinds = part.get("type", "string")
    is_text = any(kind in ("string", "array") for kind in (kinds if isinstance(kinds, list) else [kinds]))
    return is_text and str(part.get("format")) not in _FIXED_FORMATS
