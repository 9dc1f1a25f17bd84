"""Messages as Proton keeps them: each exists once, and its folders are labels."""

import itertools
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from enum import StrEnum, auto

ALL_MAIL = "All Mail"


class MailFault(StrEnum):
    NEVER_DELIVER = auto()
    """The Sent copy is kept, and the message arrives only by `land`."""
    SPAM = auto()
    BOUNCE = auto()
    """A report that quotes the subject in its own comes back instead."""
    BOUNCE_AS_ATTACHMENT = auto()
    """Only the report's attachment names the message."""
    LABEL_ON_ARRIVAL = auto()
    REWRITE_MESSAGE_ID = auto()
    TRASH_CLEARS_LABELS = auto()
    SLOW_DISAPPEARANCE = auto()
    """All Mail shows a destroyed message to the next two sessions."""
    HIDE_ALL_MAIL = auto()
    NO_UIDPLUS = auto()
    NO_MOVE = auto()
    NO_STARTTLS = auto()
    SEARCH_MATCHES_ALL = auto()
    FETCH_NOTHING = auto()


@dataclass(eq=False)
class Stored:
    source: bytes
    uids: dict[str, int] = field(default_factory=dict)
    """Its UID in each folder that shows it."""
    flagged_deleted: set[str] = field(default_factory=set)
    fades_in: int | None = None
    """For a destroyed message, how many more sessions will see it."""

    def header(self, name: str) -> str:
        return str(message_from_bytes(self.head, policy=policy.default).get(name, ""))

    @property
    def head(self) -> bytes:
        return self.source.partition(b"\r\n\r\n")[0] + b"\r\n\r\n"

    @property
    def body(self) -> bytes:
        return self.source.partition(b"\r\n\r\n")[2]


class Store:
    def __init__(self, faults: set[str]) -> None:
        self.folders = {
            "INBOX": "",
            "Drafts": r"\Drafts",
            "Sent": r"\Sent",
            "Starred": r"\Flagged",
            "Archive": r"\Archive",
            "Spam": r"\Junk",
            "Trash": r"\Trash",
            ALL_MAIL: r"\All",
            "Labels": r"\Noselect",
            "Labels/Filtered": "",
        }
        self.messages: list[Stored] = []
        self.uid_validity = 1
        self._faults = faults
        self._uids = itertools.count(1)

    def visible_folders(self) -> dict[str, str]:
        hidden = ALL_MAIL if MailFault.HIDE_ALL_MAIL in self._faults else None
        return {name: flags for name, flags in self.folders.items() if name != hidden}

    def add(self, source: bytes, *folders: str) -> Stored:
        message = Stored(source)
        self.messages.append(message)
        for folder in (ALL_MAIL, *folders):
            self.label(message, folder)
        return message

    def within(self, folder: str) -> dict[int, Stored]:
        return dict(sorted((m.uids[folder], m) for m in self.messages if folder in m.uids))

    def label(self, message: Stored, folder: str) -> None:
        if message.fades_in is not None:
            return
        if folder == "Trash" and MailFault.TRASH_CLEARS_LABELS in self._faults:
            message.uids = {ALL_MAIL: message.uids[ALL_MAIL]}
        message.uids.setdefault(folder, next(self._uids))

    def unlabel(self, message: Stored, folder: str) -> None:
        message.uids.pop(folder, None)
        message.flagged_deleted.discard(folder)

    def expunge(self, message: Stored, folder: str) -> None:
        self.unlabel(message, folder)
        if folder in ("Trash", "Drafts") and list(message.uids) == [ALL_MAIL]:
            if MailFault.SLOW_DISAPPEARANCE in self._faults:
                message.fades_in = 2
            else:
                self.messages.remove(message)

    def begin_session(self) -> None:
        self.messages = [message for message in self.messages if message.fades_in != 0]
        for message in self.messages:
            if message.fades_in:
                message.fades_in -= 1
