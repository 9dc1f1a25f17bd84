"""What a caller has been exposed to. It only grows, and lasts as long as the caller's connection."""

from enum import StrEnum, auto


class Taint(StrEnum):
    CORRUPTION = auto()
    """It has read text that a stranger could have written."""
    SECRET = auto()
    """It has read private data."""
    CREDENTIAL = auto()
    """It has touched a file that usually holds credentials."""
