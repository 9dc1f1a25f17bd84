"""What is known of an argument or a stream before anything runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Flag, auto

UNKNOWN = "\ue000"
"""Stands in a text for a stretch that only running the command would tell."""


class Origin(Flag):
    WRITTEN = 0
    COMPUTED = auto()
    """From a variable or a program, so the text is at best a guess."""
    SPLIT = auto()
    """From an unquoted expansion, which may become any number of words."""
    DOWNLOAD = auto()
    SOCKET = auto()
    SHELL = auto()


@dataclass(frozen=True)
class Value:
    text: str
    origin: Origin = Origin.WRITTEN
    glob: bool = False
    content: "Value | None" = None
    """What reading it gives, for a process substitution."""

    def having(self, text: str) -> "Value":
        return replace(self, text=text)


ANYTHING = Value(UNKNOWN, Origin.COMPUTED)


def joined(values: Iterable[Value], separator: str = " ") -> Value:
    texts, origin = [], Origin.WRITTEN
    for value in values:
        texts.append(value.text)
        origin |= value.origin
    return Value(separator.join(texts), origin)


@dataclass(frozen=True)
class Options:
    """A program's arguments, split as getopt would."""

    given: list[tuple[str, Value]]
    operands: list[Value]

    def values(self, names: str) -> list[Value]:
        wanted = names.split()
        return [value for name, value in self.given if name in wanted]

    def has(self, names: str) -> bool:
        return bool(self.values(names))


def split_options(args: Sequence[Value], valued: str = "", flags: str = "", *, stop: bool = False) -> Options:
    """`valued` names the options that take a value. Long ones in it and in `flags` may be abbreviated.

    With `stop`, options end at the first operand, as they do for a program that runs another.
    """
    takes_value = valued.split()
    known = flags.split() + takes_value
    options = Options([], [])
    rest = iter(args)
    for arg in rest:
        text = arg.text
        if text == "--":
            options.operands.extend(rest)
        elif text.startswith("--") or text in known:
            name, equals, value = text.partition("=")
            if name not in known:
                name = next((full for full in known if full.startswith(name)), name)
            follows = name in takes_value and not equals
            options.given.append((name, next(rest, Value("")) if follows else arg.having(value)))
        elif text.startswith("-") and text != "-":
            for index, letter in enumerate(text[1:100], 2):
                if f"-{letter}" in takes_value:
                    attached = arg.having(text[index:])
                    options.given.append((f"-{letter}", attached if attached.text else next(rest, Value(""))))
                    break
                options.given.append((f"-{letter}", Value("")))
        else:
            options.operands.append(arg)
            if stop:
                options.operands.extend(rest)
    return options
