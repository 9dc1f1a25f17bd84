"""Which files may be read, written or removed."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from canarium.guard.findings import Finding
from canarium.guard.shell.limits import MAX_PATH_LENGTH, Budget
from canarium.guard.shell.values import UNKNOWN, Value

_CREDENTIALS = re.compile(
    r"/(\.env(rc|\.[^/]*)?|\.netrc|\.npmrc|\.pypirc|\.pgpass|\.git-credentials|credentials(\.json)?|private_key"
    r"(\.\w+)?|id_(rsa|dsa|ecdsa|ed25519)|\.aws|\.gnupg|\.kube|\.docker/config\.json)(/|$)"
    r"|/\.ssh$|^/etc/shadow$|^/proc/[^/]+/environ$"
)
_SYSTEM = re.compile(
    r"/|/(bin|boot|dev|etc|home|lib(32|64)?|opt|proc|root|run|sbin|srv|sys|usr|var|system|library|users"
    r"|applications|private)|/(home|users|boot)/[^/]+|/usr/(bin|sbin|lib(32|64)?|local|share|include)|/var/lib"
)
_DISK = re.compile(
    r"/dev/((sd|hd|vd|xvd)[a-z]|(nvme|mmcblk|md|dm-|loop|r?disk)\d|mapper/|disk/|k?mem$|root$)"
)
_STARTUP_IN_HOME = re.compile(
    r"\.(bashrc|bash_(profile|login|logout|aliases)|profile|z(shrc|shenv|profile|login|logout)|kshrc|t?cshrc"
    r"|login|xprofile|xinitrc|xsession|pam_environment)$|\.ssh/rc$"
    r"|(\.bashrc\.d|\.config/(autostart|systemd|fish|environment\.d)|\.local/share/systemd)(/|$)"
)
_STARTUP = re.compile(
    r"^/etc/(profile|bash\.bashrc|bashrc|zsh|zprofile|environment|cron|anacrontab|systemd|init|rc|xdg/autostart"
    r"|ld\.so\.preload|sudoers)|^/var/(spool/(cron|at)|at)(/|$)|^(/usr(/local)?)?/(lib|run)/systemd(/|$)"
    r"|/library/launch(agents|daemons)(/|$)|/authorized_keys2?$"
)
_ANY_HOME = re.compile(rf"(?:/root|/(?:home|users)/[^/]+|.*{UNKNOWN})/(.*)")
_SKILLS = re.compile(r"/\.(claude|codex|agents|gemini|cursor)/skills(/|$)")
_MAX_GLOB_ENTRIES = 20_000


class Use(Enum):
    READ = auto()
    READ_TREE = auto()
    WRITE = auto()
    WRITE_TREE = auto()
    """Removes, moves or changes a folder with all that is in it."""


@dataclass(frozen=True)
class Places:
    """What is Canarium's own, and where `~` and relative paths start."""

    state_dir: Path
    config_file: Path | None = None
    home: Path = field(default_factory=Path.home)
    cwd: Path = field(default_factory=Path.cwd)
    rule_file: Path | None = None
    secret_files: tuple[Path, ...] = ()
    """Those that the config names as holding a secret."""


class PathRules:
    """Judges the paths of one inspection, both as they are spelt and as the file system resolves them."""

    def __init__(self, places: Places, budget: Budget, spell: Callable[[str], set[str]]) -> None:
        self._spell = spell
        self.places = places
        self._budget = budget
        self._state = self._spell(str(places.state_dir.absolute()))
        governing = filter(None, (places.config_file, places.rule_file))
        self._config = {spelling for file in governing for spelling in self._spell(str(file.absolute()))}
        self._secrets = {spelling for file in places.secret_files for spelling in self._spell(str(file))}
        self._entries_left = _MAX_GLOB_ENTRIES

    def check(self, path: Value, use: Use, folders: Iterable[str]) -> Iterator[Finding]:
        text = path.text
        if not text or len(text) > MAX_PATH_LENGTH:
            return
        if text.startswith(UNKNOWN):
            emptied = posixpath.normpath(text.replace(UNKNOWN, "").rstrip("*"))
            if use is Use.WRITE_TREE and _SYSTEM.fullmatch(emptied):
                yield Finding.CMD003
            text = f"/{text}"
        for whole in {posixpath.join(folder, text) for folder in folders}:
            self._budget.spend(1 + whole.count("/") // 4)
            candidates = [whole]
            if path.glob or "*" in whole.removesuffix(text):
                candidates += self._matches(whole)
                if self._entries_left < 0:
                    yield Finding.CMD003
                if _CREDENTIALS.search(whole.replace("*", "").lower()):
                    yield Finding.CRED001
                empties = use is Use.WRITE_TREE and whole.rstrip("/").endswith("/*")
                if empties and any(map(self._is_vital, self._spell(whole.rstrip("/*") or "/"))):
                    yield Finding.CMD001
            for candidate in candidates:
                for spelling in self._spell(candidate):
                    yield from self._judge(spelling, use)

    def is_telling(self, text: str) -> bool:
        """Whether a path has the name of a credential file, or of one of Canarium's own. It reads no disk."""
        return is_credential(text) or not self._own_names.isdisjoint(text.lower().split("/"))

    def matches(self, pattern: str) -> list[str]:
        """What a glob names, from the working directory. Only so many entries are read for one request."""
        return self._matches(posixpath.join(self.places.cwd, pattern))

    @cached_property
    def _homes(self) -> set[str]:
        return self._spell(str(self.places.home))

    @cached_property
    def _own_names(self) -> set[str]:
        return {posixpath.basename(path) for path in self._state | self._config | self._secrets}

    def _judge(self, path: str, use: Use) -> Iterator[Finding]:
        holds_state = any(_within(state, path) for state in self._state)
        # A hidden folder's name gives it away even where the start of the path is unknown.
        name = self.places.state_dir.name.lower()
        by_name = name in path.split("/") and (name.startswith(".") or UNKNOWN in path)
        if by_name or any(_within(path, state) for state in self._state):
            yield Finding.STATE001
        if _CREDENTIALS.search(path) or path in self._secrets or (use is Use.READ_TREE and holds_state):
            yield Finding.CRED001
        if use in (Use.READ, Use.READ_TREE):
            if path in self._config:
                yield Finding.CRED001
            return
        if use is Use.WRITE_TREE:
            if self._is_vital(path):
                yield Finding.CMD001
            if holds_state:
                yield Finding.STATE001
            if any(_within(config, path) for config in self._config):
                yield Finding.STATE003
        names = {posixpath.basename(config) for config in self._config}
        if path in self._config or (UNKNOWN in path and posixpath.basename(path) in names):
            yield Finding.STATE003
        if _DISK.match(path) or path == "/proc/sysrq-trigger":
            yield Finding.CMD001
        if _STARTUP.search(path) or any(map(_STARTUP_IN_HOME.match, self._below_home(path))):
            yield Finding.PERSIST001
        if _SKILLS.search(path):
            yield Finding.SKILL001

    def _is_vital(self, path: str) -> bool:
        return path in self._homes or bool(_SYSTEM.fullmatch(path))

    def _below_home(self, path: str) -> Iterator[str]:
        yield from (path[len(home) :].lstrip("/") for home in self._homes if _within(path, home))
        if match := _ANY_HOME.match(path):
            yield match[1]

    def _matches(self, pattern: str) -> list[str]:
        """Expand a glob. The standard library's would walk any number of folders."""
        paths = [""]
        for part in filter(None, pattern.split("/")):
            if not re.search(r"[*?[]", part):
                paths = [f"{path}/{part}" for path in paths]
                continue
            part = re.sub(r"\[[!^]?\[:\w+:\]\]", "?", part).replace("[^", "[!")
            paths = [
                f"{path}/{name}"
                for path in paths
                for name in self._names(path or "/")
                if fnmatchcase(name, part) and (part.startswith(".") or not name.startswith("."))
            ]
        return paths

    def _names(self, folder: str) -> Iterator[str]:
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    self._entries_left -= 1
                    if self._entries_left < 0:
                        return
                    yield entry.name
        except OSError:
            return


def is_credential(path: str) -> bool:
    return bool(_CREDENTIALS.search(f"/{path.lower()}"))


def readings_of(text: str, home: Path) -> set[str]:
    """Servers differ in what they tidy away, so a path is judged both as given and as tidied."""
    tidy = text.strip().strip("'\"").replace("\\", "/") or "."
    if match := re.match(r"file:(//[^/]*)?", tidy, re.I):
        tidy = unquote(tidy[match.end() :])
    tidy = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: str(home), tidy)
    return {text, re.sub(r"^~(?=\w)", "/home/", tidy)}


def path_spellings(path: str) -> set[str]:
    """In lower case, since many file systems ignore it, and without the prefix that macOS adds."""
    plain = "/" + posixpath.normpath(path).lstrip("/")
    try:
        forms = {plain, *map(os.path.realpath, {path, plain})}
    except OSError:  # A link under /proc that belongs to another user.
        forms = {plain}
    return {re.sub(r"^/private(?=/(etc|var))", "", form.lower()) for form in forms}


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
