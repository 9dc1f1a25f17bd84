"""The versions in constraints.txt, with which the README installs Canarium."""

import tomllib
from importlib.metadata import distributions

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tests.support.programs import ROOT


def test_every_pin_installs_on_the_oldest_python_that_canarium_allows():
    """Debian 12 has 3.11.2, and one pin that wants a later 3.11 fails the whole install there."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    oldest = project["requires-python"].removeprefix(">=")
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    needs = {
        pin: each.metadata.get("Requires-Python", "")
        for each in distributions()
        if (pin := f"{canonicalize_name(each.name)}=={each.version}") in pins
    }
    assert needs
    assert {pin: python for pin, python in needs.items() if oldest not in SpecifierSet(python)} == {}
