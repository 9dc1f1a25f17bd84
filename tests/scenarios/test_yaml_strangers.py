"""Where verify reads nothing by its ID, only `find` aims the delete. It must still not hit a stranger's item."""

from itertools import count

import pytest

from canarium.fakes.faults import Fault
from canarium.fakes.server import Response, json_response
from canarium.fakes.tracker import FakeTracker
from tests.support.trackers import example, intercept, is_listing, sent, yaml_canary

STRANGER = {"id": 1, "title": "Payroll is down"}
BY_LISTING = {"get": "/issues", "expect": None, "each": "issues", "where": {"title": "${tag}"}}


@pytest.fixture
def canary(tmp_path, tracker):
    def canary(source, **changes):
        tracker.issues["1"], tracker.ids = dict(STRANGER), count(2)
        issue = {"title": "${tag}", "user": {"id": 1}, "author_id": 1, "ownerId": 1, "rank": 1}
        exercise, find = {"json": issue, "capture": None}, {"capture": {"id": source, "rank": "rank"}}
        scenario = example(exercise=exercise, verify=BY_LISTING, find=find, **changes)
        return yaml_canary(tmp_path, tracker.tool_table(), scenario)

    return canary


def answer_reads_by_id(tracker, answer):
    intercept(tracker, lambda r: r.method == "GET" and not is_listing(r) and answer(r))


@pytest.mark.parametrize("envelope", [False, True])
def test_the_address_of_the_delete_is_read_first(canary, tracker, envelope):
    harness = canary("rank")
    answer_reads_by_id(tracker, lambda r: envelope and json_response({"data": STRANGER}))
    run = harness.run()
    assert (run.outcome, sent(tracker, "DELETE")) == ("cleanup_failed", [])
    assert "not this run's item" in run.hint


@pytest.mark.parametrize("source", ["user.id", "author_id", "ownerId"])
def test_a_persons_id_is_doubted_where_nothing_can_be_read(canary, tracker, source):
    harness = canary(source, cleanup={"delete": None, "post": "/remove", "json": {"id": "${id}"}})
    assert (harness.run().outcome, [r.path for r in sent(tracker, "POST")]) == ("cleanup_failed", ["/issues"])


def test_a_persons_id_may_go_beside_another(canary, tracker):
    harness = canary("user.id", cleanup={"delete": None, "post": "/remove", "json": ["${id}", "${rank}"]})
    harness.run()
    assert sent(tracker, "POST")[-1].path == "/remove"


@pytest.mark.parametrize(
    "reply",
    [
        None,
        Response(404),
        Response(405),
        Response(403),
        Response(500),
        Response(200, b"PNG"),
        json_response({"a": 1}),
    ],
)
def test_a_service_need_not_answer_that_read(canary, tracker, reply):
    harness = canary("id")
    answer_reads_by_id(tracker, lambda r: reply)
    run = harness.run()
    assert (run.outcome, list(tracker.issues.values())) == ("passed", [STRANGER])
    assert not any(step.error_class for step in run.steps)


def test_a_sweep_spares_an_id_that_has_gone_to_a_stranger(canary, tracker):
    harness = canary("id")
    tracker.faults.add(Fault.IGNORE_DELETE)
    assert harness.run().outcome == "cleanup_failed"
    tracker.faults.clear()
    stale = FakeTracker.serve(tracker, next(r for r in reversed(tracker.requests) if is_listing(r)))
    tracker.issues["2"] = {"id": 2, "title": "Someone else's"}
    intercept(tracker, lambda r: is_listing(r) and stale)
    harness.sweep()
    assert "2" in tracker.issues


def test_an_address_that_says_delete_is_never_read(canary, tracker):
    canary("id", cleanup={"delete": "/issues/${id}/delete"}).run()
    assert {r.method for r in tracker.requests if r.path.endswith("/delete")} == {"DELETE"}
