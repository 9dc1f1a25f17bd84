"""How a descriptor says what one of its arguments is."""

from enum import StrEnum


class Mark(StrEnum):
    COMMAND = "command"
    """A shell string, or an argv list."""
    READ_PATH = "read_path"
    WRITE_PATH = "write_path"
    PYPI_PACKAGE = "pypi_package"
    NPM_PACKAGE = "npm_package"
