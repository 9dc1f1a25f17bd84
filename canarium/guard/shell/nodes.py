"""A parsed command, reduced to what decides which programs run on which files."""

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Text:
    text: str
    quoted: bool


@dataclass(frozen=True)
class Variable:
    name: str
    quoted: bool
    operand: "Word" = ()
    """Whatever follows the name inside `${...}`."""


@dataclass(frozen=True)
class Substitution:
    body: "Node"
    quoted: bool
    as_file: bool = False


Part: TypeAlias = Text | Variable | Substitution
Word: TypeAlias = tuple[Part, ...]


@dataclass(frozen=True)
class Redirect:
    operator: str
    """`<<` stands for here-documents and here-strings, whose target is their text."""
    target: Word


@dataclass(frozen=True)
class Assignment:
    name: str
    values: tuple[Word, ...]


@dataclass(frozen=True)
class Command:
    words: tuple[Word, ...]
    assignments: tuple[Assignment, ...] = ()
    redirects: tuple[Redirect, ...] = ()


@dataclass(frozen=True)
class Pipeline:
    stages: tuple["Node", ...]


@dataclass(frozen=True)
class Group:
    body: tuple["Node", ...]
    redirects: tuple[Redirect, ...] = ()
    subshell: bool = False
    chained: bool = False
    """Joined by `&&`, so each step runs only if the one before it worked."""


@dataclass(frozen=True)
class Loop:
    variable: Assignment
    body: "Node"


@dataclass(frozen=True)
class Function:
    name: str
    body: "Node"


Node: TypeAlias = Command | Pipeline | Group | Loop | Function
