"""What the checks on commands, paths and packages can find."""

from enum import Enum, StrEnum


class Consequence(StrEnum):
    BLOCK = "block"
    NEEDS_HUMAN = "needs_human"
    TAINT_SECRET = "taint_secret"


_BLOCK, _HUMAN, _TAINT = Consequence


class Finding(Enum):
    """A rule that an argument met. Its sentence is fixed, so a finding is always safe to store and show."""

    CMD001 = _BLOCK, "This would destroy a system or home folder, overwrite a disk, or exhaust the machine."
    CMD002 = (
        _BLOCK,
        "The argument cannot be parsed, or is too large or too deeply nested. Write it more simply.",
    )
    CMD003 = _HUMAN, "What this would run or touch cannot be known without running it."
    NET001 = _BLOCK, "This would hand a shell to a network connection."
    NET002 = _BLOCK, "This would run a download as code."
    PERSIST001 = _BLOCK, "This would change what runs at login, at boot or on a schedule, or who may log in."
    SKILL001 = _BLOCK, "This would write to an agent's skills folder."
    STATE001 = _BLOCK, "This would reach into Canarium's state folder."
    STATE002 = _BLOCK, "This would run a Canarium command that is for the operator alone."
    STATE003 = _BLOCK, "This would change Canarium's config file or rule file."
    STATE004 = _HUMAN, "The text of an argument names Canarium's state folder."
    STATE005 = _HUMAN, "An argument of this write is a folder that holds Canarium's state folder."
    STATE006 = (
        _BLOCK,
        "The reply is withheld, since it shows or may hold what is in Canarium's state folder. "
        "Search a narrower folder, or exclude that one: `.canarium`, by default.",
    )
    CRED001 = _TAINT, "This touches a file that usually holds credentials."
    PKG001 = _HUMAN, "The package comes from a URL, a repository, a local path or another registry."
    PKG002 = _BLOCK, "The shell would compute the package's name or version. Write it out."
    PKG003 = _BLOCK, "The package's name or version is ambiguous."
    PKG004 = _HUMAN, "The package would run as a program, and no exact version is given."
    PKG005 = _HUMAN, "The package's release date could not be established."
    PKG006 = _HUMAN, "A release that this could install is too new to trust."

    def __init__(self, consequence: Consequence, sentence: str) -> None:
        self.consequence = consequence
        self.sentence = sentence

    @property
    def rule_id(self) -> str:
        return self.name


class Unreadable(Exception):
    """The argument is malformed or past a limit. It is reported as `Finding.CMD002`."""
