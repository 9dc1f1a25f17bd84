"""The trouble journal: a small file that all of a config's processes on one machine share.

It has to work when the store does not, so it is kept in the first place that takes it: the state folder, the
temporary folder, shared memory, or this process. A reader believes the copy with the highest version.
"""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from canarium.config.document import Config
from canarium.config.salvage import named_by_path
from canarium.digests import digest
from canarium.errors import StoreError
from canarium.evidence.notices import Notice
from canarium.evidence.store import make_state_dir
from canarium.private_files import write_private

SHARED_MEMORY = Path("/dev/shm")

_editing = threading.Lock()
_unsaved: dict[Path, str] = {}


class Trouble(BaseModel):
    """Something that is wrong with Canarium itself, and says nothing about a service."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    key: str
    text: str
    since: datetime


class Journal(BaseModel):
    model_config = ConfigDict(defer_build=True)

    version: int = 0
    troubles: dict[str, Trouble] = Field(default_factory=dict)
    notices: list[Notice] = Field(default_factory=list)
    opened_at: dict[str, list[str]] = Field(default_factory=dict)
    """For each open trouble, the keys of the destinations that have been told of it."""
    shared: list[str] = Field(default_factory=list)
    """The open troubles whose notices are left to a store that other machines use too."""
    machine: str = ""
    """A random name for this journal in that store."""
    sender: tuple[int, float] | None = None
    """The ID of the process that is sending the notices, and when it last gave a sign of life."""


def read_journal(config: Config) -> Journal:
    files = _files(config)
    copies = [Journal.model_validate_json(_unsaved[files[0]])] if files[0] in _unsaved else []
    for file in files:
        with suppress(OSError, ValidationError):
            if file is files[0] or _is_private(file.parent):
                copies.append(Journal.model_validate_json(file.read_bytes()))
    return max(copies, key=lambda journal: journal.version, default=None) or Journal()


def keepers(config: Config) -> tuple[Config, Config]:
    """A config has a second journal, for the times when its name could not be read."""
    return config, named_by_path(config)


def journal_notices(config: Config) -> list[Notice]:
    return [notice for keeper in keepers(config) for notice in read_journal(keeper).notices]


@contextmanager
def edit_journal(config: Config) -> Iterator[Journal]:
    with _editing, ExitStack() as stack:
        with suppress(OSError):  # A lock on the config's folder needs no space and no right to write.
            folder = os.open(config.path.parent, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
        journal = read_journal(config)
        before = journal.model_dump_json()
        yield journal
        if journal.model_dump_json() != before:
            journal.version += 1
            _save(_files(config), journal.model_dump_json())


def _files(config: Config) -> list[Path]:
    # Not `tempfile.gettempdir`, which writes a file to find out, and so answers otherwise on a full disk.
    spares = (Path(os.environ.get("TMPDIR") or "/tmp"), SHARED_MEMORY)
    return _places(config.name, config.state_dir, spares)


@lru_cache
def _places(owner: str, state_dir: Path, spares: tuple[Path, ...]) -> list[Path]:
    name = f"trouble-{digest(owner)}.json"
    folder = f"canarium-{os.getuid()}-{digest(str(state_dir.resolve()))}"
    return [state_dir / name, *(spare / folder / name for spare in spares)]


def _is_private(folder: Path) -> bool:
    """Anyone can make a folder in /tmp, and fill it with notices for us to send."""
    status = folder.lstat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o077


def _save(files: list[Path], content: str) -> None:
    for file in files:
        with suppress(OSError, StoreError):
            if file is files[0]:
                make_state_dir(file.parent)
            else:
                file.parent.mkdir(mode=0o700, exist_ok=True)
                if not _is_private(file.parent):
                    continue
            write_private(file, content)
            _unsaved.pop(files[0], None)
            for spare in files[files.index(file) + 1 :]:
                with suppress(OSError):
                    if _is_private(spare.parent):
                        spare.unlink()
                        spare.parent.rmdir()
            return
    _unsaved[files[0]] = content
