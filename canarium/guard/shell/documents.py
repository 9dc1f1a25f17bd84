"""Takes here-documents out of a script before tree-sitter reads it.

tree-sitter ends one at any line that starts like its delimiter, and fails on `cat <<EOF; ls` and on
`python - <<EOF 2>&1 | tail`. So each is found by pattern and becomes a redirection from a numbered mark, with a
comment of the same mark in place of its text. The tree then shows whether the pattern guessed right.
"""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass

from tree_sitter import Node as Syntax

from canarium.guard.findings import Unreadable
from canarium.guard.shell.limits import Budget

MARK = "\ue001"

_OPERATOR = re.compile(
    r"""(?<!<)<<(-?)[ \t]*+((?:[\w.+!@%-]|\\\w|'[^'\n\\"]*'|"[^"\n\\$`']*")++)(?=[ \t\n;&|<>)])"""
)
_REST_OF_LINE = re.compile(r"(?:[^\n\\#]|\\.)*+(?:#[^\n]*+)?(?<!\\)\n", re.S)
# A line break inside one of these does not start the text of a here-document that was opened outside it.
_ENCLOSING = {
    "command_substitution", "process_substitution", "arithmetic_expansion", "expansion", "subscript",
    "array", "test_command", "string",
}  # fmt: skip


@dataclass(frozen=True)
class Document:
    offset: int
    """Of its operator, in the script as it was written."""
    text: str
    literal: bool
    may_end_early: bool
    """Inside `$(...)`, Bash also ends one at a line such as `EOF)`."""


def lift(script: str, not_operators: Container[int], budget: Budget) -> tuple[str, dict[str, Document]]:
    """The script without its here-documents, and each of them by its mark."""
    pieces: list[str] = []
    documents: dict[str, Document] = {}
    copied = searched = 0
    while first := _OPERATOR.search(script, searched):
        line = None if first.start() in not_operators else _REST_OF_LINE.match(script, first.end())
        if not line:
            budget.spend(1 + (script.index("\n", first.end()) - first.end()) // 64)
            searched = first.start() + 2
            continue
        searched, comments = line.end(), []
        for operator in _OPERATOR.finditer(script, first.start(), line.end()):
            if operator.start() not in not_operators and (found := _read(operator, searched, budget)):
                mark = f"{MARK}{len(documents)}"
                documents[mark], searched = found
                pieces += [script[copied : operator.start()], f"< {mark} "]
                comments.append(f"#{mark}\n")
                copied = operator.end()
        pieces += [script[copied : line.end()], *comments]
        copied = searched
    return "".join([*pieces, script[copied:]]), documents


def _read(operator: re.Match[str], start: int, budget: Budget) -> tuple[Document, int] | None:
    script, delimiter = operator.string, re.sub(r"""['"\\]""", "", operator[2])
    opening = "^" + ("\t*" if operator[1] else "") + re.escape(delimiter)
    last_line = re.compile(opening + "\n", re.M)
    end = last_line.search(script, start)
    budget.spend(16 + ((end.end() if end else len(script)) - start) // 64)
    if not end:
        return None
    text, literal = script[start : end.start()], delimiter != operator[2]
    read = text if literal else re.sub(r"\\(.)", lambda m: "" if m[1] == "\n" else m[0], text, flags=re.S)
    if last_line.search(read) or (text and not read.endswith("\n")):
        return None  # A continued line would move the end.
    may_end_early = bool(re.search(opening + r".*\)", read, re.M))
    text = re.sub(r"(?m)^\t+", "", read) if operator[1] else read
    return Document(operator.start(), text, literal, may_end_early), end.end()


def first_misread(nodes: Iterable[Syntax], documents: dict[str, Document]) -> Document | None:
    """The first that the tree does not show as a redirection whose line ends where its text was taken from."""
    places: dict[str, list[Syntax]] = {}
    for node in nodes if documents else ():
        if node.type == "comment" or (node.type == "word" and _is_redirected(node)):
            places.setdefault((node.text or b"").decode(), []).append(node)
    for mark, document in documents.items():
        if mark not in places or f"#{mark}" not in places:
            return document
        around = _enclosing(places[mark][0])
        # What stands between backticks is parsed again, once its escapes are gone.
        if around != _enclosing(places[f"#{mark}"][0]) or any(n.children[0].type == "`" for n in around):
            return document
        if around and document.may_end_early:
            raise Unreadable
    return None


def _is_redirected(word: Syntax) -> bool:
    return word.parent is not None and word.parent.type == "file_redirect"


def _enclosing(node: Syntax) -> list[Syntax]:
    found = []
    while node.parent is not None:
        node = node.parent
        if node.type in _ENCLOSING or node.children[0].type == "((":
            found.append(node)
    return found
