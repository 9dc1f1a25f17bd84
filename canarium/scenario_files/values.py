"""The kinds of value in a scenario file, and whether each takes an unquoted `2.10` as a number or as text."""

import math
from datetime import date
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, WithJsonSchema

from canarium.actions.specs import ID_PATTERN
from canarium.config.settings import Duration, Text
from canarium.config.yaml_values import Spelled, TypedKey


def typed(value: object) -> object:
    return value.converted if isinstance(value, Spelled) and not isinstance(value.converted, date) else value


def _json(value: object) -> Any:
    value = typed(value)
    if isinstance(value, dict):
        return {str(k.written if isinstance(k, TypedKey) else k): _json(v) for k, v in value.items()}
    if isinstance(value, list):
        return [_json(child) for child in value]
    if isinstance(value, str) or type(value) is date:
        return str(value)
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError("this holds a value that JSON lacks; put it in quotes")


def _scalar(value: object) -> Any:
    """A value that is sent as text, and so as it is written."""
    if value is None or isinstance(value, dict | list):
        raise ValueError("write text, a number, true or false here")
    return str(value) if isinstance(value, Spelled) else _json(value)


def _parameter(value: object) -> Any:
    return [_scalar(child) for child in value] if isinstance(value, list) else _scalar(value)


def by_value(value: Any) -> Any:
    """In a form, a command or its environment, `2.10` is a number and goes as `2.1`, and `True` as `true`."""
    if isinstance(value, dict):
        return {key: by_value(child) for key, child in value.items()}
    return [by_value(child) for child in value] if isinstance(value, list) else typed(value)


def _default(value: object) -> Any:
    """Whether a variable goes out as text or as JSON is not known yet, so `2.10` keeps both meanings."""
    meaning = _json(value)
    return value if isinstance(value, Spelled) and not isinstance(meaning, str) else meaning


def _raw(value: object) -> Any:
    if isinstance(value, dict | list):
        raise ValueError("`body` is raw text; for a mapping or a list use `json`, or else put it in quotes")
    return _scalar(value)


def _identifier(name: str) -> str:
    if not ID_PATTERN.fullmatch(name):
        raise ValueError("an ID is lower-case parts joined by dots, such as 'tracker.issue.create'")
    return name


def _listed(value: object) -> object:
    return [typed(child) for child in value] if isinstance(value, list) else [typed(value)]


_SCALAR = {"type": ["string", "number", "boolean"]}
Json = Annotated[Any, PlainValidator(_json), WithJsonSchema({})]
Scalar = Annotated[Any, PlainValidator(_scalar), WithJsonSchema(_SCALAR)]
Parameter = Annotated[
    Any, PlainValidator(_parameter), WithJsonSchema({"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR}]})
]
Vars = dict[str, Annotated[Any, PlainValidator(_default), WithJsonSchema({})]]
Id = Annotated[
    str, AfterValidator(_identifier), WithJsonSchema({"type": "string", "pattern": f"^{ID_PATTERN.pattern}$"})
]
Statuses = Annotated[
    list[Annotated[int, Field(ge=0, le=599)]],
    Field(min_length=1),
    BeforeValidator(_listed, json_schema_input_type=int | list[int]),
]
Assertions = Annotated[
    list[Text], Field(min_length=1), BeforeValidator(_listed, json_schema_input_type=str | list[str])
]
RawText = Annotated[Any, PlainValidator(_raw), WithJsonSchema(_SCALAR)]
Patience = Annotated[Duration, BeforeValidator(typed), WithJsonSchema({"type": ["string", "number"]})]
