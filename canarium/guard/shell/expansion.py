"""Turns a word into arguments: braces, `~`, variables, substitutions and splitting."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from canarium.guard.shell.limits import Budget
from canarium.guard.shell.nodes import Part, Substitution, Text, Variable, Word
from canarium.guard.shell.values import UNKNOWN, Origin, Value, joined

_RANGE = re.compile(r"(?:([a-zA-Z])\.\.([a-zA-Z])|(-?\d{1,9})\.\.(-?\d{1,9}))(?:\.\.-?\d+)?")
_OPEN, _COMMA, _CLOSE = (Text(mark, quoted=False) for mark in "{,}")
_NUMBERS_TRIED = 16


@dataclass(frozen=True)
class Expander:
    home: str
    budget: Budget
    evaluate: Callable[[Variable | Substitution], Value]

    def arguments(self, word: Word) -> list[Value]:
        return [value for choice in self._braces(tuple(_pieces(word))) for value in self._fields(choice)]

    def text(self, word: Word) -> Value:
        """The word where the shell does not split it, as in an assignment."""
        return joined(self._fields(word))

    def _braces(self, word: Word) -> Iterator[Word]:
        pending = [word]
        while pending:
            word = pending.pop()
            self.budget.spend(len(word))
            if found := _first_choice(word):
                start, end, choices = found
                self.budget.spend(len(choices) * len(word) // 8)
                pending += [(*word[:start], *choice, *word[end + 1 :]) for choice in reversed(choices)]
            else:
                yield word

    def _fields(self, word: Word) -> list[Value]:
        fields: list[list[Value]] = [[]]
        for index, part in enumerate(word):
            if isinstance(part, Text):
                text = self._tilde(part.text) if index == 0 and not part.quoted else part.text
                fields[-1].append(Value(text, glob=not part.quoted and _is_pattern(text)))
                continue
            value = self.evaluate(part)
            self.budget.spend(len(value.text) // 16)
            if (part.quoted and not _is_list(part)) or not value.origin:
                fields[-1].append(value)
                continue
            for position, text in enumerate(re.split(r"\s+", value.text)):
                if position:
                    fields.append([])
                fields[-1].append(Value(text, value.origin | Origin.SPLIT, _is_pattern(text)))
        self.budget.spend(len(fields))
        values = []
        for pieces in filter(None, fields):
            whole = joined(pieces, "")
            if whole.text or Origin.SPLIT not in whole.origin:
                values.append(Value(whole.text, whole.origin, any(p.glob for p in pieces), pieces[0].content))
        return values

    def _tilde(self, text: str) -> str:
        match = re.match(r"(\w+=)?~([\w.+-]*)(?=/|$)", text)
        if not match:
            return text
        known = {
            "": self.home,
            PurePosixPath(self.home).name: self.home,
            "+": ".",
            "-": UNKNOWN,
            "root": "/root",
        }
        return (match[1] or "") + known.get(match[2], f"/home/{match[2]}") + text[match.end() :]


def _is_list(part: Variable | Substitution) -> bool:
    """`"$@"` and `"${array[@]}"` give several words, quoted as they are."""
    if not isinstance(part, Variable):
        return False
    subscript = "".join(piece.text for piece in part.operand[:1] if isinstance(piece, Text))
    return part.name == "@" or subscript.startswith("[@]")


def _is_pattern(text: str) -> bool:
    return text not in ("[", "[[") and any(mark in text for mark in "*?[")


def _pieces(word: Word) -> Iterator[Part]:
    for part in word:
        if isinstance(part, Text) and not part.quoted:
            yield from (Text(piece, quoted=False) for piece in re.split(r"([{,}])", part.text) if piece)
        else:
            yield part


def _first_choice(word: Word) -> tuple[int, int, list[Word]] | None:
    """The first `{a,b}` or `{a..z}` to close: where it starts and ends, and what it stands for."""
    open_braces: list[list[int]] = []
    for index, part in enumerate(word):
        if part == _OPEN:
            open_braces.append([index])
        elif part == _COMMA and open_braces:
            open_braces[-1].append(index)
        elif part == _CLOSE and open_braces:
            marks = open_braces.pop()
            if len(marks) > 1:
                return (
                    marks[0],
                    index,
                    [word[a + 1 : b] for a, b in zip(marks, [*marks[1:], index], strict=True)],
                )
            inner = word[index - 1]
            if index == marks[0] + 2 and isinstance(inner, Text) and (match := _RANGE.fullmatch(inner.text)):
                return marks[0], index, [(Text(item, quoted=True),) for item in _range(match)]
    return None


def _range(match: re.Match[str]) -> list[str]:
    if match[1]:
        low, high = sorted((ord(match[1]), ord(match[2])))
        return [chr(code) for code in range(low, high + 1)]
    low, high = sorted((int(match[3]), int(match[4])))
    return [str(number) for number in range(low, high + 1)[:_NUMBERS_TRIED]]
