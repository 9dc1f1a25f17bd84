"""Parses Bash with tree-sitter, and refuses whatever the two are known to read differently."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import pairwise

import tree_sitter
import tree_sitter_bash
from tree_sitter import Node as Syntax

from canarium.guard.findings import Unreadable
from canarium.guard.shell.documents import MARK, Document, first_misread, lift
from canarium.guard.shell.limits import MAX_PIPES, MAX_STEPS, Budget
from canarium.guard.shell.nodes import (
    Assignment,
    Command,
    Function,
    Group,
    Loop,
    Node,
    Pipeline,
    Redirect,
    Substitution,
    Text,
    Word,
)
from canarium.guard.shell.words import WordReader

_SUBSTITUTIONS = {"command_substitution", "process_substitution", "arithmetic_expansion"}
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_COMMANDS = {"command", "declaration_command", "unset_command", "variable_assignments"}
_WORDS = {
    "word", "string", "raw_string", "ansi_c_string", "translated_string", "concatenation", "expansion",
    "simple_expansion", "regex", "extglob_pattern", "subscript", *_SUBSTITUTIONS,
}  # fmt: skip
_KEYWORDS = {b"then", b"elif", b"else", b"fi", b"do", b"done", b"esac", b"in", b"{", b"}", b"]]"}
_DESCRIPTOR = re.compile(rb"(?:\d+|\{\w+\})(?=[<>][^(])")
_ONE_LINE = {
    *_COMMANDS,
    "variable_assignment",
    "redirected_statement",
    "file_redirect",
    "herestring_redirect",
}
_LINE_END = re.compile(rb"(?:[ \t]|\\[ \t\n])*+[#\n]")
_ESCAPED_GAP = re.compile(rb"(?:\\[ \t\n])*")


@cache
def _bash() -> tree_sitter.Language:
    return tree_sitter.Language(tree_sitter_bash.language())


def _tree(source: bytes, budget: Budget) -> Syntax:
    budget.spend(len(source) // 16)
    if source.count(b"|") > MAX_PIPES:
        raise Unreadable
    return tree_sitter.Parser(_bash()).parse(source).root_node


def parse(script: str, budget: Budget) -> Node:
    # tree-sitter takes these for blanks, where Bash takes them for letters.
    script = re.sub(rf"[\r\v\f\ufeff{MARK}]", "_", script) + "\n"
    not_operators: set[int] = set()
    while True:
        lifted, documents = lift(script, not_operators, budget)
        source, root = _repaired(lifted, budget)
        if not (misread := first_misread(_descendants(root), documents)):
            break
        not_operators.add(misread.offset)
        budget.spend(MAX_STEPS // 100)
    if root.has_error or "\0" in script:
        raise Unreadable
    return _Converter(source, root, budget, documents).convert(root)


def _repaired(script: str, budget: Budget) -> tuple[bytes, Syntax]:
    # tree-sitter lacks `time`, `for x do` and `<>`, and joins a line that starts with `\` to the last.
    script = re.sub(r"(?<![^\s;&|(])time (?=\{\s|for |while |if )", "", script)
    script = re.sub(r"(?m)^([ \t]*for \w+) do$", r"\1; do", script)
    # It wants an operand after the last word of `echo == build ==`.
    script = re.sub(r"(?<= )==(?=[ \t]*+[;&|)>\n])", "__", script)
    source = re.sub(r"(?<!\\)\n(?=\\)", "\n ", script).encode()
    root = _tree(source, budget)
    if root.has_error and b"<>" in source:
        source = source.replace(b"<>", b">>")
        root = _tree(source, budget)
    while ends := _missed_line_ends(source, root):
        source = b";".join(source[a:b] for a, b in pairwise([0, *sorted(ends), len(source)]))
        budget.spend(MAX_STEPS // 100)
        root = _tree(source, budget)
    return source, root


def _descendants(root: Syntax) -> Iterator[Syntax]:
    pending = [root]
    while pending:
        node = pending.pop()
        pending += node.children
        yield node


def _missed_line_ends(source: bytes, root: Syntax) -> set[int]:
    """After a long pipeline, tree-sitter can take the next lines for more arguments."""
    ends = set()
    for node in _descendants(root):
        if node.type in _ONE_LINE:
            children = (child for child in node.children if child.type != "comment")
            for left, right in pairwise(children):
                if _LINE_END.match(source, left.end_byte, right.start_byte):
                    ends.add(left.end_byte)
    return ends


class _Converter:
    def __init__(
        self, source: bytes, root: Syntax, budget: Budget, documents: Mapping[str, Document] = {}
    ) -> None:
        self._source = source
        self._documents = documents
        self._budget = budget
        self._reader = WordReader(source, self._substitution_at, lambda script: parse(script, budget))
        self._substitutions: dict[int, Syntax] = {}
        for node in _descendants(root):
            children = node.children
            # tree-sitter lets these stray pieces of syntax pass.
            if node.type == "command_name" and source[node.start_byte : node.end_byte] in _KEYWORDS:
                raise Unreadable
            if node.type != "case_item" and any(child.type == ";;" for child in children):
                raise Unreadable
            if node.type in _SUBSTITUTIONS:
                # Inside quotes, the opening token takes in the blanks before it.
                opening = children[0]
                self._substitutions[opening.end_byte - len(opening.type)] = node
            elif node.type == "comment":
                before = source[max(node.start_byte - 2, 0) : node.start_byte]
                if before[-1:] not in b" \t\n;&|(" or before[:-1] == b"\\":
                    raise Unreadable

    def convert(self, node: Syntax) -> Node:
        with self._budget.nested():
            children = [child for child in node.named_children if child.type != "comment"]
            if node.type in _COMMANDS:
                return self._command(node.children)
            if node.type == "variable_assignment":
                return self._command([node])
            if node.type in _REDIRECTS:
                return self._redirected(Command(()), [node])
            if node.type == "redirected_statement":
                body = node.child_by_field_name("body")
                rest = [child for child in children if child != body]
                return self._redirected(self.convert(body) if body else Command(()), rest)
            if node.type == "list":
                return self._list(node)
            if node.type == "pipeline":
                return Pipeline(tuple(map(self.convert, children)))
            if node.type == "function_definition":
                return Function(self._text(children[0]), Group(tuple(map(self.convert, children[1:]))))
            if node.type == "for_statement":
                values = self._words(node.children_by_field_name("value"))
                return Loop(Assignment(self._text(children[0]), tuple(values)), self.convert(children[-1]))
            if node.type in _WORDS:
                return Command((), (Assignment("", (self._loose_word(node),)),))
            if node.type == "test_command" and node.children[0].type == "[":
                # `[` is an ordinary program, so an operator between the brackets is the shell's.
                return Command(tuple(self._reader.words(node.start_byte, node.end_byte)))
            return Group(tuple(map(self.convert, children)), subshell=node.type == "subshell")

    def _loose_word(self, node: Syntax) -> Word:
        """A word in a test, a pattern or arithmetic, which matters only for what it runs."""
        if node.type in ("raw_string", "ansi_c_string"):
            return ()
        if node.type == "process_substitution":
            return self._words([node])[0]
        return self._reader.document(node.start_byte, node.end_byte)

    def _list(self, node: Syntax) -> Node:
        # Lists lean left, and a long one is not a deep one.
        steps = []
        while node.type == "list":
            left, operator, right = (child for child in node.children if child.type != "comment")
            steps.append((operator.type, right))
            node = left
        chains = [[self.convert(node)]]
        for joint, step in reversed(steps):
            if joint == "||":
                chains.append([Group((self.convert(step), Command(())))])
            else:
                chains[-1].append(self.convert(step))
        groups = tuple(Group(tuple(chain), chained=True) for chain in chains)
        return groups[0] if len(groups) == 1 else Group(groups)

    def _command(self, children: list[Syntax]) -> Node:
        assignments, words, redirects, subshells = [], [], [], []
        for child in children:
            if child.type == "variable_assignment":
                assignments += self._assignments(child)
            elif child.type in _REDIRECTS:
                redirects.append(child)
            elif child.type == "subshell":
                subshells.append(self.convert(child))
            elif child.type != "comment":
                words.append(child)
        command = self._redirected(Command(tuple(self._words(words)), tuple(assignments)), redirects)
        return Group((command, *subshells)) if subshells else command

    def _assignments(self, node: Syntax) -> list[Assignment]:
        name, value = node.children[0], node.child_by_field_name("value")
        items = [] if value is None else value.named_children if value.type == "array" else [value]
        values = self._words(item for item in items if item.type != "comment")
        return [Assignment("", (self._loose_word(name),)), Assignment(self._text(name), tuple(values))]

    def _redirected(self, body: Node, nodes: Iterable[Syntax]) -> Node:
        """tree-sitter files what follows a redirection under it: more arguments, even more commands."""
        for node in nodes:
            if node.type == "heredoc_redirect":
                raise Unreadable  # It could not be lifted out, so where it ends is in doubt.
            operator = next(child.type for child in node.children if not child.is_named)
            words = self._words(child for child in node.named_children if child.type != "file_descriptor")
            if operator.endswith("-") or not words:
                body = _attach(body, (), tuple(words))
            else:
                body = _attach(body, (self._redirect(operator, words[0]),), tuple(words[1:]))
        return body

    def _redirect(self, operator: str, target: Word) -> Redirect:
        document = self._documents.get(target[0].text) if isinstance(target[0], Text) else None
        if not document:
            return Redirect("<<" if operator == "<<<" else operator, target)
        if document.literal:
            return Redirect("<<", (Text(document.text, quoted=True),))
        text = document.text.encode()
        reader = _Converter(text, _tree(b"", self._budget), self._budget)._reader
        return Redirect("<<", reader.document(0, len(text)))

    def _words(self, nodes: Iterable[Syntax]) -> list[Word]:
        spans: list[list[int]] = []
        for node in nodes:
            if spans and _ESCAPED_GAP.fullmatch(self._source, spans[-1][1], node.start_byte):
                spans[-1][1] = node.end_byte
            else:
                spans.append([node.start_byte, node.end_byte])
        # tree-sitter takes the 0 of `0<&1` for an argument.
        spans = [span for span in spans if not _DESCRIPTOR.match(self._source, span[0])]
        return [word for start, end in spans for word in self._reader.words(start, end)]

    def _substitution_at(self, at: int) -> tuple[Node, int]:
        if node := self._substitutions.get(at):
            if node.type == "arithmetic_expansion":
                inner = self._reader.document(at + 3, node.end_byte)
                runs = tuple(part for part in inner if isinstance(part, Substitution))
                return Command((), (Assignment("", (runs,)),)), node.end_byte
            return Group(tuple(map(self.convert, node.named_children))), node.end_byte
        # The tree lacks the substitutions in here-documents, and some in `${...}`.
        end = at
        while end := self._source.find(b")", end) + 1:
            piece = self._source[at:end]
            self._budget.spend(len(piece))  # Most tries are errors, from which tree-sitter recovers slowly.
            root = _tree(piece, self._budget)
            if _missed_line_ends(piece, root):
                raise Unreadable
            if (
                not root.has_error
                and 0 in (inner_reader := _Converter(piece, root, self._budget))._substitutions
            ):
                body, length = inner_reader._substitution_at(0)
                return body, at + length
        raise Unreadable

    def _text(self, node: Syntax) -> str:
        return self._source[node.start_byte : node.end_byte].decode()


def _attach(node: Node, redirects: tuple[Redirect, ...], words: tuple[Word, ...]) -> Node:
    """Give redirections and arguments to the last command, which is whose they are."""
    if isinstance(node, Command):
        return replace(node, words=node.words + words, redirects=node.redirects + redirects)
    if isinstance(node, Pipeline):
        return Pipeline((*node.stages[:-1], _attach(node.stages[-1], redirects, words)))
    if isinstance(node, Group) and node.body and (node.chained or words):
        return replace(node, body=(*node.body[:-1], _attach(node.body[-1], redirects, words)))
    if words:
        raise Unreadable
    return Group((node,), redirects)
