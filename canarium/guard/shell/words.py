"""Takes the quoting off words, which tree-sitter only delimits."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from canarium.guard.findings import Unreadable
from canarium.guard.shell.nodes import Node, Part, Substitution, Text, Variable, Word

_BARE = re.compile(rb"[^\s\\'\"`$;&|<>()]+")
_QUOTED = re.compile(rb'[^\\"`$]+')
_SINGLE = re.compile(rb"'([^']*)'")
_ANSI_C = re.compile(rb"\$'((?:[^\\']|\\.)*+)'", re.S)
_BACKTICKS = re.compile(rb"`((?:[^\\`]|\\.)*+)`", re.S)
_VARIABLE = re.compile(rb"\$([A-Za-z_]\w*|[\d@*#?$!-])")
_BRACED = re.compile(rb"\$\{([@*]|\w*)")
_OPERAND = re.compile(rb"[^\\'\"`$}<]+")
_ESCAPE = re.compile(r"\\(x[\da-fA-F]{1,2}|u[\da-fA-F]{1,4}|U[\da-fA-F]{1,8}|[0-7]{1,3}|c.|.)", re.S)
_NAMED = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


def unescape(text: str) -> str:
    """Decode the escapes of `$'...'` and `printf`."""

    def decode(match: re.Match[str]) -> str:
        code = match[1]
        if code[0] in "01234567":
            return chr(int(code, 8) % 256)
        if len(code) == 1:
            return _NAMED.get(code, match[0])
        number = ord(code[1]) % 32 if code[0] == "c" else int(code[1:], 16)
        return chr(number) if number < 0xD800 else "\ufffd"

    return _ESCAPE.sub(decode, text)


@dataclass(frozen=True)
class WordReader:
    source: bytes
    substitution_at: Callable[[int], tuple[Node, int]]
    """The body of the `$(`, `<(` or `>(` at an offset, and the offset past its end."""
    parse: Callable[[str], Node]

    def words(self, at: int, end: int) -> list[Word]:
        words: list[list[Part]] = [[]]
        while at < end:
            if self.source[at] in b" \t":
                words.append([])
                at += 1
            else:
                at = self._unquoted(at, end, words[-1])
        if at != end:
            raise Unreadable
        return [tuple(word) for word in words if word]

    def document(self, at: int, end: int) -> Word:
        """Text in which only expansions are special, such as a here-document's."""
        parts: list[Part] = []
        while at < end:
            at = self._quoted(at, end, parts, escapable=b"$`\\")
        if at != end:
            raise Unreadable
        return tuple(parts)

    def _unquoted(self, at: int, end: int, parts: list[Part]) -> int:
        source, pair = self.source, self.source[at : at + 2]
        if match := _BARE.match(source, at, end):
            parts.append(Text(match[0].decode(), quoted=False))
        elif match := _SINGLE.match(source, at, end):
            parts.append(Text(match[1].decode(), quoted=True))
        elif match := _ANSI_C.match(source, at, end):
            parts.append(Text(unescape(match[1].decode()).partition("\0")[0], quoted=True))
        elif pair.startswith(b"\\"):
            if not pair.isascii():
                return at + 1
            if pair != b"\\\n":
                parts.append(Text(pair[1:].decode(), quoted=True))
            return at + len(pair)
        elif pair.startswith((b'"', b'$"')):
            at = source.index(b'"', at) + 1
            parts.append(Text("", quoted=True))
            while at < end and source[at] != ord('"'):
                at = self._quoted(at, end, parts, escapable=b'$`\\"')
            return at + 1
        elif pair in (b"<(", b">("):
            body, at = self.substitution_at(at)
            parts.append(Substitution(body, quoted=True, as_file=True))
            return at
        elif pair[0] in b"$`":
            return self._expansion(at, end, parts, quoted=False)
        else:
            # An operator or a line break inside a word: the shell would not read this as tree-sitter did.
            raise Unreadable
        return match.end()

    def _quoted(self, at: int, end: int, parts: list[Part], escapable: bytes) -> int:
        pair = self.source[at : at + 2]
        if match := _QUOTED.match(self.source, at, end):
            parts.append(Text(match[0].decode(), quoted=True))
            return match.end()
        if pair[0] in b"$`":
            return self._expansion(at, end, parts, quoted=True)
        if pair == b"\\\n":
            return at + 2
        escaped = pair[0] == ord("\\") and pair[-1] in escapable
        parts.append(Text(chr(pair[-1] if escaped else pair[0]), quoted=True))
        return at + 1 + escaped

    def _expansion(self, at: int, end: int, parts: list[Part], *, quoted: bool) -> int:
        if self.source.startswith(b"$(", at):
            body, at = self.substitution_at(at)
            parts.append(Substitution(body, quoted))
        elif match := _BACKTICKS.match(self.source, at, end):
            parts.append(Substitution(self.parse(re.sub(r"\\([$`\\])", r"\1", match[1].decode())), quoted))
            at = match.end()
        elif match := _VARIABLE.match(self.source, at, end):
            parts.append(Variable(match[1].decode(), quoted))
            at = match.end()
        elif match := _BRACED.match(self.source, at, end):
            operand, at = self._operand(match.end(), end, quoted=quoted)
            parts.append(Variable(match[1].decode(), quoted, operand))
        elif self.source.startswith((b"`", b"$\\\n"), at):
            raise Unreadable
        else:
            parts.append(Text("$", quoted=True))
            at += 1
        return at

    def _operand(self, at: int, end: int, *, quoted: bool) -> tuple[Word, int]:
        parts: list[Part] = []
        while at < end and self.source[at] != ord("}"):
            if match := _OPERAND.match(self.source, at, end):
                parts.append(Text(match[0].decode(), quoted))
                at = match.end()
            elif self.source[at] in (b"'<" if quoted else b"<") and not self.source.startswith(b"<(", at):
                at += 1
            else:
                at = self._unquoted(at, end, parts)
        return tuple(parts), at + 1
