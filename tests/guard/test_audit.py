"""An agent's audit row is on disk before the agent has its answer."""

from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest
from sqlalchemy import Pool, event

from canarium.evidence.audit import Audit, list_audit, record_call
from canarium.evidence.store import Store

FULL = 2


@pytest.fixture
def commits():
    """After each use of a connection: how many audit rows there are, and whether it waits for the disk."""
    seen = []

    def note(connection, _):
        queries = "SELECT count(*) FROM canarium_audit", "PRAGMA synchronous"
        seen.append(tuple(connection.execute(query).fetchone()[0] for query in queries))

    event.listen(Pool, "checkin", note)
    yield seen
    event.remove(Pool, "checkin", note)


@pytest.mark.parametrize(
    ("action", "text", "status"),
    [("read", "", "confirmed"), ("write", "", "awaiting_approval"), ("open", ".canarium/x", "denied")],
)
def test_the_commit_of_an_audit_row_waits_for_the_disk(agent, commits, action, text, status):
    assert agent.call(f"desk.{action}", {"text": text}).status == status
    assert next(commit for commit in commits if commit[0]) == (1, FULL)


@pytest.mark.slow
def test_an_audit_row_reads_back_the_same_from_either_database(tmp_path, database_url):
    at = datetime(2030, 1, 2, 3, 4, 5, 6, timezone(timedelta(hours=2)))
    row = Audit(at=at, workspace="w", tag=None, action_id="a.b", outcome="denied", reasons=["Né 'x'."])
    with closing(Store(tmp_path, database_url)) as store:
        record_call(store, row)
        (stored,) = list_audit(store)
    assert stored.model_dump(exclude={"id", "owner"}) == vars(row)
