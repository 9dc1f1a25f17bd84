from contextlib import ExitStack
from functools import partial

import pytest

from canarium.fakes.notices import NoticeReceiver
from canarium.fakes.tracker import FakeTracker
from tests.support.pager import Pager, command
from tests.support.shelf import Shelf


@pytest.fixture
def shelf():
    return Shelf()


@pytest.fixture
def canary(tmp_path, shelf, database_url):
    return shelf.harness(tmp_path)


@pytest.fixture
def tracker():
    with FakeTracker() as tracker:
        yield tracker


@pytest.fixture
def cli(canary):
    return partial(command, canary.path)


@pytest.fixture
def pager(request, tmp_path):
    """On SQLite, or on each store for a test that also asks for `database_url`."""
    url = request.getfixturevalue("database_url") if "database_url" in request.fixturenames else None
    pager = Pager(tmp_path, url)
    yield pager
    if pager.store:
        pager.store.close()


@pytest.fixture
def new_receiver():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(NoticeReceiver())


@pytest.fixture
def pagerduty(receiver, monkeypatch):
    from apprise.plugins.pagerduty import PAGERDUTY_API_LOOKUP

    monkeypatch.setitem(PAGERDUTY_API_LOOKUP, "us", receiver.url)
    return receiver
