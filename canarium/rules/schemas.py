"""JSON Schemas for editors. `python -m canarium.rules.schemas schemas` writes them to that folder."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from canarium.rules.cases import CaseFile
from canarium.rules.rule_file import RuleFile


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        # Editors offer a default as a completion, and most keys that default to nothing refuse null.
        generated = super().default_schema(schema)
        return {key: value for key, value in generated.items() if key != "default" or value is not None}


def for_editors(model: type[BaseModel]) -> dict[str, Any]:
    return {"$schema": _ForEditors.schema_dialect} | model.model_json_schema(schema_generator=_ForEditors)


def schemas() -> dict[str, dict[str, Any]]:
    """Each schema by its file name."""
    return {"rules.schema.json": for_editors(RuleFile), "action-tests.schema.json": for_editors(CaseFile)}


if __name__ == "__main__":
    for name, schema in schemas().items():
        Path(sys.argv[1], name).write_text(json.dumps(schema, indent=2) + "\n", encoding="utf-8")
