"""What the models of rule files and case files are built from."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, GetPydanticSchema

from canarium.rules.yaml_values import converted


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, hide_input_in_errors=True, defer_build=True
    )


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("this cannot be blank")
    return text


def _version_one(version: int) -> int:
    if version != 1:
        raise ValueError("the only schema version is 1")
    return version


NOT_NULL = GetPydanticSchema(lambda kind, handler: handler(kind)["schema"])
"""Marks an `X | None` field whose key may be left out but not left empty, which is usually an accident."""

CONVERTED = BeforeValidator(converted)
Name = Annotated[str, AfterValidator(_not_blank)]
Version = Annotated[int, CONVERTED, AfterValidator(_version_one), Field(json_schema_extra={"const": 1})]
