from contextlib import closing

import pytest

from canarium.evidence.store import Store


@pytest.fixture
def store(tmp_path, database_url):
    with closing(Store(tmp_path / ".canarium", database_url)) as store:
        yield store
