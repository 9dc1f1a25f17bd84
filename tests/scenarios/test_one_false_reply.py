"""No single false reply may close a leftover or aim a delete, whatever else is going wrong."""

from itertools import count

import pytest

from canarium.fakes.faults import Fault
from canarium.fakes.server import Response, json_response
from canarium.fakes.tracker import FakeTracker
from tests.support.trackers import NOTHING, example, intercept, is_listing, sent, yaml_canary

NEVER_BY_ID = {
    "exercise": {"capture": None},
    "verify": {"get": "/issues", "query": {"q": "${tag}"}, "each": "issues"}
    | {"expect": None, "where": {"title": "${tag}"}},
}


@pytest.fixture
def canary(tmp_path, tracker):
    return lambda **changes: yaml_canary(tmp_path, tracker.tool_table(), example(**changes)).skip_pauses()


def after_an_ignored_delete(tracker, by_id, *, from_the_start=False):
    """The first listing lacks the item, and each read by ID is answered by `by_id`."""
    tracker.faults.add(Fault.IGNORE_DELETE)
    stale = [NOTHING]

    def answer(request):
        if is_listing(request):
            return stale.pop() if stale and sent(tracker, "DELETE") else None
        return (
            by_id(request)
            if request.method == "GET" and (from_the_start or sent(tracker, "DELETE"))
            else None
        )

    intercept(tracker, answer)


@pytest.mark.parametrize(
    "reply", [Response(403), Response(400), Response(500), Response(204), json_response({"message": "Later"})]
)
def test_a_read_by_id_that_fails_does_not_confirm_a_stale_listing(canary, tracker, reply):
    after_an_ignored_delete(tracker, lambda _: reply)
    harness = canary()
    assert harness.run().outcome == "cleanup_failed"
    assert len(harness.leftovers()) == len(tracker.items()) == 1


def test_nor_does_one_that_has_never_worked(canary, tracker):
    after_an_ignored_delete(tracker, lambda _: Response(404), from_the_start=True)
    harness = canary(verify={"within": None})
    assert harness.run().outcome == "failed"
    assert len(harness.leftovers()) == len(tracker.items()) == 1


def test_one_stale_listing_after_settle_does_not_close_a_late_write(canary, tracker):
    harness = canary()
    tracker.faults.add(Fault.LATE_WRITE)
    assert harness.run().outcome == "failed"
    tracker.faults.clear()
    assert harness.run().outcome == "passed"
    tracker.land()
    harness.advance(hours=2)
    stale = [NOTHING]
    intercept(tracker, lambda request: stale.pop() if stale and is_listing(request) else None)
    assert harness.sweep().still_open == tracker.items() == []


def test_an_empty_body_is_no_listing_just_because_the_item_had_a_page_to_itself(canary, tracker):
    tracker.issues = {str(n): {"id": n, "title": "Theirs"} for n in range(1, 21)}
    tracker.ids = count(21)
    tracker.faults.add(Fault.IGNORE_DELETE)
    intercept(tracker, lambda r: Response(204) if r.method == "GET" and sent(tracker, "DELETE") else None)
    assert canary(find={"query": None}).run().outcome == "cleanup_failed"


def test_one_listing_that_gives_a_strangers_id_deletes_nothing_of_theirs(canary, tracker):
    tracker.issues, tracker.ids, listings = {"1": {"id": 1, "title": "Theirs"}}, count(2), count()

    def answer(request):
        if is_listing(request) and "2" in tracker.issues and next(listings) == 1:
            return json_response({"issues": [tracker.issues["2"] | {"id": 1}], "next_url": None})
        return None

    intercept(tracker, answer)
    harness = canary(**NEVER_BY_ID)
    harness.run()
    assert list(tracker.issues) == ["1"]


def test_a_tag_that_the_create_echoes_in_capitals_stays_on_record_where_no_search_can_show_it(
    canary, tracker
):
    harness = canary(**NEVER_BY_ID)
    tracker.faults.add(Fault.RESPELL_TAG)
    assert harness.run().outcome == "failed"
    tracker.faults.clear()
    harness.advance(days=1)
    assert harness.run().outcome == "passed"
    assert len(harness.sweep().still_open) == len(tracker.items()) == 1


def test_a_twin_is_looked_for_although_a_sweep_closed_the_leftover(canary, tracker):
    harness = canary()
    tracker.faults |= {Fault.LATE_TWIN, Fault.IGNORE_DELETE}
    assert harness.run().outcome == "cleanup_failed"
    tracker.faults.clear()
    assert harness.sweep().still_open == []
    tracker.land()
    assert harness.run().outcome == "passed"
    assert tracker.items() == []


def test_a_second_twin_is_looked_for_too(canary, tracker):
    harness = canary()
    tracker.faults.add(Fault.LATE_TWIN)
    assert harness.run().outcome == "passed"
    tracker.faults.clear()
    (create,) = [request for request in tracker.requests if request.method == "POST"]
    tracker.land()
    harness.run()
    tracker.serve(create)
    harness.advance(hours=2)
    harness.run()
    assert tracker.items() == []


def test_an_odd_answer_does_not_use_up_the_look_for_a_twin(canary, tracker):
    harness = canary()
    tracker.faults.add(Fault.LATE_TWIN)
    assert harness.run().outcome == "passed"
    tracker.faults.clear()
    tracker.land()
    harness.advance(hours=2)
    odd = [json_response({"message": "Later"})]
    intercept(tracker, lambda request: odd.pop() if odd else None)
    for _ in range(3):
        harness.run()
    assert tracker.items() == []


def test_nor_does_one_stale_listing(canary, tracker):
    harness = canary()
    tracker.faults.add(Fault.LATE_TWIN)
    assert harness.run().outcome == "passed"
    tracker.faults.clear()
    tracker.land()
    harness.advance(hours=2)
    stale = [NOTHING]
    intercept(tracker, lambda request: stale.pop() if stale else None)
    assert (harness.run().outcome, tracker.items()) == ("passed", [])


def test_a_tag_stored_in_capitals_stays_on_record_though_the_creates_reply_was_lost(canary, tracker):
    harness = canary(**NEVER_BY_ID)
    tracker.faults |= {Fault.RESPELL_TAG, Fault.DROP_AFTER_WRITE}
    assert harness.run().outcome == "failed"
    tracker.faults.clear()
    harness.advance(days=1)
    assert harness.run().outcome == "passed"
    assert len(harness.sweep().still_open) == len(tracker.items()) == 1


def test_a_listing_that_shows_the_item_under_other_keys_is_no_absence(canary, tracker):
    def answer(request):
        renamed = [{"id": issue["id"], "heading": issue["title"]} for issue in tracker.issues.values()]
        return json_response({"issues": renamed}) if is_listing(request) and sent(tracker, "DELETE") else None

    tracker.faults.add(Fault.IGNORE_DELETE)
    intercept(tracker, answer)
    assert canary(**NEVER_BY_ID).run().outcome == "cleanup_failed"


def test_a_tombstone_is_one(canary, tracker):
    def answer(request):
        tombstone = {"id": request.query.get("q"), "deleted": True}
        return (
            json_response({"issues": [tombstone]})
            if is_listing(request) and sent(tracker, "DELETE")
            else None
        )

    intercept(tracker, answer)
    assert canary(**NEVER_BY_ID).run().outcome == "passed"


def test_a_write_that_was_stored_as_the_token_expired_stays_on_record(canary, tracker):
    harness = canary()
    tracker.faults.add(Fault.STORE_BUT_401)
    intercept(tracker, lambda request: Response(401) if tracker.issues else None)
    assert harness.run().error_class == "AuthenticationFailed"
    harness.advance(minutes=59)
    assert len(harness.sweep().still_open) == len(tracker.items()) == 1
    del tracker.serve
    assert (harness.sweep().still_open, tracker.items()) == ([], [])


def test_a_refused_write_closes_if_looks_are_still_refused_after_settle(canary, tracker):
    harness = canary()
    intercept(tracker, lambda request: Response(401) if len(tracker.requests) > 1 else None)
    assert (harness.run().error_class, len(harness.leftovers())) == ("AuthenticationFailed", 1)
    harness.advance(minutes=61)
    assert harness.sweep().still_open == []


def test_if_it_was_stored_after_all_the_first_run_that_can_search_removes_it(canary, tracker):
    harness = canary()
    tracker.faults.add(Fault.STORE_BUT_401)
    intercept(tracker, lambda request: Response(401) if tracker.issues else None)
    for _ in range(4):
        assert harness.run().error_class == "AuthenticationFailed"
        harness.advance(days=1)
        harness.sweep()
    assert (harness.leftovers(), len(tracker.items())) == ([], 1)
    del tracker.serve
    tracker.faults.clear()
    assert (harness.run().outcome, tracker.items()) == ("passed", [])


def test_a_twin_is_looked_for_after_the_tool_has_pointed_elsewhere_for_a_while(canary, tracker):
    harness = canary()
    tracker.faults.add(Fault.LATE_TWIN)
    assert harness.run().outcome == "passed"
    tracker.faults.clear()
    tracker.land()
    with FakeTracker() as other:
        assert yaml_canary(harness.folder, other.tool_table(), example()).run().outcome == "passed"
    assert (canary().run().outcome, tracker.items()) == ("passed", [])


def test_an_empty_body_is_not_learnt_as_none_from_a_search_that_showed_the_item(canary, tracker):
    def answer(request):
        if request.method != "GET" or not tracker.issues:
            return None
        if sent(tracker, "DELETE") or "page" in request.query:
            return Response(204)
        listing = {"issues": list(tracker.issues.values()), "next_url": f"{tracker.url}/issues?page=1"}
        return json_response(listing) if is_listing(request) else None

    tracker.faults.add(Fault.IGNORE_DELETE)
    intercept(tracker, answer)
    assert canary().run().outcome == "cleanup_failed"
