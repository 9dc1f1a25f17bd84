import pytest

from tests.support.shelf import Shelf


@pytest.fixture
def shelf():
    return Shelf()


@pytest.fixture
def canary(tmp_path, shelf, database_url):
    return shelf.harness(tmp_path)
