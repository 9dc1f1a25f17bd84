"""`${env:NAME}` and `${file:PATH}` in the config's strings."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from canarium.config.files import expanded, read_limited
from canarium.config.settings import problem

MAX_FILE_BYTES = 1024 * 1024

_REFERENCE = re.compile(r"\$\{(env|file):([^}]*)\}")
# Only a whole value: inside longer text, such as a shell script, these may be meant as they stand.
# ${tag} is never a slip: a deployment's commands take it.
_MISSPELT = re.compile(r"(?!\$\{tag\})(?:Bearer )?\$\{\{?\s*(?i:env\s*[.:]\s*)?([A-Za-z_]\w*)\s*\}?\}")

Key = tuple[str | int, ...]


@dataclass
class References:
    """Fills in references. One that cannot be filled is noted, since only some commands need its table."""

    file: Path
    unresolved: dict[Key, str] = field(default_factory=dict)
    values: set[str] = field(default_factory=set, repr=False)
    files: dict[Path, str] = field(default_factory=dict, repr=False)
    """Every file that it tried to read, with its last usable text, which stands in if the file is emptied."""

    def fill(self, value: object, key: Key = ()) -> object:
        if isinstance(value, dict):
            return {name: self.fill(child, (*key, name)) for name, child in value.items()}
        if isinstance(value, list):
            return [self.fill(child, (*key, index)) for index, child in enumerate(value)]
        if isinstance(value, str):
            if (misspelt := _MISSPELT.fullmatch(value)) and not _REFERENCE.search(value):
                advice = f"to read an environment variable, write ${{env:{misspelt[1]}}}."
                self.unresolved[key] = problem(self.file, key, advice)
            return _REFERENCE.sub(lambda reference: self._look_up(reference, key), value)
        return value

    def problems(self, *prefix: str) -> list[str]:
        return [text for key, text in self.unresolved.items() if key[: len(prefix)] == prefix]

    def _look_up(self, reference: re.Match[str], key: Key) -> str:
        kind, name = reference[1], reference[2].strip()
        if kind == "env":
            value = os.environ.get(name)
            trouble = f"the environment variable {name} is unset or empty; set it."
        else:
            value = self._read(self.file.parent / expanded(name))
            trouble = f"{name} must be a readable UTF-8 file of at most 1 MiB, and not empty."
        if not value:
            self.unresolved[key] = problem(self.file, key, trouble)
            return reference[0]
        self.values.add(value)
        return value

    def _read(self, path: Path) -> str:
        text = ""
        with suppress(OSError, ValueError):
            text = (read_limited(path, MAX_FILE_BYTES) or "").strip("\n")
        self.files[path] = text or self.files.get(path, "")
        return self.files[path]
