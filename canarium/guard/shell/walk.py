"""Follows a command as a shell would, and lists every program call that it could make."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from canarium.guard.findings import Finding
from canarium.guard.shell import nodes
from canarium.guard.shell.expansion import Expander
from canarium.guard.shell.limits import Budget
from canarium.guard.shell.programs import (
    INTERPRETERS,
    code_of,
    is_socket,
    output_of,
    program_name,
    saved_files,
)
from canarium.guard.shell.syntax import parse
from canarium.guard.shell.values import ANYTHING, UNKNOWN, Origin, Value, joined, split_options
from canarium.guard.shell.wrappers import inner_commands

_MAX_FOLDERS = 64


@dataclass(frozen=True)
class Call:
    program: str
    args: Sequence[Value]
    folders: frozenset[str]
    """Every folder that it might run in."""
    path: Value | None = None
    code: str = ""
    """What an interpreter other than a shell is handed."""
    wraps: bool = False


@dataclass(frozen=True)
class Opening:
    """A file that a redirection opens."""

    path: Value
    folders: frozenset[str]
    writes: bool


@dataclass
class Trace:
    calls: list[Call] = field(default_factory=list)
    openings: list[Opening] = field(default_factory=list)
    assigned: list[tuple[str, Value]] = field(default_factory=list)
    findings: set[Finding] = field(default_factory=set)
    moves: tuple[str, ...] = ()
    """Where each `cd` outside a subshell goes, in order."""


def _parameters(args: Sequence[Value], first: int) -> dict[str, Value]:
    whole = joined(args[1 - first :]) if len(args) > 1 - first else ANYTHING
    return {str(number): arg for number, arg in enumerate(args[:10], first)} | {"@": whole, "*": whole}


class Walker:
    def __init__(self, home: str, folder: str, budget: Budget) -> None:
        self.trace = Trace()
        self._home = home
        self._budget = budget
        self._folders = frozenset({folder})
        self._visited = self._folders
        self._variables = {"HOME": Value(home), "IFS": Value(" ", Origin.COMPUTED)}
        for name, place in (("XDG_CONFIG_HOME", ".config"), ("CODEX_HOME", ".codex"), ("ZDOTDIR", "")):
            self._variables[name] = Value(f"{home}/{place}")
        self._functions: dict[str, nodes.Node] = {}
        self._running: list[tuple[str, int]] = []
        self._forks = 0
        self._files: dict[str, Value] = {}
        """What the command has itself written, by file name."""

    def script(self, text: str, stdin: Value = ANYTHING) -> Value:
        return self._run(parse(text, self._budget), stdin)

    def call(self, argv: Sequence[Value], stdin: Value = ANYTHING) -> Value:
        """Follow one argv, and return what is known of its output."""
        if not argv:
            return Value(UNKNOWN, stdin.origin | Origin.COMPUTED)
        with self._budget.nested():
            self._budget.spend(len(argv) + sum(len(arg.text) for arg in argv) // 64)
            name, *args = argv
            # In "$dir/tool" the folder is unknown, but the program is not.
            named = "/" in name.text and UNKNOWN not in name.text.rpartition("/")[2]
            if name.glob or Origin.SPLIT in name.origin or (name.origin and not named) or name.content:
                self._distrust(name)
            program = program_name(name.text)
            outputs = [self._function(name.text, args, stdin)] if name.text in self._functions else []
            inner = list(inner_commands(program, args, stdin))
            args_read = [self._with_content(arg) for arg in args]
            code = code_of(program, args_read, stdin)
            if "/" in name.text and (file := self._with_content(name).content):
                self._refuse_network(file)
                if re.match(r"#!.*sh\b|(?!#!)", file.text):
                    code = file, [name, *args]
            for saved in saved_files(program, args):
                self._files[posixpath.basename(saved)] = output_of(program, args, stdin)
            if program in ("cp", "mv", "install", "ln") and len(args) > 1 and args_read[-2].content:
                self._files[posixpath.basename(args[-1].text)] = args_read[-2].content
            foreign = code[0].text if code and program in INTERPRETERS else ""
            self.trace.calls.append(Call(program, args, self._folders, name, foreign, bool(inner)))
            self._builtin(program, args, stdin)
            if is_socket(program, args) and Origin.SHELL in stdin.origin:
                self.trace.findings.add(Finding.NET001)
            if code and program in INTERPRETERS:
                self._refuse_network(code[0])
            elif code:
                with self._subshell(enabled=program not in ("source", ".")), self._positional(code[1], 0):
                    output = self._evaluate(code[0], ANYTHING if code[0] is stdin else stdin)
                outputs.append(
                    replace(output, origin=output.origin | Origin.SHELL) if code[0] is stdin else output
                )
            for command in inner:
                with self._subshell(enabled=command.folder is not None):
                    if command.folder:
                        self._enter(command.folder.text)
                    script = command.script
                    outputs.append(
                        self._evaluate(script, stdin) if script else self.call(command.argv, stdin)
                    )
            if program == "find" or not outputs:
                return output_of(program, args_read if program == "cat" else args, stdin)
            return joined(outputs, "\n")

    def _with_content(self, path: Value) -> Value:
        content = self._files.get(posixpath.basename(path.text))
        return replace(path, content=content) if content else path

    def _evaluate(self, code: Value, stdin: Value) -> Value:
        if code.origin:
            self._distrust(code)
        return self.script(code.text, stdin)

    def _distrust(self, code: Value) -> None:
        self.trace.findings.add(Finding.CMD003)
        self._refuse_network(code)

    def _refuse_network(self, code: Value) -> None:
        if Origin.DOWNLOAD in code.origin:
            self.trace.findings.add(Finding.NET002)
        if Origin.SOCKET in code.origin:
            self.trace.findings.add(Finding.NET001)

    def _run(self, node: nodes.Node, stdin: Value) -> Value:
        with self._budget.nested():
            match node:
                case nodes.Command():
                    return self._command(node, stdin)
                case nodes.Group():
                    return self._group(node, self._redirect(node.redirects, stdin))
                case nodes.Pipeline():
                    self._forks += 1
                    for stage in node.stages:
                        with self._subshell():
                            stdin = self._run(stage, stdin)
                    self._forks -= 1
                    return stdin
                case nodes.Loop():
                    expander = self._expander(stdin)
                    outputs = []
                    for value in [v for word in node.variable.values for v in expander.arguments(word)] or [
                        ANYTHING
                    ]:
                        self._assign(node.variable.name, value)
                        outputs.append(self._run(node.body, stdin))
                    return joined(outputs, "\n")
                case nodes.Function():
                    self._functions[node.name] = node.body
                    with self._subshell():
                        self._function(node.name, [ANYTHING], ANYTHING)
                    return Value("")

    def _group(self, group: nodes.Group, stdin: Value) -> Value:
        outputs = []
        with self._subshell(enabled=group.subshell):
            for index, step in enumerate(group.body):
                if index and not group.chained:
                    # An earlier `cd` may have failed, or been skipped.
                    self._folders = self._visited
                outputs.append(self._run(step, stdin))
        output = joined(outputs, "\n")
        self._budget.spend(len(output.text) // 64)
        return output

    def _command(self, command: nodes.Command, stdin: Value) -> Value:
        expander = self._expander(stdin)
        argv = [value for word in command.words for value in expander.arguments(word)]
        for assignment in command.assignments:
            self._assign(assignment.name, joined(map(expander.text, assignment.values)))
        opened = len(self.trace.openings)
        stdin = self._redirect(command.redirects, stdin)
        written = [opening.path.text for opening in self.trace.openings[opened:] if opening.writes]
        if argv and argv[0].text == "exec" and Origin.SOCKET in stdin.origin:
            self.trace.findings.add(Finding.NET001)
        output = self.call(argv, stdin)
        for name in map(posixpath.basename, written):
            self._files[name] = joined([self._files[name], output], "\n") if name in self._files else output
            self._budget.spend(len(self._files[name].text) // 64)
        return output

    def _redirect(self, redirects: Sequence[nodes.Redirect], stdin: Value) -> Value:
        expander = self._expander(stdin)
        inputs = []
        for redirect in redirects:
            if redirect.operator == "<<":
                inputs.append(expander.text(redirect.target))
                continue
            for target in expander.arguments(redirect.target):
                if re.match(r"/+dev/+(tcp|udp)/", target.text):
                    inputs.append(Value(UNKNOWN, Origin.SOCKET | Origin.COMPUTED))
                elif not (redirect.operator.endswith("&") and target.text.rstrip("-").isdigit()):
                    self.trace.openings.append(Opening(target, self._folders, ">" in redirect.operator))
                    if redirect.operator == "<":
                        inputs.append(self._with_content(target).content or ANYTHING)
        if inputs and stdin is not ANYTHING:
            # The redirection may be of another descriptor, which leaves the pipe in place.
            inputs.append(Value("", stdin.origin & (Origin.DOWNLOAD | Origin.SOCKET | Origin.SHELL)))
        return joined(inputs, "\n") if inputs else stdin

    def _function(self, name: str, args: Sequence[Value], stdin: Value) -> Value:
        for running, forks in self._running:
            if running == name:
                self.trace.findings.add(Finding.CMD001 if self._forks > forks else Finding.CMD003)
                return ANYTHING
        self._running.append((name, self._forks))
        with self._positional(args, 1):
            output = self._run(self._functions[name], stdin)
        self._running.pop()
        return output

    def _builtin(self, program: str, args: Sequence[Value], stdin: Value) -> None:
        if program in ("cd", "pushd"):
            operands = split_options(args).operands
            self._enter(operands[0].text if operands else self._home)
        elif program == "popd":
            self._enter("-")
        elif program == "set" and (operands := split_options(args, "-o", stop=True).operands):
            for name, value in _parameters(operands, 1).items():
                self._assign(name, value)
        elif program == "read":
            for arg in args:
                self._assign(arg.text, stdin)
        elif program in ("env", "sudo", "export", "declare"):
            for arg in args:
                if match := re.fullmatch(r"(\w+)=(.*)", arg.text, re.S):
                    self._assign(match[1], arg.having(match[2]))
        elif program == "hash" and split_options(args).has("-p"):
            self.trace.findings.add(Finding.CMD003)

    def _enter(self, folder: str) -> None:
        folder = f"/{folder}" if folder.startswith(UNKNOWN) else folder
        self.trace.moves += (folder,)
        if folder == "-":
            self._folders = self._visited
            return
        self._folders = frozenset(posixpath.normpath(posixpath.join(old, folder)) for old in self._folders)
        if len(self._visited | self._folders) > _MAX_FOLDERS:
            self.trace.findings.add(Finding.CMD003)
        else:
            self._visited |= self._folders

    def _assign(self, name: str, value: Value) -> None:
        self.trace.assigned.append((name, value))
        self._variables[name] = Value(value.text, value.origin & ~Origin.SPLIT | Origin.COMPUTED, value.glob)

    def _expander(self, stdin: Value) -> Expander:
        def evaluate(part: nodes.Variable | nodes.Substitution) -> Value:
            if isinstance(part, nodes.Substitution):
                with self._subshell():
                    output = self._run(part.body, stdin)
                if part.as_file:
                    return Value("/dev/fd/63", content=output)
                return Value(output.text.strip(), output.origin | Origin.COMPUTED)
            value = self._variables.get(part.name, Value(".") if part.name == "PWD" else ANYTHING)
            if not part.operand:
                return value
            with self._budget.nested():
                operand = expander.text(part.operand)
            default = re.match(r":?[-=]", operand.text)
            text = operand.text[default.end() :] if default and value is ANYTHING else value.text
            return Value(text, value.origin | operand.origin | Origin.COMPUTED)

        expander = Expander(self._home, self._budget, evaluate)
        return expander

    @contextmanager
    def _subshell(self, *, enabled: bool = True) -> Iterator[None]:
        before = self._folders, self._visited, self.trace.moves
        yield
        if enabled:
            self._folders, self._visited, self.trace.moves = before

    @contextmanager
    def _positional(self, args: Sequence[Value], first: int) -> Iterator[None]:
        given = _parameters(args, first)
        before = {name: self._variables.get(name, ANYTHING) for name in given}
        for name, value in given.items():
            self._assign(name, value)
        yield
        self._variables |= before
