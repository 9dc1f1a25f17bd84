"""Find and read the `SKILL.md` files under a folder."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from canarium.clients.deadline import Deadline
from canarium.errors import Misconfigured

MAX_SKILL_BYTES = 1024 * 1024
MAX_DEPTH = 4

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.{0,8000}?)\n---", re.DOTALL)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    text: str = field(repr=False)


def read_skills(root: Path, deadline: Deadline) -> Iterator[Skill]:
    """In the order of their paths. One that cannot be read is left out, so that it hides no other."""
    if not root.is_dir():
        raise Misconfigured("The tool's `folder` does not exist. Create it, or correct the path.")
    # Skills are often links into a checkout elsewhere. The depth limit ends a loop of links.
    for name, folders, files in os.walk(root, followlinks=True):
        deadline.remaining()
        folder = Path(name)
        is_skill, is_deep = "SKILL.md" in files, len(folder.relative_to(root).parts) >= MAX_DEPTH
        folders[:] = [] if is_skill or is_deep else sorted(set(folders) - {".git", "node_modules"})
        if is_skill and (skill := _read(folder / "SKILL.md")):
            yield skill


def _read(file: Path) -> Skill | None:
    try:
        if not file.is_file() or file.stat().st_size > MAX_SKILL_BYTES:
            return None
        text = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return None
    fields = _front_matter(text)
    return Skill(fields.get("name") or file.parent.name, fields.get("description", ""), text)


def _front_matter(text: str) -> dict[str, str]:
    block = match[1] if (match := _FRONT_MATTER.match(text)) else ""
    try:
        fields = yaml.load(block, yaml.BaseLoader)  # It makes nothing but text, lists and mappings.
    except (yaml.YAMLError, RecursionError):
        # Agents accept a description with a colon in it, which YAML does not.
        fields = dict(re.findall(r"^(\w+):(.*)", block, re.MULTILINE))
    return {k: v.strip() for k, v in fields.items() if isinstance(v, str)} if isinstance(fields, dict) else {}
