"""Fixtures for a real Radicale behind the fault proxy."""

import subprocess
import sys

import pytest

from canarium.fakes.caldav import USERNAME, CalDavProxy
from canarium.fakes.notices import NoticeReceiver
from canarium.fakes.radicale import radicale
from canarium.ports import free_port, wait_for_port
from canarium.testing import Harness


@pytest.fixture(scope="session")
def radicale_url():
    with radicale(USERNAME, CalDavProxy.secret) as url:
        yield url


@pytest.fixture
def dav(radicale_url):
    """A CalDAV service with one empty calendar, named `canary`."""
    with CalDavProxy(radicale_url) as proxy:
        proxy.add_calendar("canary")
        yield proxy


@pytest.fixture
def calendar_canary(tmp_path, dav):
    return Harness(tmp_path, "calendar.round.trip", dav.tool_table(), calendar_name="canary")


@pytest.fixture
def receiver():
    with NoticeReceiver() as receiver:
        yield receiver


@pytest.fixture
def xandikos(tmp_path):
    port = free_port()
    command = [
        "-m",
        "xandikos",
        "serve",
        "--defaults",
        "-d",
        tmp_path / "dav",
        "-l",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    with subprocess.Popen([sys.executable, *command], stderr=subprocess.DEVNULL) as process:
        try:
            assert wait_for_port(port, process)
            with CalDavProxy(f"http://127.0.0.1:{port}", "/user/calendars/") as proxy:
                proxy.add_calendar("canary")
                yield proxy
        finally:
            process.kill()
