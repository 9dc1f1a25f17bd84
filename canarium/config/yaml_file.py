"""Load a YAML file into a Pydantic model, or say everything that is wrong with it, line by line.

    scenarios = YamlFile(path).parse(ScenarioFile)

Files are YAML 1.1 with anchors and merge keys, except that unquoted `NO`, `on`, `0300` and `12:30` stay text.
A boolean or numeric field takes them with `BeforeValidator(yaml_values.converted)`.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from canarium.config.yaml_escapes import join_surrogate_pairs
from canarium.config.yaml_values import Builder, Location, Refused, TypedKey
from canarium.errors import ConfigError, did_you_mean, if_pasted

MAX_BYTES = 32 * 1024 * 1024
MAX_SEPARATORS = 3_000_000
MAX_PROBLEMS = 1000

ModelT = TypeVar("ModelT", bound=BaseModel)

_MESSAGES = {
    "missing": "this key is required; add it.",
    "dict_type": "write a mapping of keys to values here.",
    "model_type": "write a mapping of keys to values here.",
    "list_type": "write a list here.",
    "string_type": "write text here; quotes make text of a number, date or boolean.",
    "string_too_short": "this cannot be empty; fill it in.",
    "int_type": "write a whole number here.",
    "bool_type": "write true or false here.",
    "invalid_key": "unknown key.",
}


class YamlFile:
    """A file that has been read. Raises `ConfigError` if it is unreadable, not YAML or past a limit."""

    def __init__(self, path: str | os.PathLike[str], *, keep_spelling: bool = False) -> None:
        """With `keep_spelling`, a scalar such as `2.10` is `Spelled`, and the model chooses its meaning."""
        self.name = os.fspath(path)
        try:
            with Path(path).open("rb") as file:
                self._content = file.read(MAX_BYTES + 1)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise ConfigError(f"{self.name}: cannot read this file: {reason}.") from None
        if len(self._content) > MAX_BYTES:
            raise ConfigError(f"{self.name}: the file is larger than {MAX_BYTES >> 20} MiB; split it.")
        # A value can take two bytes, and counting what divides values is far quicker than reading them.
        if sum(map(self._content.count, (b"\n", b",", b"[", b"{", b"- ", b"? "))) > MAX_SEPARATORS:
            problem = f"the file has more than {MAX_SEPARATORS:,} lines, commas and brackets; split it."
            raise ConfigError(f"{self.name}: {problem}")
        try:
            self._content = join_surrogate_pairs(self._content)
            builder = Builder(self._content, keep_spelling=keep_spelling)
            self._data = builder.build()
        except Refused as refusal:
            faults = [(f.line, f.location, f.message) for f in [refusal, *builder.faults]]
            raise self._error(faults) from None
        except (yaml.YAMLError, UnicodeError) as error:
            raise self._error([self._syntax_problem(error)]) from None
        self._faults = [(fault.line, fault.location, fault.message) for fault in builder.faults]

    def parse(self, model: type[ModelT], context: object = None) -> ModelT:
        """Validate the document, or raise a `ConfigError` that lists all of its problems."""
        try:
            parsed = model.model_validate({} if self._data is None else self._data, context=context)
        except ValidationError as invalid:
            raise self.error(problems_of(invalid, model, self._data)) from None
        if self._faults:
            raise self.error([])
        return parsed

    def error(self, problems: Iterable[tuple[Location, str]]) -> ConfigError:
        """The error to raise for (location, message) pairs, such as `(("cases", 3, "tool"), "…")`."""
        located = list(problems)
        lines = self._lines([location for location, _ in located])
        found = [(line, *problem) for line, problem in zip(lines, located, strict=True)]
        return self._error([*self._faults, *found])

    def _error(self, problems: list[tuple[int, Location, str]]) -> ConfigError:
        shown = [
            ": ".join(filter(None, [f"{self.name}:{line}", _dotted(location), message]))
            for line, location, message in sorted(problems, key=lambda problem: problem[0])[:MAX_PROBLEMS]
        ]
        if len(problems) > MAX_PROBLEMS:
            shown.append(f"{self.name}: and at least {len(problems) - MAX_PROBLEMS:,} more problems.")
        return ConfigError(*shown)

    def _syntax_problem(self, error: Exception) -> tuple[int, Location, str]:
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            message = f"invalid YAML: {error.problem}"
            if error.context and error.context_mark:
                message += f" {error.context} from line {error.context_mark.line + 1}"
            advice = "Check the quotes and brackets, and indent with spaces, not tabs."
            if "escape" in str(error.problem):
                advice = "Write the character itself, or put text with backslashes in single quotes."
            return error.problem_mark.line + 1, (), f"{message}. {advice}{if_pasted(self._content)}"
        line = self._content.count(b"\n", 0, getattr(error, "position", getattr(error, "start", 0))) + 1
        return line, (), f"unreadable text ({getattr(error, 'reason', 'bad bytes')}); save the file as UTF-8."

    def _lines(self, locations: list[Location]) -> list[int]:
        """The line of each location, or of its nearest parent that is written out.

        A second pass finds them, so that a valid file pays nothing for line numbers.
        """
        paths = [tuple(map(str, location)) for location in locations]
        wanted = {path[:end] for path in paths for end in range(len(path) + 1)}
        lines: dict[tuple[str, ...], int] = {}
        loader: Any = yaml.CSafeLoader(self._content)

        def visit(event: Any, path: tuple[str, ...], line: int) -> None:
            if path in wanted:
                lines[path] = line + 1
            if isinstance(event, yaml.CollectionStartEvent):
                index = 0
                while not isinstance(child := loader.get_event(), yaml.CollectionEndEvent):
                    if isinstance(event, yaml.MappingStartEvent):
                        visit(loader.get_event(), (*path, getattr(child, "value", "")), child.start_mark.line)
                    else:
                        visit(child, (*path, str(index)), child.start_mark.line)
                    index += 1

        if paths and self._data is not None:
            _, _, root = loader.get_event(), loader.get_event(), loader.get_event()
            visit(root, (), root.start_mark.line)
        return [
            next((lines[path[:end]] for end in range(len(path), -1, -1) if path[:end] in lines), 1)
            for path in paths
        ]


def problems_of(invalid: ValidationError, model: type[BaseModel], data: object) -> list[tuple[Location, str]]:
    """Pydantic's errors as (location, message) pairs, with suggestions. No message quotes a value."""
    if (count := invalid.error_count()) > 100 * MAX_PROBLEMS:
        # Pydantic lists its errors all or none, at about a kilobyte each.
        return [((), f"{count:,} problems are too many to list; try a small part of the file first.")]
    problems = []
    for number, error in enumerate(invalid.errors(include_url=False)):
        location = _in_document(error, data)
        problems.append(
            (location, _message(error, model, location) if number < MAX_PROBLEMS else error["msg"])
        )
    return problems


def _in_document(error: ErrorDetails, data: Any) -> Location:
    """The error's location without the steps that Pydantic adds for the members of a union."""
    location = []
    for number, step in enumerate(error["loc"], 1):
        if isinstance(data, Mapping) and (step in data or TypedKey(str(step), "") in data):
            data = data[step if step in data else TypedKey(str(step), "")]
        elif isinstance(data, list) and isinstance(step, int) and step < len(data):
            data = data[step]
        elif number < len(error["loc"]) or error["type"] != "missing":
            continue
        location.append(step)
    return tuple(location)


def _message(error: ErrorDetails, model: type[BaseModel], location: Location) -> str:
    if error["type"] == "extra_forbidden" and location:
        known = list(dict.fromkeys(_keys_at(model, location[:-1])))
        listing = f" The keys here are {', '.join(known)}." if known else ""
        return f"unknown key.{did_you_mean(str(location[-1]), known) or listing}"
    if error["type"] == "literal_error":
        expected = error["ctx"]["expected"]
        typed = error["input"] if isinstance(error["input"], str) else ""
        return f"write {expected}." + did_you_mean(typed, re.findall(r"'([^']+)'", expected))
    if error["type"] == "too_short" and error["ctx"]["min_length"] == 1:
        return "this cannot be empty; add at least one entry."
    message = _MESSAGES.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    return message if message.endswith((".", "?")) else f"{message}."


def _keys_at(kind: Any, location: Location) -> Iterator[str]:
    """The keys that the models at `location` within the type `kind` take."""
    origin, members = get_origin(kind), get_args(kind)
    if origin is Annotated:
        yield from _keys_at(members[0], location)
    elif origin in (list, tuple, dict, Mapping):
        # A field may take one item in place of a list, and then the location has no index.
        has_step = origin in (dict, Mapping) or (location and isinstance(location[0], int))
        for item in members[:1] if origin is tuple else members[-1:]:
            yield from _keys_at(item, location[1:] if has_step else location)
    elif origin:
        for member in members:
            yield from _keys_at(member, location)
    elif isinstance(kind, type) and issubclass(kind, BaseModel):
        fields = {field.alias or name: field.annotation for name, field in kind.model_fields.items()}
        yield from _keys_at(fields.get(str(location[0])), location[1:]) if location else fields


def _dotted(location: Location) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{_printable(str(step))}" for step in location)
    return "".join(steps).removeprefix(".")


def _printable(key: str) -> str:
    return key if re.fullmatch(r"[\w.<-]{1,100}", key) else repr(key[:100])
