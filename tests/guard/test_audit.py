"""An agent's audit row is on disk before the agent has its answer."""

import pytest
from sqlalchemy import Engine, event

FULL = 2


@pytest.fixture
def commits():
    """For each commit: how many audit rows there are then, and whether SQLite waits for the disk."""
    seen = []

    def note(connection):
        queries = "SELECT count(*) FROM canarium_audit", "PRAGMA synchronous"
        seen.append(tuple(connection.connection.cursor().execute(query).fetchone()[0] for query in queries))

    event.listen(Engine, "commit", note)
    yield seen
    event.remove(Engine, "commit", note)


@pytest.mark.parametrize(
    ("action", "text", "status"),
    [("read", "", "confirmed"), ("write", "", "awaiting_approval"), ("open", ".canarium/x", "denied")],
)
def test_the_commit_of_an_audit_row_waits_for_the_disk(agent, commits, action, text, status):
    assert agent.call(f"desk.{action}", {"text": text}).status == status
    assert next(commit for commit in commits if commit[0]) == (1, FULL)
