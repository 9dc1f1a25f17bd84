"""Pairs of faults, each harmless alone, that the fault campaign has drawn together."""

import pytest

from canarium.fakes.faults import Fault
from canarium.fakes.server import Response, json_response
from canarium.fakes.tracker import FakeTracker
from tests.support.trackers import LISTS_ONLY, NOTHING, example, intercept, is_listing, sent, yaml_canary


@pytest.fixture
def canary(tmp_path, tracker):
    harness = yaml_canary(tmp_path, tracker.tool_table(), example(verify=LISTS_ONLY))
    tracker.faults.add(Fault.LATE_TWIN)
    assert harness.run().outcome == "passed"
    tracker.faults.clear()
    tracker.requests.clear()
    return harness


def test_an_empty_body_is_no_absence_after_a_first_look_that_showed_a_twin(canary, tracker):
    tracker.land()
    tracker.faults.add(Fault.IGNORE_DELETE)
    intercept(tracker, lambda r: Response(204) if r.method == "GET" and sent(tracker, "DELETE") else None)
    assert canary.run().outcome == "cleanup_failed"


def test_another_account_does_not_close_an_item_whose_delete_was_only_acknowledged(canary, tracker):
    tracker.faults.add(Fault.IGNORE_DELETE)
    intercept(tracker, lambda r: Response(500) if r.method == "GET" and sent(tracker, "DELETE") else None)
    assert canary.run().outcome == "cleanup_failed"
    del tracker.serve
    tracker.issues = {}
    canary.document["tools"]["tracker"]["token"] = tracker.secret = "another-account"
    canary.configure()
    canary.advance(days=1)
    assert [left.error_class for left in canary.sweep().still_open] == ["TargetChanged"]


def test_an_item_that_was_listed_once_and_never_deleted_outlasts_a_replica(canary, tracker):
    def replica(request):
        if request.method != "GET" or not tracker.issues or next(listed, False):
            return None
        return NOTHING if is_listing(request) else Response(404)

    listed = iter([True])
    tracker.faults.add(Fault.ERROR_AFTER_WRITE)
    intercept(tracker, replica)
    assert canary.run().outcome == "failed"
    assert len(canary.leftovers()) == len(tracker.items()) == 1
    del tracker.serve
    assert (canary.sweep().still_open, tracker.items()) == ([], [])


def test_an_empty_body_does_not_become_the_way_in_which_a_service_says_none(tmp_path, tracker):
    canary = yaml_canary(tmp_path, tracker.tool_table())
    assert canary.run().outcome == "passed"
    tracker.faults |= {Fault.ABSENCE_EMPTY_BODY, Fault.IGNORE_DELETE}
    run = canary.run()
    assert (run.outcome, run.error_class, tracker.items()) == ("failed", "UnexpectedReply", [])

    def says_none_so(request):
        return (
            Response(200) if is_listing(request) and request.query["q"] not in str(tracker.issues) else None
        )

    tracker.faults.clear()
    intercept(tracker, says_none_so)
    edited = yaml_canary(tmp_path, tracker.tool_table(), example(find={"status": [200, 204]}))
    assert edited.run().outcome == "passed"


@pytest.mark.parametrize("blank", [Response(200), json_response({})])
@pytest.mark.parametrize("query", [{"q": "${tag}"}, None], ids=["filtered", "whole"])
def test_blank_replies_around_an_ignored_delete_do_not_pass_a_very_first_run(tmp_path, tracker, blank, query):
    def gateway(request):
        is_blank = sent(tracker, "DELETE") or not sent(tracker, "POST") or not is_listing(request)
        return blank if request.method == "GET" and is_blank else None

    tracker.issues["0"] = {"id": 0, "title": "Someone else's"}
    tracker.faults.add(Fault.IGNORE_DELETE)
    intercept(tracker, gateway)
    canary = yaml_canary(tmp_path, tracker.tool_table(), example(verify=LISTS_ONLY, find={"query": query}))
    assert (canary.run().outcome, len(canary.leftovers())) == ("cleanup_failed", 1)


def test_a_service_may_answer_null_for_a_collection_that_has_no_items(tmp_path, tracker):
    intercept(tracker, lambda r: json_response(None) if is_listing(r) and not tracker.issues else None)
    assert yaml_canary(tmp_path, tracker.tool_table()).run().outcome == "passed"


def test_a_404_for_the_wrong_id_does_not_confirm_one_stale_listing(tmp_path, tracker):
    def wrong_id(request):
        if request.method != "POST":
            return None
        FakeTracker.serve(tracker, request)
        return json_response({"id": 0}, 201)

    harness = yaml_canary(tmp_path, tracker.tool_table())
    tracker.issues["0"] = {"id": 0, "title": "Someone else's"}
    intercept(tracker, wrong_id)
    assert harness.run().outcome == "failed"
    del tracker.serve
    harness.advance(days=1)
    assert harness.run().outcome == "passed"
    del tracker.issues["0"]
    stale = iter([NOTHING])
    intercept(tracker, lambda r: next(stale, None) if is_listing(r) else None)
    assert len(harness.sweep().still_open) == len(tracker.items()) == 1


def test_a_run_whose_search_never_showed_its_own_item_does_not_end_the_watch_for_a_twin(canary, tracker):
    tracker.land()
    (twin,) = tracker.items()
    canary.advance(days=1)
    intercept(tracker, lambda r: NOTHING if is_listing(r) else None)
    assert canary.run().outcome == "failed"
    del tracker.serve
    assert canary.run().outcome == "passed"
    canary.sweep()
    assert twin not in tracker.items()
