"""Inspects the arguments that a descriptor marks as a command, a path or a package, and the rest for paths."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from canarium.clients.deadline import Deadline
from canarium.guard.checks.paths import PathRules, Places, Use, path_spellings, readings_of
from canarium.guard.checks.unmarked import check_folders, check_values, check_words
from canarium.guard.findings import Consequence, Finding, Unreadable
from canarium.guard.marks import Mark
from canarium.guard.packages.age import check_age
from canarium.guard.packages.index import HttpIndex, PackageIndex, PackageSettings
from canarium.guard.packages.specs import Ecosystem, Wanted, read_spec
from canarium.guard.shell.limits import MAX_COMMAND_BYTES, MAX_PATH_LENGTH, Budget
from canarium.guard.shell.values import Value

if TYPE_CHECKING:
    from canarium.guard.shell.walk import Trace

MAX_PACKAGES = 100


@dataclass(frozen=True)
class _Scope:
    paths: PathRules
    budget: Budget
    reading: Use
    """What the call does with a `read_path`."""


@dataclass(frozen=True)
class UnmarkedTexts:
    values: Collection[str]
    wordy: Collection[str]
    """Those whose words may be paths too."""
    movable: Collection[str]
    """Those that may be folders which the call moves or copies."""
    writes: bool


class Inspector:
    """Runs nothing and writes nothing. One may be shared between threads."""

    def __init__(
        self,
        places: Places,
        packages: PackageSettings | None = None,
        *,
        index: PackageIndex | None = None,
        now: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self.places = places
        self._packages = packages or PackageSettings()
        self._index = index or HttpIndex(self._packages)
        self._now = now

    def inspect(
        self,
        marked: Sequence[tuple[Mark, object]],
        *,
        unmarked: UnmarkedTexts | None = None,
        folders: Sequence[Path | None] = (),
        deadline: Deadline | None = None,
    ) -> tuple[Finding, ...]:
        """Each finding once, blocks first. A value of None is an argument that was left out.

        Relative paths are judged in each of `folders`.
        """
        found: set[Finding | Wanted] = set()
        spell = cache(path_spellings)  # For this inspection only: a link may change before the next.
        is_anchored = not (unmarked and unmarked.values) and all(_is_absolute(*each) for each in marked)
        # Beside a path to write, a path to read is the source of a copy or an archive.
        reading = Use.READ_TREE if any(mark == Mark.WRITE_PATH for mark, _ in marked) else Use.READ
        for folder in [None] if is_anchored else folders or [None]:
            places = (
                replace(self.places, cwd=(self.places.cwd / folder).absolute()) if folder else self.places
            )
            budget = Budget()
            scope = _Scope(PathRules(places, budget, spell), budget, reading)
            checks = [_read(Mark(mark), value, scope) for mark, value in marked]
            if unmarked:
                checks.append(check_values(unmarked.values, scope.paths, writes=unmarked.writes))
                checks.append(check_folders(unmarked.movable, scope.paths))
                checks.append(check_words(unmarked.wordy, scope.paths))
            for check in checks:
                try:
                    found.update(check)
                except (Unreadable, RecursionError, UnicodeError):
                    found.add(Finding.CMD002)
        findings = {item for item in found if isinstance(item, Finding)}
        if not any(finding.consequence is Consequence.BLOCK for finding in findings):
            findings.update(self._ages([item for item in found if isinstance(item, Wanted)], deadline))
        return tuple(sorted(findings, key=lambda f: (list(Consequence).index(f.consequence), f.rule_id)))

    def moves(self, command: str | list[str]) -> tuple[str, ...]:
        """Where each lasting `cd` goes, in a command that `inspect` has let through."""
        traces = _traces(command, self.places, Budget())
        return max((trace.moves for trace in traces), key=len)

    def _ages(self, packages: list[Wanted], deadline: Deadline | None) -> Iterator[Finding]:
        if len(packages) > MAX_PACKAGES:
            yield Finding.PKG005
            return
        seconds = self._packages.timeout
        deadline = deadline.within(seconds) if deadline else Deadline(seconds)
        cutoff = self._now() - timedelta(seconds=self._packages.min_age)
        for wanted in packages:
            if finding := check_age(
                wanted, self._index.releases(wanted.ecosystem, wanted.name, deadline), cutoff
            ):
                yield finding


def _is_absolute(mark: Mark, value: object) -> bool:
    """Whether it means the same in every folder."""
    return mark in (Mark.READ_PATH, Mark.WRITE_PATH) and isinstance(value, str) and value.startswith("/")


def _read(mark: Mark, value: object, scope: _Scope) -> Iterator[Finding | Wanted]:
    if value is None or mark is Mark.TEXT:
        return
    items = value if isinstance(value, list | tuple) else [value]
    texts = [item for item in items if isinstance(item, str) and "\0" not in item]
    if len(texts) < len(items):
        raise Unreadable
    if sum(len(text.encode()) + 1 for text in texts) > MAX_COMMAND_BYTES:
        raise Unreadable
    if mark is Mark.COMMAND:
        yield from _command(value if isinstance(value, str) else texts, scope)
    elif mark in (Mark.READ_PATH, Mark.WRITE_PATH):
        for text in texts:
            yield from _path(text, scope.reading if mark is Mark.READ_PATH else Use.WRITE_TREE, scope.paths)
    else:
        yield from (read_spec(Ecosystem(mark.removesuffix("_package")), text) for text in texts)


def _path(text: str, use: Use, rules: PathRules) -> Iterator[Finding]:
    if len(text) > MAX_PATH_LENGTH:
        raise Unreadable
    for spelling in readings_of(text, rules.places.home):
        if "\0" in spelling:
            raise Unreadable
        yield from rules.check(Value(spelling, glob=True), use, [str(rules.places.cwd)])


def _command(command: str | list[str], scope: _Scope) -> Iterator[Finding | Wanted]:
    from canarium.guard.checks.commands import check_trace
    from canarium.guard.packages.installs import installs_in

    for trace in _traces(command, scope.paths.places, scope.budget):
        yield from trace.findings
        yield from check_trace(trace, scope.paths)
        for install in installs_in(trace):
            if isinstance(install, Finding):
                yield install
                continue
            yield (wanted := read_spec(install.ecosystem, install.spec))
            if install.executable and isinstance(wanted, Wanted) and not wanted.pinned:
                yield Finding.PKG004


def _traces(command: str | list[str], places: Places, budget: Budget) -> Iterator["Trace"]:
    from canarium.guard.shell.walk import Walker

    for reading in _readings(command):
        walker = Walker(str(places.home), str(places.cwd), budget)
        try:
            if isinstance(reading, str):
                walker.script(reading)
            else:
                walker.call([Value(text) for text in reading])
        except Unreadable:
            walker.trace.findings.add(Finding.CMD002)
        yield walker.trace


def _readings(command: str | list[str]) -> list[str | list[str]]:
    if isinstance(command, list):
        # A server may well hand a list of one to a shell.
        return [command, *_readings(command[0])] if len(command) == 1 else [command]
    command = command.removeprefix("\ufeff")
    if command.count("\r\n") != command.count("\n"):
        return [command]
    # Bash itself does not continue a line that ends in a backslash and CRLF.
    return [*{text.replace("\r\n", "\n") for text in (command, command.replace("\\\r\n", "\n"))}]
