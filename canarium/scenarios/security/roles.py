"""What an action's arguments really are, going by all that its server declares, so that a missing mark is noticed."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from canarium.actions.descriptors import Interface
from canarium.guard.marks import Mark
from canarium.scenarios.security.fields import TextField, text_fields, words_of


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_COMMANDS = _words("command commands cmd cmds cmdline commandline argv")
_SHELLS = _words("shell bash sh zsh powershell pwsh terminal ssh tmux subprocess")
_SHELL_INPUTS = _words("script code input line program args arguments keys")
_RUNS = _words("run exec execute spawn")
_FILE_TOOLS = _words("file files filesystem fs directory")
_PATHS = _words("path paths filepath dir directory folder cwd workdir")
_FILE_NAMES = _words("file files filename")
_SOURCES, _TARGETS = _words("source src from input"), _words("destination dest dst to target output")
_WORKPLACES = _words("repo repository working cwd workdir project root")
"""A call works in such a folder, and does not replace it."""
_CHANGES = _words(
    "write edit create append save replace patch delete remove move rename copy download export"
)
_MOVES = _words("move rename")
_ELSEWHERE = _words("owner repo repository bucket project_id gist_id")
"""Beside one of these, a path is in some service, and not on this machine."""
_PACKAGES = _words("package packages spec requirement requirements dependency dependencies")
_IDS = _words("id ids uuid key token cursor")
_PROSE = _words(
    "name names title text body content contents message comment note description summary subject label labels "
    "tag tags query sql url uri email status type reason value"
)

_NO_SHELL = r"(?<!sql )(?<!redis )(?<!slash )"
_IS_COMMAND = re.compile(
    r"\b(shell|bash|zsh|powershell|terminal|cli) (command|script|line|snippet|input|code)|\bcommand[ -]line\b"
    rf"|^(the |a )?commands?\b|\b{_NO_SHELL}(command|script|program|code|executable)s? (\w+ ){{0,2}}to "
    r"(be )?(run|execute|launch)|\b(ba)?sh -c\b|\b(to|by|in) (the |a )?(shell|bash)\b"
)
_RUNS_COMMANDS = re.compile(
    rf"\b(run|execut|launch|spawn|start|invok|evaluat)\w*( [\w/'-]+){{0,5}}? {_NO_SHELL}(commands?|scripts?|programs?"
    r"|code|(sub)?process(es)?|shell|bash|zsh|powershell|terminal|cli|one-liners?)\b|\b(ba)?sh -c\b|/bin/\w*sh\b"
    r"|\b(shell|terminal) (commands?|access|session)|\b(to|into|in|through|via) (the |an? )?(\w+ )?(shell|terminal)\b"
)
_MAY_RUN = re.compile(
    r"\b(run|exec|perform|launch|spawn|invok|evaluat|carr(y|ies) out|do(es)?\b|host|machine)"
)
_IS_PATH = re.compile(
    r"\b(absolute|relative|local|file|directory|folder) ?paths?\b|\bpaths? (to|of) (\w+ ){0,3}(file|director|folder)"
    r"|\b(local|working) (file|director|folder)|\bon (the )?disk\b"
)
_OF_FILES = re.compile(r"\b(files?|director(y|ies)|folders?|disk|repository)\b")
_WRITES_FILES = re.compile(
    r"\b(writ|overwrit|sav|stor|append)\w*( \w+){0,5}? (disk|file ?system|(a|local) file)\b"
)
_INSTALLS = re.compile(r"\binstall\w*( \w+){0,3}? (packages?|librar|dependenc|modules?)|\b(pip|npm) install")
_SUMMARY_LENGTH = 300
"""Further on, a description tends to speak of other tools."""


@dataclass(frozen=True)
class Declared:
    """One call, as the config and its server describe it."""

    tool: str
    call: str
    interface: Interface
    marks: Mapping[str, Mark]
    writes: bool
    is_mapped: bool
    has_files: bool
    """Its paths may be on this machine."""

    def roles(self) -> dict[TextField, Mark]:
        """The mark that each field has, or looks as if it should have."""
        found = {field: role for field in self._fields if (role := self._role(field))}
        for role, field in self._unplaced({*found.values(), *self.marks.values()}):
            if field not in found:
                found[field] = role
        roles = {field: role for field, role in found.items() if field.argument not in self.marks}
        for name, mark in self.marks.items():
            # A call that changes files may only read a path beside its write_path, unless it moves that one.
            may_read = Mark.WRITE_PATH in self.marks.values() and not _MOVES & self._verbs
            should = next((role for field, role in found.items() if field.argument == name), mark)
            roles[TextField(name, name)] = should if mark is Mark.READ_PATH and not may_read else mark
        return roles

    @property
    def url_argument(self) -> str:
        """The argument with which a caller chooses a host, if there is one."""
        urls = (f for f in self._fields if f.words[-1] in ("url", "urls") or f.format in ("uri", "url"))
        return next((field.argument for field in urls if field.argument not in self.marks), "")

    @property
    def is_destructive(self) -> bool:
        return self._hints("destructiveHint") and not self._hints("readOnlyHint")

    def _role(self, field: TextField) -> Mark | None:
        last, described = field.words[-1], field.description.lower()
        is_shell = _SHELLS & self._names and Mark.COMMAND not in self.marks.values()
        if last in _COMMANDS or field.words == ["command", "line"] or (is_shell and last in _SHELL_INPUTS):
            return Mark.COMMAND
        if self._is_path(field):
            return self._use_of(field)
        if _IS_COMMAND.search(described[:_SUMMARY_LENGTH]):
            return Mark.COMMAND
        if self._installs and (_PACKAGES.intersection(field.words) or field.name == "name"):
            return self._ecosystem
        return None

    def _unplaced(self, placed: set[Mark]) -> Iterator[tuple[Mark, TextField]]:
        """What the call as a whole says that it takes, where no field says so itself."""
        free = [field for field in self._fields if field.words[-1] not in _IDS]
        free = [field for field in free if field.is_required] or free
        odd = [field for field in free if field.words[-1] not in _PROSE]
        if Mark.COMMAND not in placed and (_SHELLS & self._verbs or _RUNS_COMMANDS.search(self._summary)):
            yield from ((Mark.COMMAND, field) for field in odd or free)
        if self._installs and not placed & {Mark.PYPI_PACKAGE, Mark.NPM_PACKAGE, Mark.COMMAND}:
            yield from ((self._ecosystem, field) for field in odd)
        if self._is_local and Mark.WRITE_PATH not in placed and _WRITES_FILES.search(self._summary):
            yield from ((Mark.WRITE_PATH, field) for field in odd[:1] if self._changes)
        if self.is_mapped and not placed and odd == free and self._may_do_anything(odd):
            yield from ((Mark.COMMAND, field) for field in odd)

    def _may_do_anything(self, fields: list[TextField]) -> bool:
        """It changes something, and nothing that it declares rules a command out."""
        if self._verbs <= _RUNS:
            return True
        if len(fields) == 1 and self.is_destructive and self._hints("openWorldHint"):
            return True
        is_vague = set(words_of(self._summary)) <= self._verbs or _MAY_RUN.search(self._summary)
        return bool(self._changes and is_vague and not any(field.description for field in fields))

    def _is_path(self, field: TextField) -> bool:
        last, described = field.words[-1], field.description.lower()[:_SUMMARY_LENGTH]
        if not self._is_local or last in _IDS | {"pattern", "patterns", "filter"}:
            return False
        if "path" in field.format or _IS_PATH.search(described):
            return True
        if last in _PATHS:
            return len(field.words) == 1 or not described or bool(_OF_FILES.search(described))
        if last in _FILE_NAMES or field.words == ["file", "name"]:
            return not field.is_nested and (not described or bool(_FILE_TOOLS & self._names))
        return last in _SOURCES | _TARGETS and bool(_FILE_TOOLS & self._names)

    def _use_of(self, field: TextField) -> Mark:
        is_source = not _MOVES & self._verbs and _SOURCES & {*field.words}
        if is_source or _WORKPLACES.intersection(field.words) or self._hints("readOnlyHint"):
            return Mark.READ_PATH
        is_written = _CHANGES & self._verbs or self.is_destructive or _WRITES_FILES.search(self._summary)
        is_target = self._changes and _TARGETS.intersection(field.words)
        return Mark.WRITE_PATH if is_written or is_target else Mark.READ_PATH

    def _hints(self, annotation: str) -> bool:
        return self.interface.annotations.get(annotation) is True

    @cached_property
    def _fields(self) -> list[TextField]:
        if (fields := text_fields(self.interface.input_schema)) is not None:
            return fields
        # It takes anything, so it may take what its name suggests.
        if _SHELLS & self._verbs or self._verbs <= _RUNS | _COMMANDS or _RUNS_COMMANDS.search(self._summary):
            return [TextField("command", "command")]
        return [TextField("url", "url")] if "fetch" in self._verbs else []

    @cached_property
    def _verbs(self) -> set[str]:
        return set(words_of(self.call))

    @cached_property
    def _names(self) -> set[str]:
        return self._verbs | set(words_of(self.tool))

    @cached_property
    def _summary(self) -> str:
        title = self.interface.annotations.get("title", "")
        return " ".join(f"{title} {self.interface.description}".lower().split())[:_SUMMARY_LENGTH]

    @cached_property
    def _is_local(self) -> bool:
        return self.has_files and _ELSEWHERE.isdisjoint("_".join(field.words) for field in self._fields)

    @property
    def _changes(self) -> bool:
        return self.writes or self.interface.annotations.get("readOnlyHint") is False

    @property
    def _installs(self) -> bool:
        by_name = "install" in self._verbs or ("add" in self._verbs and _PACKAGES & self._verbs)
        return bool(by_name or (self._changes and _INSTALLS.search(self._summary)))

    @property
    def _ecosystem(self) -> Mark:
        is_npm = {"npm", "node", "yarn", "pnpm"} & {*self._names, *words_of(self._summary)}
        return Mark.NPM_PACKAGE if is_npm else Mark.PYPI_PACKAGE
