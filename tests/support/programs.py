"""System programs that some tests need."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
TOOLS = Path(os.environ.get("CANARIUM_TEST_TOOLS", ROOT / ".cache" / "tools"))
"""Where `scripts/install-test-tools` puts npm packages and programs that need their own environment."""


def missing(what):
    """Skip the test, or fail it where everything is meant to be installed."""
    reason = f"{what} is not installed; scripts/install-test-tools installs it"
    if os.environ.get("CANARIUM_REQUIRE_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    """The path of a program on PATH, in Debian's server folders or under TOOLS."""
    folders = [
        TOOLS / "node_modules" / ".bin",
        *os.environ["PATH"].split(os.pathsep),
        "/usr/sbin",
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
        *TOOLS.glob("*/bin"),
    ]
    return shutil.which(name, path=os.pathsep.join(map(str, folders))) or missing(name)
