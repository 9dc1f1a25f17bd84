"""Drafts as the text of a scenario file."""

import json
import os
import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from canarium.drafting.drafts import Draft
from canarium.drafting.steps import DraftStep
from canarium.drafting.words import one_line
from canarium.errors import CanariumError, ConfigError

_WIDTH = 110
_HEADER = """\
# Drafted by `canarium draft`. This file is yours now: edit it, and delete what you do not want.
# A scenario runs only when the config lists this file in scenario_files, and its ID in scenario_ids.
# ${tag} is new for each run and marks what that run made. ${var:NAME} comes from `vars`, here or in the config.
schema_version: 1
scenarios:"""


class DraftFile:
    """A file that holds only this command's text. It is written before any try."""

    def __init__(self, path: Path, drafts: Sequence[Draft]) -> None:
        self.path, self.drafts = path, list(drafts)
        self._text = file_text(drafts)
        try:
            if not holds(path, drafts):
                with path.open("x", encoding="utf-8") as file:
                    file.write(self._text)
        except FileExistsError:
            raise exists_already(path) from None
        except OSError as error:
            raise ConfigError(f"{path}: {error.strerror}.") from None

    def put(self, draft: Draft) -> None:
        """Replace the draft that has this one's ID."""
        self.drafts = [draft if other.id == draft.id else other for other in self.drafts]
        if (text := file_text(self.drafts)) == self._text:
            return
        if not self.path.is_file() or self.path.read_bytes() != self._text.encode():
            raise CanariumError(f"{self.path} was changed during the tries, so they stop here.")
        # Whole or not at all, whenever the process is killed.
        scratch = self.path.with_name(f".{self.path.name}.{os.getpid()}")
        scratch.write_text(text, encoding="utf-8")
        scratch.replace(self.path)
        self._text = text


def exists_already(path: Path) -> ConfigError:
    return ConfigError(
        f"{path}: it exists already, and is never replaced. To draft afresh, move it away or name another with "
        "--output. To run it as it is, add it to scenario_files and its IDs to scenario_ids, then `canarium run`."
    )


def holds(path: Path, drafts: Sequence[Draft]) -> bool:
    """Whether the file is these drafts to the byte, so that nobody's work is in it."""
    with suppress(OSError):
        return path.is_file() and not path.is_symlink() and path.read_bytes() == file_text(drafts).encode()
    return False


def file_text(drafts: Sequence[Draft]) -> str:
    return "\n".join([_HEADER, *(line for draft in drafts for line in _scenario(draft))]) + "\n"


def _scenario(draft: Draft) -> Iterator[str]:
    yield ""
    lessons = [note for recipe in draft.recipe.lineage() for note in recipe.lessons.notes]
    for remark in [f"{draft.status}{': ' + draft.reason if draft.reason else ''}", *lessons]:
        yield from (f"  # {line}" for line in textwrap.wrap(one_line(remark, 400), _WIDTH - 4))
    yield f"  {draft.id}:"
    yield f"    summary: {_flow(draft.summary)}"
    if draft.variables:
        # With none of them set, a bare `vars:` would be null.
        yield "    vars:" if any(v.value is not None for v in draft.variables) else "    # vars:"
    for variable in draft.variables:
        entry = f"{_flow(variable.name)}: {_flow(variable.value)}"
        if variable.value is None:
            entry = f"# {variable.name}: {'(set in the config)' if variable.is_set else '?'}"
        yield f"      {entry}  # {one_line(variable.note)}"
    yield from _phases(draft.layout(), "    ")


def _phases(part: dict[str, Any], indent: str) -> Iterator[str]:
    for name, content in part.items():
        yield f"{indent}{_flow(name)}:" + (
            "  # Removed last to first." if content is part.get("items") and indent == "    " else ""
        )
        if isinstance(content, dict):
            yield from _phases(content, indent + "  ")
        else:
            for step in content:
                yield from _step(step, indent + "  ", in_list=len(content) > 1)


def _step(step: DraftStep, indent: str, *, in_list: bool) -> Iterator[str]:
    if step.comment:
        yield f"{indent}# {one_line(step.comment)}"
    lines = _block(step.keys, indent + "  " * in_list)
    yield f"{indent}- {next(lines).lstrip()}" if in_list else next(lines)
    yield from lines


def _block(mapping: dict[str, Any], indent: str) -> Iterator[str]:
    for key, value in mapping.items():
        is_path = isinstance(value, str) and re.fullmatch(r"/[\w/${}:.-]*[\w/}]", value, re.ASCII)
        line = f"{indent}{_flow(key)}: {value if is_path else _flow(value)}"
        if len(line) > _WIDTH and isinstance(value, dict):
            yield f"{indent}{_flow(key)}:"
            yield from _block(value, indent + "  ")
        else:
            yield line


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(k)}: {_flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    is_word = isinstance(value, str) and re.fullmatch(r"[A-Za-z_][\w.-]*( [\w.-]+)*", value, re.ASCII)
    if is_word and str(value).lower() not in ("true", "false", "null", "yes", "no", "on", "off"):
        return str(value)
    return json.dumps(value, ensure_ascii=not str(value).isprintable())
