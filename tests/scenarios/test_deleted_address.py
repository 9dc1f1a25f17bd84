"""What a read of the item's own address says, before the delete and after it."""

import pytest

from canarium.fakes.faults import Fault
from canarium.fakes.server import Response, json_response
from canarium.fakes.tracker import FakeTracker
from canarium.scenario_files.aiming import writes_before_delete
from canarium.scenario_files.format import Step
from tests.support.trackers import (
    LISTS_ONLY,
    NOTHING,
    example,
    intercept,
    is_by_id,
    is_listing,
    sent,
    yaml_canary,
)

STRANGER = {"id": 1, "title": "Payroll is down"}


@pytest.fixture
def canary(tmp_path, tracker):
    def make(**changes):
        scenario = example(**{"verify": LISTS_ONLY} | changes)
        return yaml_canary(tmp_path, tracker.tool_table(), scenario, cleanup_attempts=2)

    return make


def test_listings_that_stay_empty_do_not_hide_an_item_that_its_address_still_shows(canary, tracker):
    harness = canary()
    tracker.faults.add(Fault.IGNORE_DELETE)
    intercept(tracker, lambda r: NOTHING if is_listing(r) and sent(tracker, "DELETE") else None)
    assert harness.run().outcome == "cleanup_failed"
    harness.advance(days=1)
    intercept(tracker, lambda r: NOTHING if is_listing(r) else Response(502))
    assert len(harness.sweep().still_open) == len(tracker.items()) == 1
    del tracker.serve
    tracker.faults.clear()
    assert (harness.sweep().still_open, tracker.items()) == ([], [])


@pytest.mark.parametrize("exercise", [{}, {"capture": None}])
@pytest.mark.parametrize("answer", list(map(Response, (401, 404, 405, 429, 500))))
def test_an_address_that_cannot_be_read_is_no_obstacle(canary, tracker, answer, exercise):
    harness = canary(exercise=exercise)
    intercept(tracker, lambda r: answer if is_by_id(r) else None)
    assert (harness.run().outcome, tracker.items()) == ("passed", []), harness.details


@pytest.mark.parametrize(
    "answer", [Response(403), Response(400), Response(204), json_response({"ok": False})]
)
def test_an_address_may_say_gone_without_a_404(canary, tracker, answer):
    intercept(tracker, lambda r: answer if is_by_id(r) and sent(tracker, "DELETE") else None)
    assert canary().run().outcome == "passed"


@pytest.mark.parametrize(
    ("verify", "key"), [(LISTS_ONLY, "state"), (LISTS_ONLY, "folder_id"), ({}, "is_del"), ({}, "visible")]
)
def test_a_soft_delete_may_change_only_a_number(canary, tracker, verify, key):
    def trash(request):
        if request.method == "DELETE":
            trashed[request.path] = tracker.issues["1"] | {key: 1}
        return json_response(trashed[request.path]) if is_by_id(request) and trashed else None

    trashed = {}
    intercept(tracker, trash)
    assert canary(verify=verify, exercise={"json": {"title": "${tag}", key: 0}}).run().outcome == "passed"


def test_a_cache_that_the_read_before_the_delete_filled_is_not_believed(canary, tracker):
    def cached(request):
        return (
            cache.setdefault(request.target, FakeTracker.serve(tracker, request))
            if is_by_id(request)
            else None
        )

    cache = {}
    intercept(tracker, cached)
    assert canary().run().outcome == "passed"


@pytest.mark.parametrize("verify", [LISTS_ONLY, {}], ids=["listing", "by ID"])
@pytest.mark.parametrize(
    ("faults", "outcome"), [(set(), "passed"), ({Fault.IGNORE_DELETE}, "cleanup_failed")]
)
def test_closing_an_item_first_is_not_taken_for_its_delete(canary, tracker, verify, faults, outcome):
    def closing(request):
        if request.method == "PATCH":
            tracker.issues["1"]["state"] = "closed"
            return Response(204)
        return NOTHING if is_listing(request) and sent(tracker, "PATCH") else None

    tracker.faults |= faults
    intercept(tracker, closing)
    close = {"tool": "tracker", "patch": "/issues/${id}", "json": {"state": "closed"}}
    assert canary(verify=verify, cleanup=[close, example()["cleanup"]]).run().outcome == outcome


@pytest.mark.parametrize("verify", [LISTS_ONLY, {}], ids=["listing", "by ID"])
@pytest.mark.parametrize("is_done", [False, True], ids=["refused", "answer lost"])
def test_a_cleanup_that_stops_after_hiding_the_item_keeps_it_on_record(canary, tracker, verify, is_done):
    def closing(request):
        if request.method == "PATCH":
            tracker.issues["1"]["state"] = "closed"
            return Response(204)
        if sent(tracker, "PATCH") and not failed:  # An outage, up to the delete.
            if request.method == "DELETE":
                failed.append(is_done and tracker.issues.pop("1"))
            return Response(503)
        return NOTHING if is_listing(request) and sent(tracker, "PATCH") else None

    failed = []
    intercept(tracker, closing)
    close = {"tool": "tracker", "patch": "/issues/${id}", "json": {"state": "closed"}}
    harness = canary(verify=verify, cleanup=[close, example()["cleanup"]])
    assert harness.run().outcome == ("passed" if is_done else "cleanup_failed")
    harness.advance(days=1)
    assert len(harness.sweep().still_open) == len(tracker.items())
    del tracker.serve
    intercept(tracker, lambda r: Response(204) if r.method == "PATCH" else None)
    assert (harness.sweep().still_open, tracker.items()) == ([], [])


@pytest.mark.parametrize(
    ("first", "last", "count"),
    [
        ({"call": "close_issue"}, {"call": "delete_issue"}, 1),
        ({"call": "get_issue"}, {"call": "delete_issue"}, 0),
        ({"call": "delete_issue"}, {"call": "notify"}, 0),
        ({"post": "/", "json": "issueArchive(${id})"}, {"post": "/", "json": "issueDelete(${id})"}, 1),
    ],
)
def test_which_cleanups_change_the_item_before_deleting_it(first, last, count):
    by_id = {"with": {"id": "${id}"}}
    steps = [Step.model_validate({"tool": "t"} | s | (by_id if "call" in s else {})) for s in (first, last)]
    assert len(writes_before_delete(steps, {"id"})) == count


@pytest.mark.parametrize(("verify", "failed_looks"), [(LISTS_ONLY, 0), ({}, 1), ({}, 2)])
def test_an_id_that_went_to_a_stranger_before_the_first_delete_is_left_alone(
    canary, tracker, verify, failed_looks
):
    def reusing(request):
        reads = [r for r in tracker.requests if r.method == "GET"]
        if len(reads) < 3 or not is_listing(request):
            return None
        if tracker.issues["1"] != STRANGER:
            stale.append(FakeTracker.serve(tracker, request))
            tracker.issues["1"] = STRANGER
        return Response(503) if len(reads) < 3 + failed_looks else stale[0]

    stale = []
    intercept(tracker, reusing)
    harness = canary(verify=verify)
    assert harness.run().outcome == "cleanup_failed"
    harness.sweep()
    assert (sent(tracker, "DELETE"), tracker.issues) == ([], {"1": STRANGER})
